"""Join experiments."""

from collections.abc import Mapping, Sequence

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.checks import as_counts, check_unique
from scsplice._core.container import new_mudata, storable
from scsplice._core.coordinates import junction_ids, standard_contigs
from scsplice._core.genes import MIN_MATCHED_SHARE
from scsplice._core.messages import JUNCTION_SOURCE, logger, some
from scsplice._math.column_sums import sum_columns
from scsplice._math.splice_graph import SPAN
from scsplice.io._event_rows import stack_events
from scsplice.pp import _gene_models as axis
from scsplice.pp._isoform_counts import counted_events, event_introns, without_qc


def concat(experiments: Sequence[MuData] | Mapping[str, MuData], *, label: str = "experiment") -> MuData:
    """Join the cells of several experiments, and count every event in all of them.

    Unlike ``mudata.concat``, an event found in one experiment is counted from the junctions of the others too.

    Parameters
    ----------
    experiments
        MuData objects of the same genome assembly, in a list or by name. All hold reads, or all hold UMIs.
        Without `junctions`, they must have the same events.
    label
        Cell column for the experiment's name, or its position in the list.

    Returns
    -------
    A new MuData with all junctions, events and genes, and the columns of `obs` and `var`. A gene that an experiment
    lacks is 0 there. If any cell name is shared, all get the suffix ``-name``. Filters, embeddings, graphs and results
    belong to one experiment and are not carried over.

    Examples
    --------
    >>> first, second = (sp.sim.simulate(n_cells=50, n_genes=60, rng=0) for _ in range(2))
    >>> sp.concat({"a": first, "b": second})["splicing"].obs["experiment"].value_counts().to_dict()
    {'a': 50, 'b': 50}
    """
    pairs = experiments.items() if isinstance(experiments, Mapping) else enumerate(experiments)
    named = {} if isinstance(experiments, MuData | AnnData) else {str(name): each for name, each in pairs}
    if not named or not all(isinstance(each, MuData) for each in named.values()):
        raise ValueError("`experiments` must be a list or a dict of MuData objects.")
    _check_alike(named, label)
    cells = [{cell for adata in mdata.mod.values() for cell in adata.obs_names} for mdata in named.values()]
    shared = len(set().union(*cells)) < sum(map(len, cells))

    def parts(modality: str) -> dict[str, AnnData]:
        return {name: resolve.modality(mdata, modality) for name, mdata in named.items() if modality in mdata.mod}

    def stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        renamed = [table.add_suffix(f"-{name}", axis=0) if shared else table for name, table in tables.items()]
        obs = pd.concat([table.dropna(axis=1, how="all") for table in renamed])
        check_unique(obs.index, "cell", "The joined experiments' list")
        codes = np.repeat([list(named).index(name) for name in tables], list(map(len, renamed)))
        return storable(obs).assign(**{label: pd.Categorical.from_codes(codes, pd.Index(list(named), object))})

    joined = {}
    for modality in dict.fromkeys(modality for mdata in named.values() for modality in mdata.mod):
        each = parts(modality)
        if modality == keys.JUNCTIONS:
            obs = stacked({name: adata.obs for name, adata in each.items()})
            joined[modality] = _unite_junctions(list(each.values()), obs)
        elif modality != keys.SPLICING:
            joined[modality] = _unite_features(each, stacked({name: adata.obs for name, adata in each.items()}))
    if splicing := parts(keys.SPLICING):
        # An experiment without events of its own takes part with the cells of its junctions.
        sources = parts(keys.JUNCTIONS) | splicing
        obs = stacked({name: without_qc(sources[name].obs) for name in named})
        events = stack_events([without_qc(adata.var) for adata in splicing.values()])
        if keys.JUNCTIONS in joined:
            joined[keys.SPLICING] = _recount(joined[keys.JUNCTIONS], events, obs)
        else:
            joined[keys.SPLICING] = _stack_isoforms(splicing, events, obs)
        store.record(joined[keys.SPLICING], "concat", tool="concat", params={"experiments": list(named)})

    result = new_mudata(joined)
    for column, values in stacked({name: _own_columns(mdata) for name, mdata in named.items()}).items():
        result.obs[column] = values
    return result


def _own_columns(mdata: MuData) -> pd.DataFrame:
    """Return the cell columns that a MuData did not pull from its modalities."""
    pulled = {column for adata in mdata.mod.values() for column in adata.obs}
    return mdata.obs[[name for name in mdata.obs if name not in pulled and name.partition(":")[0] not in mdata.mod]]


def _check_alike(named: dict[str, MuData], label: str) -> None:
    basis = keys.JUNCTIONS if any(keys.JUNCTIONS in mdata.mod for mdata in named.values()) else keys.SPLICING
    if lacking := [name for name, mdata in named.items() if basis not in mdata.mod]:
        raise ValueError(f"The experiments {some(lacking)} have no {basis!r}. Read all with the same kind of reader.")
    umi = [name for name, mdata in named.items() if resolve.is_umi(mdata[basis])]
    if 0 < len(umi) < len(named):
        raise ValueError(
            f"The experiments {some(umi)} hold UMIs and the others reads, which cannot be modelled together. "
            "Analyse them apart: events have the same ids in both."
        )
    if any(label in part.obs for mdata in named.values() for part in (mdata, *mdata.mod.values())):
        raise ValueError(f"The cell column {label!r} exists, and would be overwritten. Choose another `label`.")


