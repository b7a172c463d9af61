"""Join experiments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.checks import as_counts, check_unique
from scsplice._core.column_sums import sum_columns
from scsplice._core.columns import unbacked
from scsplice._core.container import new_mudata, new_splicing, storable
from scsplice._core.genes import MIN_MATCHED_SHARE
from scsplice._core.messages import JUNCTION_SOURCE, logger, some
from scsplice._core.names import is_in
from scsplice._core.rows import with_cells
from scsplice._events import loci, removed
from scsplice._events.axis import SPAN, contig_names, on_axis
from scsplice._events.boundaries import united_boundaries
from scsplice._events.completion import completed
from scsplice._events.contigs import standard_contigs
from scsplice._events.counting import count_events, junction_totals, picking
from scsplice._events.ids import junction_ids
from scsplice._events.recounting import LAYERS, united_events, with_flags, without_repeats
from scsplice._events.rows import stack_events
from scsplice._events.source import Source, kept_cells, source_of, without_qc
from scsplice._events.transcripts.concat import concat_transcripts
from scsplice._events.transcripts.counts import GENE_SUMS, gene_sums
from scsplice.pp._find_events import find_events


def concat(experiments: Sequence[MuData] | Mapping[str, MuData], *, label: str = "experiment") -> MuData:
    """Join the cells of several experiments, and count every event in all of them.

    Unlike ``mudata.concat``, an event found in one experiment is counted from the junctions of the others too.

    Parameters
    ----------
    experiments
        MuData objects of the same genome assembly, in a list or by name. All hold reads, or all hold UMIs.
        Without `junctions` or `transcripts`, they must have the same events. Transcripts are joined by structure,
        and their events are found anew.
    label
        Cell column for the experiment's name, or its position in the list.

    Returns
    -------
    A new MuData with all junctions, events and genes, and the columns of `obs` and `var`. A gene that an experiment
    lacks is 0 there. If any cell name is shared, all get the suffix ``-name``. Filters, embeddings, graphs and results
    belong to one experiment and are not carried over. A junction that was filtered out of one experiment is left out of
    all; events keep the counts that they had, and are missing where they can no longer be counted.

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

    sources = {name: source_of(mdata) for name, mdata in named.items() if keys.JUNCTIONS in mdata.mod}
    joined, is_renamed = {}, False
    if each := parts(keys.TRANSCRIPTS):
        obs = stacked({name: adata.obs for name, adata in each.items()})
        joined[keys.TRANSCRIPTS], is_renamed = concat_transcripts(each, obs)

    def is_summed_anew(modality: str) -> bool:
        return is_renamed and all(GENE_SUMS in store.records(adata) for adata in parts(modality).values())

    for modality in dict.fromkeys(modality for mdata in named.values() for modality in mdata.mod):
        each = parts(modality)
        if modality == keys.JUNCTIONS:
            obs = stacked({name: adata.obs for name, adata in each.items()})
            joined[modality] = _unite_junctions(list(each.values()), obs, [each.removed for each in sources.values()])
        elif modality == keys.BOUNDARIES and len(each) < len(named):
            logger.warning(f"Only {some(each)} counted boundaries, so retention is missing in the other experiments.")
        elif modality == keys.BOUNDARIES:
            obs = stacked({name: adata.obs for name, adata in each.items()})
            joined[modality] = united_boundaries(list(each.values()), obs)
        elif modality not in (keys.SPLICING, keys.TRANSCRIPTS) and not is_summed_anew(modality):
            joined[modality] = _unite_features(each, stacked({name: adata.obs for name, adata in each.items()}))
        elif modality == keys.RNA:  # Each experiment's tool numbered its own genes.
            rna, obs = gene_sums(joined[keys.TRANSCRIPTS]), stacked({name: adata.obs for name, adata in each.items()})
            joined[modality] = with_cells(rna, rna.obs_names.get_indexer(obs.index), obs.index)
            joined[modality].obs = obs
    if splicing := {name: resolve.splicing(named[name]) for name in parts(keys.SPLICING)}:
        for adata in filter(resolve.has_counts, splicing.values()):
            resolve.require_sound_counts(adata)
        if sources:  # An experiment without events of its own takes part with the cells of its junctions.
            obs = stacked({name: source.obs for name, source in sources.items()})
            joined[keys.SPLICING] = _recount(sources, splicing, obs)
        elif keys.TRANSCRIPTS in joined:
            obs = stacked({name: kept_cells(mdata, keys.TRANSCRIPTS)[0] for name, mdata in named.items()})
            joined[keys.SPLICING] = _found_anew(joined[keys.TRANSCRIPTS], obs, next(iter(splicing.values())))
        else:
            obs = stacked({name: without_qc(adata.obs) for name, adata in splicing.items()})
            joined[keys.SPLICING] = _stack_isoforms(splicing, obs)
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
    held = {modality for mdata in named.values() for modality in mdata.mod}
    basis = next((each for each in (keys.JUNCTIONS, keys.TRANSCRIPTS) if each in held), keys.SPLICING)
    if lacking := [name for name, mdata in named.items() if basis not in mdata.mod]:
        raise ValueError(f"The experiments {some(lacking)} have no {basis!r}. Read all with the same kind of reader.")
    umi = [name for name, mdata in named.items() if resolve.is_umi(mdata[basis])]
    if 0 < len(umi) < len(named):
        raise ValueError(
            f"The experiments {some(umi)} hold UMIs and the others reads, which cannot be modelled together. "
            "Analyse them apart: events have the same ids in both."
        )
    long = [name for name, mdata in named.items() if mdata[basis].uns.get(keys.LONG_READS)]
    if 0 < len(long) < len(named):
        raise ValueError(
            f"The experiments {some(long)} hold long reads and the others short ones, which are counted differently. "
            "Analyse them apart: events have the same ids in both."
        )
    if any(label in part.obs for mdata in named.values() for part in (mdata, *mdata.mod.values())):
        raise ValueError(f"The cell column {label!r} exists, and would be overwritten. Choose another `label`.")


