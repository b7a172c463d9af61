"""Join the `transcripts` of several experiments."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.checks import as_counts
from scsplice._core.messages import logger
from scsplice._events.transcripts.counts import READ, SOURCE, stacked_counts
from scsplice._events.transcripts.joining import united_transcripts
from scsplice._events.transcripts.models import with_coded_genes


def concat_transcripts(parts: Mapping[str, AnnData], obs: pd.DataFrame) -> tuple[AnnData, bool]:
    """Return the joined modality, and whether that gave any gene another id."""
    read = [getattr(store.records(adata).get(READ), "params", {}) for adata in parts.values()]
    described_by = {params.get("described_by") for params in read}
    one_annotation = len(described_by) == 1 and None not in described_by
    var, places = united_transcripts({name: adata.var for name, adata in parts.items()}, one_annotation=one_annotation)
    counts = stacked_counts([as_counts(adata.X, SOURCE) for adata in parts.values()], places, len(var))
    joined = AnnData(
        counts, obs=obs, var=with_coded_genes(var), uns={keys.UMI: resolve.is_umi(next(iter(parts.values())))}
    )

    is_known, is_renamed = np.ones(len(var), bool), False
    for adata, params, own in zip(parts.values(), read, places, strict=True):
        before, after = adata.var[keys.GENE_ID].to_numpy(object), var[keys.GENE_ID].to_numpy(object)[own]
        is_renamed |= bool((pd.notna(before) & (before != after)).any())
        if adata.n_vars < params.get("n_transcripts", 0):
            is_known &= np.isin(np.arange(len(var)), own)
    params = {"n_transcripts": len(var), "described_by": described_by.pop() if one_annotation else None}
    store.record(joined, READ, tool="concat", params=params)
    if not is_known.all():
        logger.warning(
            f"{(~is_known).sum():,} transcripts may have been filtered out of some experiment, so they are left out of "
            "all. To keep them, join the experiments first."
        )
        joined = joined[:, is_known].copy()
    return joined, is_renamed
