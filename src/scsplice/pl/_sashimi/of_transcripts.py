"""Junctions for a sashimi plot of data that hold whole transcripts."""

import numpy as np
from anndata import AnnData

from scsplice._core import columns, keys, resolve
from scsplice._core.container import new_mudata
from scsplice._core.resolve import Data
from scsplice._events.axis import contig_names, off_axis
from scsplice._events.transcripts.counts import sums
from scsplice._events.transcripts.exon_events import junctions_of
from scsplice._events.transcripts.models import GENE, exons_of, has_model
from scsplice.pl._sashimi.region import as_region


def with_gene_junctions(data: Data, name: str) -> tuple[Data, str]:
    """Return data with the junctions of one gene's transcripts, and what to draw: a transcript stands for its gene."""
    if resolve.counted_in(data) != keys.TRANSCRIPTS:
        return data, name
    adata, transcripts = resolve.splicing(data), resolve.modality(data, keys.TRANSCRIPTS)
    region, modelled = as_region(name), np.flatnonzero(has_model(transcripts.var))
    rows, models = adata.var.iloc[resolve.events(adata, [] if region else name)], transcripts.var.iloc[modelled]
    own = modelled[models[keys.GENE_ID].isin(rows[keys.GENE_ID])]
    if region and len(modelled):
        own = modelled[region.holds(models, whole=False)]
    if not len(own):
        raise ValueError(f"The transcripts of {name!r} have no models to draw. Give `sp.pp.find_events` a GTF file.")
    var = transcripts.var.iloc[own]
    contigs = contig_names(exons_of(var))
    spans, uses = junctions_of(var, contigs)
    introns = off_axis(spans, contigs).assign(**var[GENE].iloc[0]).rename(index=str)
    junctions = AnnData(sums(columns.take(transcripts.X, own), uses), obs=transcripts.obs[[]], var=introns)
    if len(rows) == 1 and rows["type"].iloc[0] == "TX":
        name = rows[GENE[::-1]].iloc[0].dropna().iloc[0]
    return new_mudata({keys.JUNCTIONS: junctions, keys.SPLICING: adata}), name
