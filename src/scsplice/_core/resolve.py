"""Find what a call needs in a MuData or a bare AnnData, aligned to the cells of `splicing` by name."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from natsort import natsorted
from scipy import sparse

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.container import quiet_mudata
from scsplice._core.messages import logger, missing_step, some, unknown

Data: TypeAlias = MuData | AnnData

_MADE_BY = {
    keys.SPLICING: "sp.pp.find_events(mdata)",
    keys.JUNCTIONS: "sp.io.read_star(path)",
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


def writable(data: Data, copy: bool) -> Data:
    """Return the object that a function should write to."""
    parts = [data, *modalities(data).values()]
    if copy:
        with quiet_mudata():
            return data.copy()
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
    if adata is None:
        raise missing_step(f"{name!r} modality", _MADE_BY[name])
    check_unique(adata.obs_names, "cell", f"The {name!r} modality")
    return adata


def splicing(data: Data) -> AnnData:
    """Return the `splicing` modality."""
    adata = modality(data, keys.SPLICING)
    if not has_counts(adata) and keys.PSI not in adata.layers:
        raise ValueError(
            "The data have no layers 'inclusion' and 'exclusion', nor 'psi'. "
            "Pass the MuData from `sp.pp.find_events`, `sp.io.from_counts` or `sp.io.from_psi`."
        )
    return adata


def has_counts(adata: AnnData) -> bool:
    """Tell whether `splicing` holds counts rather than Psi alone."""
    return keys.INCLUSION in adata.layers and keys.EXCLUSION in adata.layers


def require_counts(adata: AnnData, purpose: str, alternative: str = "") -> None:
    """Refuse data that hold Psi alone."""
    if not has_counts(adata):
        remedy = alternative or "Read junction counts with `sp.io.read_star` or `sp.io.from_counts`."
        raise ValueError(f"{purpose} needs read counts, but the data hold only Psi. {remedy}")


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
    return any(key in part.obs for part in (data, *modalities(data).values()))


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


def column(data: Data, key: str) -> pd.Series:
    """Return a cell column, missing for the cells that its modality lacks."""
    cells = modality(data, keys.SPLICING).obs_names
    bare, owners = column_owners(data, key)
    found = {}
    for name, part in owners.items():
        rows(cells, part, f"The {name!r} modality")
        found[name] = part.obs[bare].reindex(cells)
    fullest = max(found, key=lambda name: found[name].count())
    for name, values in found.items():
        if name != fullest and _disagree(values, found[fullest]):
            raise ValueError(
                f"The cell column {key!r} is ambiguous: {fullest!r} and {name!r} hold different values. "
                f"Choose one, as in '{fullest}:{key}'."
            )
    if key in data.obs and _disagree(data.obs[key].reindex(cells), found[fullest]):
        logger.warning(f"Using {key!r} from the {fullest!r} modality; mdata.obs[{key!r}] differs from it.")
    return found[fullest]


def _disagree(first: pd.Series, second: pd.Series) -> bool:
    both = (first.notna() & second.notna()).to_numpy()
    return bool((first[both].to_numpy(dtype=object) != second[both].to_numpy(dtype=object)).any())


def groups(data: Data, groupby: str | None) -> Groups:
    """Return the groups of a cell column. With no column, all cells form the group ``all``."""
    if groupby is None:
        return Groups(np.zeros(modality(data, keys.SPLICING).n_obs, dtype=np.int32), ["all"])
    values = column(data, groupby)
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
        return Graph(weights, covered)
    options = "" if key == "neighbors" else f", key_added={key!r}"
    raise _missing_from_scanpy(data, f"neighbour graph {key!r}", f"sc.pp.neighbors(mdata['rna']{options})")


def events(adata: AnnData, names: str | Iterable[str] | None) -> np.ndarray:
    """Return the positions of events given by id, or by their gene's name or id. `None` gives all."""
    check_unique(adata.var_names, "event", "The 'splicing' modality")
    if names is None:
        return np.arange(adata.n_vars)
    wanted = [names] if isinstance(names, str) else [str(name) for name in names]
    found = adata.var_names.get_indexer(wanted)
    positions = [[at] if at >= 0 else _events_of_gene(adata, name) for name, at in zip(wanted, found, strict=True)]
    return pd.unique(np.array([at for each in positions for at in each], dtype=np.int64))


def _events_of_gene(adata: AnnData, gene: str) -> list[int]:
    columns = [adata.var[key] for key in (keys.GENE_NAME, keys.GENE_ID) if key in adata.var]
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