def _unite_junctions(parts: list[AnnData], obs: pd.DataFrame, gone: list[pd.DataFrame]) -> AnnData:
    var = pd.concat([adata.var.dropna(axis=1, how="all") for adata in parts], ignore_index=True)
    contigs = contig_names(var)
    united = on_axis(var, contigs).groupby(SPAN).ngroup().to_numpy()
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
    adata = AnnData(counts, obs=obs, var=storable(var), uns={keys.UMI: resolve.is_umi(parts[0])})
    if parts[0].uns.get(keys.LONG_READS):
        adata.uns[keys.LONG_READS] = True
    gone = [each for each in gone if len(each)]
    removed.remember(adata, junction_totals(counts)["reads"].to_numpy(), gone)
    if gone and (is_partial := removed.is_listed(var, pd.concat(gone))).any():
        logger.warning(
            f"{is_partial.sum():,} junctions were filtered out of some experiment, so they are left out of all. "
            "To keep them, join the experiments first."
        )
        return adata[:, ~is_partial].copy()
    return adata


def _unite_features(parts: dict[str, AnnData], obs: pd.DataFrame) -> AnnData:
    """Join `rna`, or a modality of the user's own."""
    first = next(iter(parts.values()))
    for name, adata in parts.items():
        check_unique(adata.var_names, "gene", f"The experiment {name!r}")
        if is_in(adata.var_names, first.var_names).sum() < MIN_MATCHED_SHARE * min(adata.n_vars, first.n_vars):
            raise ValueError(
                f"The experiment {name!r} has the genes {some(adata.var_names, 3)}, against "
                f"{some(first.var_names, 3)}. Give the genes the same names in all experiments."
            )
        if ("log1p" in adata.uns) != ("log1p" in first.uns):
            raise ValueError("Only some experiments' expression is logged. Join them before `sc.pp.log1p`.")
    var = stack_events([adata.var for adata in parts.values()])
    if n_partial := np.any([~is_in(var.index, adata.var_names) for adata in parts.values()], axis=0).sum():
        logger.warning(f"{n_partial:,} of {len(var):,} genes are missing from some experiment, and are 0 there.")
    layers = [name for name in first.layers if name and all(name in adata.layers for adata in parts.values())]
    bare = [
        AnnData(unbacked(adata.X), var=adata.var[[]], layers={name: adata.layers[name] for name in layers})
        for adata in parts.values()
    ]
    united = ad.concat(bare, join="outer", fill_value=0, index_unique="-")[:, var.index].copy()
    united.obs, united.var = obs, storable(var)
    united.uns = {key: first.uns[key] for key in ("log1p", keys.UMI) if key in first.uns}
    return united


