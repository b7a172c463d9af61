"""Find what a call needs in a MuData or a bare AnnData, aligned to the cells of `splicing` by name."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from natsort import natsorted
from scipy import sparse

from scsplice._core import keys
from scsplice._core.backed import copy_of
from scsplice._core.checks import check_unique
from scsplice._core.event_labels import labels_of
from scsplice._core.messages import logger, missing_step, some, unknown
from scsplice._core.names import is_in

type Data = MuData | AnnData

LOST_IN_CONCAT = (
    "`mudata.concat` and `anndata.concat` drop them: join experiments with `sp.concat`. "
    "Make data of your own with `sp.io.from_junctions` or `sp.io.from_counts`."
)
_MADE_BY = {
    keys.SPLICING: "sp.pp.find_events(mdata)",
    keys.JUNCTIONS: "sp.io.read_star(path)",
    keys.TRANSCRIPTS: "sp.io.read_transcripts(path)",
    keys.RNA: "sp.io.read_star(path, expression=...)",
}


class Groups(NamedTuple):
    """Each cell's position in `names`, or -1 for a cell in no group."""

    codes: np.ndarray
    names: list[str]

    def position(self, name: object) -> int:
        """Return where a group stands in `names`."""
        if str(name) not in self.names:
            raise unknown("group", name, self.names)
        return self.names.index(str(name))


class Graph(NamedTuple):
    """Weights between cells, and which cells the graph covers."""

    weights: sparse.csr_matrix
    cells: np.ndarray
    embedding: str | None = None  # From which it was made, if that is known


def writable(data: Data, copy: bool) -> Data:
    """Return the object that a function should write to."""
    parts = [data, *modalities(data).values()]
    if copy:
        return copy_of(data)
    if any(part.is_view for part in parts):
        raise ValueError("The data are a view, where results would be lost. Call `.copy()` after subsetting.")
    return data


def modalities(data: Data) -> dict[str, AnnData]:
    """Return the modalities by name; a bare AnnData is `splicing`."""
    if isinstance(data, AnnData):
        return {keys.SPLICING: data}
    if isinstance(data, MuData):
        return dict(data.mod)
    raise TypeError(f"Expected a MuData or an AnnData, not {type(data).__name__}. See `sp.io` for readers.")


def modality(data: Data, name: str) -> AnnData:
    """Return one modality, or name the call that makes it."""
    adata = modalities(data).get(name)
    if adata is None and isinstance(data, AnnData):
        raise ValueError(f"This step needs the {name!r} modality. Pass the whole MuData.")
    if adata is None and name == keys.JUNCTIONS and keys.TRANSCRIPTS in data.mod:
        raise ValueError("This step is for counts of junctions, and the data hold whole transcripts. Leave it out.")
    if adata is None:
        raise missing_step(f"{name!r} modality", _MADE_BY[name])
    check_unique(adata.obs_names, "cell", f"The {name!r} modality")
    return adata


def counted_in(data: Data) -> str:
    """Name the modality that events are counted from."""
    parts = modalities(data)
    return keys.TRANSCRIPTS if keys.TRANSCRIPTS in parts and keys.JUNCTIONS not in parts else keys.JUNCTIONS


def splicing(data: Data) -> AnnData:
    """Return the `splicing` modality."""
    adata = modality(data, keys.SPLICING)
    if not has_counts(adata) and keys.PSI not in adata.layers:
        raise ValueError(
            "The data have no layers 'inclusion' and 'exclusion', nor 'psi'. "
            "Pass the MuData from `sp.pp.find_events`, `sp.io.from_counts` or `sp.io.from_psi`."
        )
    if has_old_umis(adata) and keys.JUNCTIONS in modalities(data):
        from scsplice._events.recounting import recount_old_umis  # It builds on this module.

        recount_old_umis(data)
    return adata


def has_old_umis(adata: AnnData) -> bool:
    """Tell whether UMIs are those of format version 1, which took the larger of an isoform's two junctions."""
    if not is_umi(adata) or keys.SEEN_TWICE in adata.var or keys.INCLUSION_JUNCTIONS not in adata.var:
        return False
    has_two = adata.var[keys.INCLUSION_JUNCTIONS].astype(str).str.contains(",")
    return bool((has_two & (adata.var.get(keys.N_INCLUSION) == 1)).any())


