"""The proteins of both isoforms, and their properties."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core.docs import shared_params
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data
from scsplice._math.features.proteins import PROPERTIES, properties, translate
from scsplice.io._annotation import read_annotation
from scsplice.io._features.exons import ISOFORMS, translated
from scsplice.io._features.lookups import read_disorder
from scsplice.io._genome import Genome
from scsplice.io._paths import File
from scsplice.pp._features.exons import exons_of, matching_genome
from scsplice.pp._features.fields import annotated, feature_records, remove_fields, write_features
from scsplice.pp._features.transcripts import PLACE, closest_pairs, isoform_transcripts, transcript_rows

_DISORDERED = 0.5


@shared_params
def annotate_proteins(
    data: Data, genome: File, annotation: File, *, check_genome: bool = True, copy: bool = False
) -> Data | None:
    """Translate both isoforms of each event in their annotated frames (Song et al. 2017).

    An isoform has a protein if a transcript with a CDS has its junctions. That CDS is translated up to its first stop.
    Among several transcripts, the pair that shares most of its CDS is taken, so that the proteins differ by little
    but the event. A cassette exon that lists no junctions takes them from the annotation.

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to.
    annotation
        GTF or GFF3 file with exon and CDS rows.
    check_genome
        Whether to refuse a genome in which the exons lack canonical splice sites.
    {copy}

    Returns
    -------
    Writes `transcript_inclusion`, `transcript_exclusion`, `protein_inclusion` and `protein_exclusion` to `var`,
    missing where an isoform has no annotated frame. Domains and properties of earlier, different proteins are removed.

    Examples
    --------
    >>> sp.pp.annotate_proteins(mdata, "genome.fa", "genes.gtf")
    """
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    rows = transcript_rows(read_annotation(annotation, ("exon", "CDS")), exons, annotation)
    cds = rows[rows["feature"] == "CDS"]
    if cds.empty:
        raise ValueError(f"{annotation} has no CDS rows, so it gives no reading frame. Give a full annotation.")
    including, excluding = isoform_transcripts(adata.var, exons, rows)
    if including.empty and excluding.empty:
        raise ValueError(f"No transcript in {annotation} has an isoform of any event. Give the events' own annotation.")
    chosen = closest_pairs(including, excluding, cds, adata.n_vars)
    with matching_genome(genome, exons, check_genome) as sequences:
        found = _translations(cds[cds["transcript"].isin(chosen.ravel())], sequences)
    var = {
        f"{field}_{isoform}": found[field].reindex(transcripts).to_numpy(dtype=object)
        for field in found
        for isoform, transcripts in zip(ISOFORMS, chosen.T, strict=True)
    }
    n_proteins = np.isin(chosen, found.index).sum(axis=1)
    logger.info(f"{np.sum(n_proteins == 2):,} events have both proteins, and {np.sum(n_proteins == 1):,} have one.")
    _remove_stale(adata, var)
    params = {"genome": genome, "annotation": annotation}
    write_features(adata, "proteins", tool="annotate_proteins", params=params, var=var)
    return data if copy else None


def _translations(cds: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    """Return the name and protein of each transcript that has one, by its number."""
    cds = cds.iloc[np.lexsort([cds["start"].where(cds["strand"] == "+", -cds["start"]), cds["transcript"]])]
    segment = cds.groupby([*PLACE, "strand"], sort=False).ngroup().to_numpy()
    distinct = cds.drop_duplicates([*PLACE, "strand"])
    fetched = genome.fetch(*(distinct[name] for name in (*PLACE, "strand")))
    parts, heads = np.array(fetched, dtype=object)[segment].tolist(), cds.drop_duplicates("transcript")
    edges = np.append(np.searchsorted(cds["transcript"], heads["transcript"]), len(cds))
    spans = zip(edges[:-1], edges[1:], heads["frame"].clip(lower=0), strict=True)
    proteins = translate(["".join(parts[low:high])[frame:] for low, high, frame in spans])
    table = pd.DataFrame({"transcript": heads["transcript_id"].astype(object), "protein": proteins}, dtype=object)
    table = table.set_axis(heads["transcript"].to_numpy())
    return table[table["protein"].astype(str).str.strip("X") != ""]


def _remove_stale(adata: AnnData, var: dict[str, np.ndarray]) -> None:
    tables = (adata.var.reindex(columns=list(var)).astype(object), pd.DataFrame(var, dtype=object))
    earlier, later = (np.where(table.isna(), "", table) for table in tables)
    if np.array_equal(earlier, later):
        return
    for record in feature_records(adata).values():
        if record.tool in ("annotate_domains", "annotate_protein_properties"):
            remove_fields(adata, record.params["fields"])
            logger.warning(f"The proteins have changed. Run `sp.pp.{record.tool}` again.")


@shared_params
def annotate_protein_properties(
    data: Data, *, disorder: File | pd.DataFrame | None = None, copy: bool = False
) -> Data | None:
    """Compute ProtParam's properties of both isoforms' proteins through Biopython (Song et al. 2017).

    Run :func:`annotate_proteins` first.

    Parameters
    ----------
    {data}
    disorder
        Table with transcript ids in its first column and scores in `disorder`, `score` or its only other column. It
        has a row per protein or per residue. :func:`scsplice.io.write_proteins` writes the predictor's input.
    {copy}

    Returns
    -------
    Writes ``{property}_inclusion`` and ``{property}_exclusion`` to `var` for `molecular_weight` (Da),
    `isoelectric_point`, `gravy`, `aromaticity`, `instability`, mean `flexibility`, and the shares `helix`, `turn` and
    `sheet`. With a table, also for `disorder`, the mean score, and `disordered`, 1 where that is above 0.5.

    Examples
    --------
    >>> sp.pp.annotate_protein_properties(mdata, disorder="iupred.tsv")
    """
    data, adata = annotated(data, copy)
    table = translated(adata)
    codes, proteins = pd.factorize(table["protein"].to_numpy().ravel())
    computed = np.vstack([properties(proteins), np.full(len(PROPERTIES), np.nan)])
    values = dict(zip(PROPERTIES, computed[codes].T, strict=True))
    if disorder is not None:
        values["disorder"] = scores = _disorder(table["transcript"].to_numpy().ravel(), disorder)
        values["disordered"] = np.where(np.isnan(scores), np.nan, scores > _DISORDERED)
    var = {f"{name}_{isoform}": both[at::2] for name, both in values.items() for at, isoform in enumerate(ISOFORMS)}
    params = {"disorder": "a DataFrame" if isinstance(disorder, pd.DataFrame) else disorder}
    write_features(adata, "protein_properties", tool="annotate_protein_properties", params=params, var=var)
    return data if copy else None


def _disorder(transcripts: np.ndarray, source: File | pd.DataFrame) -> np.ndarray:
    scores, wanted = read_disorder(source), pd.Series(transcripts, dtype=object)
    # Only accessions lose their version: in an id such as PB.12.3 the suffix names another transcript.
    version = r"^(ENS[A-Z]*\d+|[NX]M_\d+)\.\d+$"
    bare = scores.groupby(scores.index.str.replace(version, r"\1", regex=True)).mean()
    found = wanted.map(scores).astype(float)
    found = found.fillna(wanted.astype("string").str.replace(version, r"\1", regex=True).map(bare).astype(float))
    if found.isna().all():
        raise ValueError(
            f"The disorder table has {some(scores.index, 3)}, but the transcripts are {some(wanted.dropna(), 3)}. "
            "Put the names that `sp.io.write_proteins` gives in its first column."
        )
    logger.info(f"{found.count():,} of {wanted.count():,} proteins have a disorder score.")
    return found.to_numpy()