def _recount(sources: dict[str, Source], earlier: dict[str, AnnData], obs: pd.DataFrame) -> AnnData:
    """Count all experiments' events in each. Where one cannot, for junctions that it lost, its cells are missing."""
    tables = [without_qc(adata.var) for adata in earlier.values()]
    events, contigs = united_events(tables, *(source.junctions.var for source in sources.values()))
    seen = {name: source.seen(source.annotated(contigs, None), contigs) for name, source in sources.items()}
    in_all = pd.concat(seen.values()).groupby(SPAN, as_index=False)["reads"].sum()
    events = without_repeats(completed(events, in_all))
    var = with_flags(events.table).assign(
        **{keys.LOCUS: loci.locus_names(events, loci.member_reads(events, in_all), contigs)}
    )

    layers, seen_twice = [], []
    for name, source in sources.items():
        adata = count_events(source.counted(events), events._replace(table=var), contigs, source.obs[[]])
        counts = [as_counts(adata.layers[layer], JUNCTION_SOURCE) for layer in LAYERS]
        stored = _stored_counts(earlier[name], adata) if name in earlier else [0 * each for each in counts]
        # Fewer reads than before mean that junctions were filtered since.
        is_stored = np.any(
            [np.ravel(old.sum(axis=0) > new.sum(axis=0)) for old, new in zip(stored, counts, strict=True)], axis=0
        )
        is_counted = ~is_stored
        is_counted[~is_stored] = source.countable(events.keep(~is_stored), seen[name], contigs)[0]
        layers.append([_only(old, is_stored) + _only(new, is_counted) for old, new in zip(stored, counts, strict=True)])
        seen_twice.append(adata.var.get(keys.SEEN_TWICE))
    var, umi = adata.var, resolve.is_umi(adata)
    if umi:
        var[keys.SEEN_TWICE] = np.average(seen_twice, axis=0, weights=[len(each.obs) for each in sources.values()])
    return new_splicing(*(sparse.vstack(each, "csc") for each in zip(*layers, strict=True)), obs=obs, var=var, umi=umi)


def _found_anew(transcripts: AnnData, obs: pd.DataFrame, earlier: AnnData) -> AnnData:
    """Find the events of the joined transcripts, with the options that found an experiment's own."""
    params = getattr(store.records(earlier).get("find_events"), "params", {})
    options: dict[str, Any] = {name: params.get(name) for name in ("annotation", "types", "min_cells", "min_reads")}
    if not Path(options["annotation"] or "").is_file():
        options["annotation"] = None
    mdata = new_mudata({keys.TRANSCRIPTS: transcripts, keys.SPLICING: AnnData(obs=obs)})
    find_events(mdata, **options)
    return mdata[keys.SPLICING]


def _stored_counts(earlier: AnnData, like: AnnData) -> list[sparse.csc_matrix]:
    """Return an experiment's own counts in the cells and events of `like`, with none for an event that it lacks."""
    rows, event = earlier.obs_names.get_indexer(like.obs_names), like.var_names.get_indexer(earlier.var_names)
    pick = picking(
        pd.DataFrame({"column": np.flatnonzero(event >= 0), "event": event[event >= 0]}), len(event), like.n_vars
    )
    return [sum_columns(as_counts(earlier.layers[name], f"The layer {name!r}"), pick)[rows] for name in LAYERS]


def _only(counts: sparse.csc_matrix, events: np.ndarray) -> sparse.csc_matrix:
    return counts if events.all() else counts @ sparse.diags(events, dtype=np.int32, format="csc")


def _stack_isoforms(parts: dict[str, AnnData], obs: pd.DataFrame) -> AnnData:
    events = stack_events([without_qc(adata.var) for adata in parts.values()])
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