def require_sound_counts(adata: AnnData) -> None:
    """Refuse counts that have lost their unit, or that were counted by a biased rule."""
    if keys.UMI not in adata.uns or not {keys.N_INCLUSION, keys.N_EXCLUSION} <= set(adata.var):
        raise ValueError(
            "The counts have lost their unit: `uns['umi']`, or `n_inclusion_junctions` and `n_exclusion_junctions` "
            f"in `var`. {LOST_IN_CONCAT}"
        )
    if has_old_umis(adata):
        raise ValueError(
            "An earlier scsplice counted these UMIs with a bias, and they can be recounted only from the junctions "
            "that they came from. Pass the whole MuData, and not a view. If junctions were filtered or dropped, read "
            "them again and run `sp.pp.find_events`."
        )


def has_counts(adata: AnnData) -> bool:
    """Tell whether `splicing` holds counts rather than Psi alone."""
    return keys.INCLUSION in adata.layers and keys.EXCLUSION in adata.layers


def require_counts(adata: AnnData, purpose: str, alternative: str = "") -> None:
    """Refuse data that hold Psi alone."""
    if not has_counts(adata):
        remedy = alternative or "Read junction counts with `sp.io.read_star` or `sp.io.from_counts`."
        raise ValueError(f"{purpose} needs read counts, but the data hold only Psi. {remedy}")


def is_of_type(var: pd.DataFrame, *types: str) -> np.ndarray:
    """Flag the events of these types. Events need not have one."""
    return var["type"].isin(types).to_numpy() if "type" in var else np.zeros(len(var), bool)


def is_umi(adata: AnnData) -> bool:
    """Tell whether a modality's counts are molecules."""
    return bool(adata.uns.get(keys.UMI, False))


def rows(cells: pd.Index, other: Data, source: str) -> np.ndarray:
    """Return each cell's row in `other`, or -1 where it is absent."""
    check_unique(other.obs_names, "cell", source)
    found = other.obs_names.get_indexer(cells)
    if len(cells) and (found < 0).all():
        raise ValueError(
            f"{source} shares no cell with the splicing data: it has {some(other.obs_names, 3)}, "
            f"against {some(cells, 3)}. Give the cells the same names in both."
        )
    return found


def has_column(data: Data, key: str) -> bool:
    """Tell whether any part of `data` has a cell column."""
    parts, (prefix, _, bare) = modalities(data), key.partition(":")
    if prefix in parts and bare:
        return bare in parts[prefix].obs
    return any(key in part.obs for part in (data, *parts.values()))


def column_owners(data: Data, key: str) -> tuple[str, dict[str, Data]]:
    """Return a cell column's bare name, and the parts of `data` that hold it."""
    parts = modalities(data)
    prefix, _, bare = str(key).partition(":")
    if prefix in parts and bare:
        key, parts = bare, {prefix: parts[prefix]}
    elif isinstance(data, MuData) and not any(key in part.obs for part in parts.values()):
        parts["mdata"] = data
    owners = {name: part for name, part in parts.items() if key in part.obs}
    if not owners:
        raise unknown("cell column", key, (column for part in parts.values() for column in part.obs))
    return key, owners


def column(data: Data, key: str, *, quiet: bool = False) -> pd.Series:
    """Return a cell column. It is missing for cells that its modalities lack, or whose value any of them lacks."""
    cells = modality(data, keys.SPLICING).obs_names
    bare, owners = column_owners(data, key)
    found, is_blank = {}, np.zeros(len(cells), bool)
    for name, part in owners.items():
        is_there = rows(cells, part, f"The {name!r} modality") >= 0
        found[name] = part.obs[bare].reindex(cells)
        is_blank |= is_there & found[name].isna().to_numpy()
    fullest = max(found, key=lambda name: found[name].count())
    values = found[fullest]
    for name, other in found.items():
        if name != fullest and _disagree(other, values):
            raise ValueError(
                f"The cell column {key!r} is ambiguous: {fullest!r} and {name!r} hold different values. "
                f"Choose one, as in '{fullest}:{key}'."
            )
    if key == bare and key in data.obs:
        if not _disagree(shared := data.obs[key].reindex(cells), values):
            is_blank |= is_in(cells, data.obs_names) & shared.isna().to_numpy()
        elif not quiet:
            logger.warning(f"Using {key!r} from the {fullest!r} modality; mdata.obs[{key!r}] differs from it.")
    if not (n_removed := values[is_blank].count()):
        return values
    if not quiet:
        logger.info(f"{n_removed:,} cells lack {key!r} in one place, and are left out; '{fullest}:{key}' has them.")
    return values.mask(is_blank)