def _unite_junctions(parts: list[AnnData], obs: pd.DataFrame) -> AnnData:
    var = pd.concat([adata.var.dropna(axis=1, how="all") for adata in parts], ignore_index=True)
    contigs = axis.contig_names(var)
    united = axis.on_axis(var, contigs).groupby(SPAN).ngroup().to_numpy()
    if not all(keys.N_CONSTITUTIVE in adata.var for adata in parts):
        var = var.drop(columns=keys.N_CONSTITUTIVE, errors="ignore")
        if not all(np.any(adata.var.get(keys.CONSTITUTIVE, False)) for adata in parts):
            var[keys.CONSTITUTIVE] = False  # Marks from only some experiments would bias the coverage rate.
    var = var.groupby(united).first()
    var["chrom"] = contigs.loc[standard_contigs(var["chrom"])].to_numpy()
    var.index = junction_ids(var["chrom"], var["start"], var["end"], var["strand"])

    # Side by side, each in its own cells' rows; equal junctions are then summed.
    blocks, first_row = [], 0
    for adata in parts:
        own = as_counts(adata.X, JUNCTION_SOURCE)
        blocks.append(sparse.csc_matrix((own.data, own.indices + first_row, own.indptr), (len(obs), adata.n_vars)))
        first_row += adata.n_obs
    pick = sparse.csc_matrix((np.ones(len(united), np.int32), (np.arange(len(united)), united)))
    counts = as_counts(sum_columns(sparse.hstack(blocks, format="csc"), pick), JUNCTION_SOURCE)
    return AnnData(counts, obs=obs, var=storable(var), uns={keys.UMI: resolve.is_umi(parts[0])})


def _unite_features(parts: dict[str, AnnData], obs: pd.DataFrame) -> AnnData:
    """Join `rna`, or a modality of the user's own."""
    first = next(iter(parts.values()))
    for name, adata in parts.items():
        check_unique(adata.var_names, "gene", f"The experiment {name!r}")
        if adata.var_names.isin(first.var_names).sum() < MIN_MATCHED_SHARE * min(adata.n_vars, first.n_vars):
            raise ValueError(
                f"The experiment {name!r} has the genes {some(adata.var_names, 3)}, against "
                f"{some(first.var_names, 3)}. Give the genes the same names in all experiments."
            )
        if ("log1p" in adata.uns) != ("log1p" in first.uns):
            raise ValueError("Only some experiments' expression is logged. Join them before `sc.pp.log1p`.")
    var = stack_events([adata.var for adata in parts.values()])
    if n_partial := np.any([~var.index.isin(adata.var_names) for adata in parts.values()], axis=0).sum():
        logger.warning(f"{n_partial:,} of {len(var):,} genes are missing from some experiment, and are 0 there.")
    layers = [name for name in first.layers if name and all(name in adata.layers for adata in parts.values())]
    bare = [
        AnnData(adata.X, var=adata.var[[]], layers={name: adata.layers[name] for name in layers})
        for adata in parts.values()
    ]
    united = ad.concat(bare, join="outer", fill_value=0, index_unique="-")[:, var.index].copy()
    united.obs, united.var = obs, storable(var)
    united.uns = {key: first.uns[key] for key in ("log1p", keys.UMI) if key in first.uns}
    return united


def _recount(junctions: AnnData, events: pd.DataFrame, obs: pd.DataFrame) -> AnnData:
    if len(lacking := obs.index.difference(junctions.obs_names)):
        raise ValueError(f"{JUNCTION_SOURCE} lacks the cells {some(lacking, 3)}. Subset 'splicing' to its cells.")
    aligned = junctions if junctions.obs_names.equals(obs.index) else junctions[obs.index]
    return counted_events(aligned, events, event_introns(events), obs)


def _stack_isoforms(parts: dict[str, AnnData], events: pd.DataFrame, obs: pd.DataFrame) -> AnnData:
    counted = {resolve.has_counts(adata) for adata in parts.values()}
    if len(counted) > 1 or any(adata.n_vars < len(events) for adata in parts.values()):
        raise ValueError(
            "Without junctions nothing can be recounted, so the experiments must have the same events, and all "
            "counts or all Psi. Subset them to their common events, or read their junctions."
        )
    layers = {}
    for name in (keys.INCLUSION, keys.EXCLUSION) if counted.pop() else (keys.PSI,):
        blocks = [adata.layers[name][:, adata.var_names.get_indexer(events.index)] for adata in parts.values()]
        layers[name] = (
            np.vstack(blocks) if name == keys.PSI else sparse.vstack(list(map(sparse.csc_matrix, blocks)), "csc")
        )
    uns = {keys.UMI: resolve.is_umi(next(iter(parts.values())))}
    return AnnData(obs=obs, var=storable(events), layers=layers, uns=uns)
