"""Bring in exons that are no events, and take proteins out."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve
from scsplice._core.checks import check_unique
from scsplice._core.container import storable
from scsplice._core.docs import shared_params
from scsplice._core.files import draft_of
from scsplice._core.messages import missing_step, some
from scsplice._core.resolve import Data
from scsplice.io._paths import File

ISOFORMS = (keys.INCLUSION, keys.EXCLUSION)


def from_exons(exons: pd.DataFrame) -> AnnData:
    """Wrap a table of exons, such as the constitutive ones, so that `sp.pp.annotate_*` can write to it.

    Parameters
    ----------
    exons
        A row per exon, with `chrom`, `strand`, `exon_start` and `exon_end` (1-based, closed).

    Returns
    -------
    An AnnData with no cells and the table as `var`: the `control` of :func:`scsplice.tl.compare_features`.

    Examples
    --------
    >>> exons = pd.DataFrame({"chrom": ["chr1"], "strand": ["+"], "exon_start": [101], "exon_end": [190]})
    >>> sp.io.from_exons(exons).shape
    (0, 1)
    """
    if lacking := [name for name in ("chrom", "exon_start", "exon_end") if name not in exons]:
        raise ValueError(f"`exons` lacks the columns {some(lacking)}. Give 1-based, closed coordinates in them.")
    check_unique(exons.index, "exon", "`exons`")
    return AnnData(obs=storable(pd.DataFrame()), var=storable(exons))


def translated(adata: AnnData) -> pd.DataFrame:
    """Return the `transcript` and `protein` of both isoforms of each event, as columns of two levels."""
    columns = [(field, isoform) for field in ("transcript", "protein") for isoform in ISOFORMS]
    if not all("_".join(column) in adata.var for column in columns):
        raise missing_step("proteins", "sp.pp.annotate_proteins(mdata, genome, annotation)")
    return pd.DataFrame({column: adata.var["_".join(column)].astype(object) for column in columns})


@shared_params
def write_proteins(data: Data, path: File, *, overwrite: bool = False) -> None:
    """Write the isoforms' proteins as FASTA, named by transcript, for a predictor of disorder such as IUPred.

    Parameters
    ----------
    {data}
    path
        File to write.
    overwrite
        Whether to replace a file that exists.

    Examples
    --------
    >>> sp.io.write_proteins(mdata, "isoforms.fa")
    """
    table, path = translated(resolve.modality(data, keys.SPLICING)), Path(path).expanduser()
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass `overwrite=True`.")
    pairs = zip(table["transcript"].to_numpy().ravel(), table["protein"].to_numpy().ravel(), strict=True)
    entries = {name: f">{name}\n{protein}\n" for name, protein in pairs if pd.notna(protein)}
    with draft_of(path) as draft:
        draft.write_text("".join(entries.values()), encoding="utf-8")