def _disagree(first: pd.Series, second: pd.Series) -> bool:
    both = (first.notna() & second.notna()).to_numpy()
    return bool((first[both].to_numpy(dtype=object) != second[both].to_numpy(dtype=object)).any())


def groups(data: Data, groupby: str | Sequence[str] | None) -> Groups:
    """Return the groups of a cell column, or the combinations of several. With none, all cells form ``all``."""
    if pd.api.types.is_list_like(groupby):
        return _combinations(data, list(groupby))  # type: ignore[arg-type]
    if groupby is None:
        return Groups(np.zeros(modality(data, keys.SPLICING).n_obs, dtype=np.int32), ["all"])
    values = column(data, groupby)  # type: ignore[arg-type]
    if pd.api.types.is_float_dtype(values):
        if (values.dropna() % 1 != 0).any() and values.nunique() > values.count() / 2:
            raise ValueError(f"{groupby!r} is continuous, not groups. Bin it, or use `sp.tl.trend`.")
        values = values.convert_dtypes()  # Cluster 1.0 is the group "1".
    if isinstance(values.dtype, pd.CategoricalDtype):
        labels = values.array.remove_unused_categories()
    else:
        labels = pd.Categorical(values, categories=natsorted(values.dropna().unique()))
    if labels.categories.empty:
        raise ValueError(f"The cell column {groupby!r} is empty. Fill it with each cell's group.")
    return Groups(labels.codes.astype(np.int32), [str(name) for name in labels.categories])


def _combinations(data: Data, columns: list[str]) -> Groups:
    if not columns:
        raise ValueError("The list of cell columns is empty. Name at least one.")
    parts = [groups(data, name) for name in columns]
    each = np.column_stack([part.codes for part in parts])
    complete, codes = (each >= 0).all(axis=1), np.full(len(each), -1, np.int32)
    if not complete.any():
        raise ValueError(f"No cell has a value in all of {some(columns)}. Fill these columns, or use fewer.")
    found, codes[complete] = np.unique(each[complete], axis=0, return_inverse=True)
    names = ["_".join(part.names[at] for part, at in zip(parts, row, strict=True)) for row in found]
    check_unique(pd.Index(names), "group", f"{some(columns)}, with their values joined by '_',")
    return Groups(codes, names)


def cells_of_group(data: Data, groupby: str | None, group: str | None) -> np.ndarray:
    """Flag the cells of one group, or all cells where neither is given."""
    if (groupby is None) != (group is None):
        raise ValueError("Give both `groupby` and `group` to use one group's cells, or neither to use all cells.")
    found = groups(data, groupby)
    return found.codes == (0 if group is None else found.position(group))


def numbers(data: Data, key: str) -> np.ndarray:
    """Return a numeric cell column, NaN where it is missing or infinite."""
    values = column(data, key)
    if not pd.api.types.is_numeric_dtype(values):
        raise ValueError(f"The cell column {key!r} must be numeric, but holds {some(values.unique(), 3)}.")
    array = values.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(np.isfinite(array), array, np.nan)


def coverage_rates(data: Data) -> np.ndarray:
    """Return the rates that were computed or supplied, NaN where they are unknown."""
    if not has_column(data, keys.COVERAGE_RATE):
        raise missing_step("coverage rate", "sp.pp.coverage_rate(mdata)")
    rates = numbers(data, keys.COVERAGE_RATE)
    if (rates < 0).any() or not (rates > 0).any():
        raise ValueError(
            "`obs['coverage_rate']` is negative or empty. Give reads per junction per molecule, or delete it."
        )
    return np.where(rates > 0, rates, np.nan)


def census_outliers(data: Data) -> np.ndarray:
    """Flag the cells on which Census failed, if it ran."""
    if not has_column(data, keys.CENSUS_OUTLIER):
        return np.zeros(modality(data, keys.SPLICING).n_obs, bool)
    return column(data, keys.CENSUS_OUTLIER).isin([True]).to_numpy()


def _rna_then_splicing(data: Data, key: str) -> tuple[str, dict[str, AnnData]]:
    parts = modalities(data)
    prefix, _, bare = key.partition(":")
    if prefix in parts and bare:
        return bare, {prefix: parts[prefix]}
    return key, {name: parts[name] for name in (keys.RNA, keys.SPLICING) if name in parts}


def _missing_from_scanpy(data: Data, what: str, call: str) -> ValueError:
    error = missing_step(what, call)
    if keys.RNA in modalities(data):
        return error
    return ValueError(f"{error} That needs the 'rna' modality, which a reader adds if you give it `expression=`.")


