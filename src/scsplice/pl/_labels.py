"""Short names of events, for titles and ticks."""

from collections import Counter

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from scsplice._core import keys


def event_labels(adata: AnnData, positions: ArrayLike) -> list[str]:
    """Name the events at these positions in `var` by gene and exon, as in ``Pkm MXE chr9:5000-5166``.

    The id stands in where the exon is unknown, and where two of the events would get one label.
    """
    var = adata.var.iloc[positions].reindex(columns=list(keys.EVENT_DESCRIPTION)).astype(object)
    genes = [next(filter(pd.notna, names), "") for names in var[[keys.GENE_NAME, keys.GENE_ID]].to_numpy()]
    places = [
        f"{row.type if pd.notna(row.type) else ''} {row.chrom}:{row.exon_start:.0f}-{row.exon_end:.0f}".strip()
        if pd.notna(row.chrom) and row.exon_start > 0 and row.exon_end > 0
        else None
        for row in var.itertuples()
    ]
    uses = Counter(zip(genes, places, strict=True))
    labels = []
    for gene, place, name in zip(genes, places, var.index, strict=True):
        detail = place if place and uses[gene, place] == 1 else name
        labels.append(detail if detail.startswith(str(gene)) else f"{gene} {detail}")
    return labels
