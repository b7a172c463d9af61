"""Count events that another tool defined."""

from collections.abc import Iterable
from os import PathLike

import numpy as np
import pandas as pd
from mudata import MuData

from scsplice._core import keys, resolve, store
from scsplice._core.container import set_modality
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import logger, some
from scsplice._math.splice_graph import positions
from scsplice.io._event_rows import stack_events
from scsplice.io._events import read_events
from scsplice.pp import _gene_models as axis
from scsplice.pp._isoform_counts import counted_events, event_introns, inherited_obs, without_qc

# Two assemblies of one genome have about a hundredth of their coordinates in common.
_MIN_SHARED = 0.02


@shared_params
def add_events(
    data: MuData,
    events: pd.DataFrame | str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    annotation: str | PathLike[str] | None = None,
    replace: bool = False,
    copy: bool = False,
) -> MuData | None:
    """Count the events of rMATS, SUPPA, MISO or BRIE, or of another experiment, from the junctions.

    Parameters
    ----------
    data
        The MuData, with `junctions`.
    events
        What :func:`scsplice.io.read_events` returns or takes, or the `var` of another `splicing`.
    annotation
        A GTF or GFF3 file, to name the genes that `events` does not, and to mark the constitutive junctions.
    replace
        Whether to drop the events that `splicing` has already. By default they are kept, and come first.
    {copy}

    Returns
    -------
    Adds or rebuilds the `splicing` modality, as :func:`scsplice.pp.find_events` does. Events without reads are kept.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.add_events(mdata, mdata["splicing"].var.head(5), replace=True)
    >>> mdata["splicing"].shape
    (100, 5)
    """
    data = resolve.writable(data, copy)
    junctions = resolve.modality(data, keys.JUNCTIONS)
    table = events if isinstance(events, pd.DataFrame) else read_events(events)
    contigs = axis.contig_names(junctions.var)
    spans = axis.on_axis(junctions.var, contigs)
    _check_overlap(event_introns(table), spans, contigs)
    kept = [data[keys.SPLICING].var] if keys.SPLICING in data.mod and not replace else []
    table = stack_events([without_qc(each) for each in (*kept, table)])

    introns, marks = event_introns(table), {}
    if annotation is not None:
        models = axis.read_gene_models(annotation, contigs)
        spans = axis.with_strands(spans, models)
        axis.check_same_genome(spans, models, annotation)
        marks = axis.junction_annotation(spans, models)
        for key, genes in axis.event_genes(introns, contigs, models).items():
            found = pd.Series(genes, index=table.index, dtype=object)
            table[key] = table[key].astype(object).where(table[key].notna(), found) if key in table else found
    adata = counted_events(junctions, table, introns, inherited_obs(data))
    store.record(adata, "add_events", tool="add_events", params={"annotation": annotation, "replace": replace})
    junctions.var = junctions.var.assign(**marks)
    set_modality(data, keys.SPLICING, adata)
    n_seen = np.count_nonzero(Observations(adata).map(lambda block: np.diff(block.indptr), "Counting"))
    logger.info(f"Counted {adata.n_vars:,} events, of which {n_seen:,} have reads.")
    return data if copy else None


def _check_overlap(introns: pd.DataFrame, junctions: pd.DataFrame, contigs: pd.Series) -> None:
    wanted, seen = (
        axis.on_strand(spans, axis.PLUS).drop_duplicates() for spans in (axis.on_axis(introns, contigs), junctions)
    )
    n_shared = (positions(wanted["start"], wanted["end"], seen) >= 0).sum()
    if n_shared <= _MIN_SHARED * min(len(wanted), len(seen)):
        raise ValueError(
            f"Only {n_shared:,} of the events' {len(wanted):,} junctions are in the data. The events lie on "
            f"{some(introns['chrom'].unique(), 3)} and the data on {some(contigs, 3)}. "
            "Give events of the genome assembly that the reads were aligned to."
        )