def embedding(data: Data, basis: str, n_pcs: int | None = None) -> np.ndarray:
    """Return the first columns of an `obsm` entry such as ``"umap"``, NaN for cells that it lacks."""
    basis, parts = _rna_then_splicing(data, basis)
    for name, part in parts.items():
        for key in (basis, f"X_{basis}"):
            if key in part.obsm:
                found = rows(modality(data, keys.SPLICING).obs_names, part, f"The {name!r} modality")
                points = np.asarray(part.obsm[key], np.float64)
                if n_pcs is not None and not 1 <= n_pcs <= points.shape[1]:
                    raise ValueError(
                        f"`n_pcs` must be from 1 to the {points.shape[1]} columns of {basis!r}, not {n_pcs}."
                    )
                return np.where(found[:, None] >= 0, points[found][..., :n_pcs], np.nan)
    steps = {"pca": "sc.pp.pca", "umap": "sc.tl.umap", "tsne": "sc.tl.tsne"}
    if step := steps.get(basis.removeprefix("X_")):
        raise _missing_from_scanpy(data, f"embedding {basis!r}", f"{step}(mdata['rna'])")
    raise unknown("embedding", basis, (key for part in parts.values() for key in part.obsm))


def graph(data: Data, neighbors_key: str | None) -> Graph:
    """Return the connectivities that scanpy stored under `neighbors_key`."""
    key, parts = _rna_then_splicing(data, neighbors_key or "neighbors")
    default = "connectivities" if key == "neighbors" else f"{key}_connectivities"
    for name, part in parts.items():
        stored: Any = part.obsp.get(part.uns.get(key, {}).get("connectivities_key", default))
        if stored is None:
            continue
        found = rows(modality(data, keys.SPLICING).obs_names, part, f"The {name!r} modality")
        weights, covered = sparse.csr_matrix(stored, dtype=np.float64), found >= 0
        if not (np.isfinite(weights.data) & (weights.data >= 0)).all():
            raise ValueError(f"The graph {key!r} has negative or missing weights. Run `sc.pp.neighbors` again.")
        if not np.array_equal(found, np.arange(part.n_obs)):
            entries = (np.ones(covered.sum()), (np.flatnonzero(covered), found[covered]))
            pick = sparse.csr_matrix(entries, shape=(len(found), part.n_obs))
            weights = (pick @ weights @ pick.T).sorted_indices()
        return Graph(weights, covered, part.uns.get(key, {}).get("params", {}).get("use_rep"))
    options = "" if key == "neighbors" else f", key_added={key!r}"
    raise _missing_from_scanpy(data, f"neighbour graph {key!r}", f"sc.pp.neighbors(mdata['rna']{options})")


def events(adata: AnnData, names: str | Iterable[str] | None) -> np.ndarray:
    """Return the positions of events given by id or label, or by their gene's name or id. `None` gives all."""
    check_unique(adata.var_names, "event", "The 'splicing' modality")
    if names is None:
        return np.arange(adata.n_vars)
    wanted = [names] if isinstance(names, str) else [str(name) for name in names]
    found = adata.var_names.get_indexer(wanted)
    if any(at < 0 and " " in name for name, at in zip(wanted, found, strict=True)):
        labelled = {label: at for at, label in enumerate(labels_of(adata.var))}
        found = [labelled.get(name, at) if at < 0 else at for name, at in zip(wanted, found, strict=True)]
    positions = [[at] if at >= 0 else _events_of_gene(adata, name) for name, at in zip(wanted, found, strict=True)]
    return pd.unique(np.array([at for each in positions for at in each], dtype=np.int64))


def _events_of_gene(adata: AnnData, gene: str) -> list[int]:
    columns = [adata.var[key] for key in (keys.GENE_NAME, keys.GENE_ID, keys.TRANSCRIPT_ID) if key in adata.var]
    for genes in columns:
        if positions := np.flatnonzero(genes == gene).tolist():
            return positions
    known = [name for genes in columns for name in genes.dropna().unique()]
    raise unknown("event or gene", gene, [*known, *adata.var_names])


def event(adata: AnnData, name: str) -> int:
    """Return the position of one event, given by id or by a gene that has no other."""
    found = events(adata, name)
    if len(found) > 1:
        raise ValueError(f"{name!r} has {len(found)} events. Choose one of {some(adata.var_names[found], 10)}.")
    return int(found[0])
