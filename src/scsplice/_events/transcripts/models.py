"""A transcript's model, as columns of `var`, so that it follows subsetting and survives every file format.

`exons` is text such as ``100-200,500-640``, in genome order. `cds_start` and `cds_end` are 0 for a transcript that does
not code. All are missing where they are unknown.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice._core import keys
from scsplice._core.container import storable
from scsplice._core.names import is_in
from scsplice._core.resolve import is_of_type
from scsplice._events.axis import SPAN
from scsplice._events.contigs import standard_contigs

EXONS, CDS = "exons", ["cds_start", "cds_end"]
MODEL = ["chrom", "strand", *SPAN, EXONS, *CDS]
GENE = [keys.GENE_ID, keys.GENE_NAME]

_ACCESSION = r"(?:^|\.\.|[:|])(?P<id>ENS[A-Z]*T\d{6,}|[NX][MR]_\d{6,})(?:\.\d+)?(?:$|\|)"


def models_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the gene and the model of each transcript among an annotation's rows of exons and CDS."""
    rows = rows[rows[keys.TRANSCRIPT_ID].notna()]
    rows = rows.assign(number=pd.factorize(rows[keys.TRANSCRIPT_ID])[0])
    track = rows.groupby(["chrom", "strand"], observed=True, dropna=False).ngroup()
    rows = rows[track == track.groupby(rows["number"]).transform("first")]  # An id may recur on the Y chromosome.
    exons = rows[rows["feature"] == "exon"].drop_duplicates(["number", *SPAN]).sort_values(["number", "start"])
    firsts, by_transcript = exons.drop_duplicates("number").set_index("number"), exons.groupby("number")
    models = firsts[[*GENE, "chrom", "strand"]].astype(object).assign(start=firsts["start"])
    models["end"] = by_transcript["end"].max()
    texts = pc.binary_join_element_wise(*(pa.array(exons[side]).cast(pa.string()) for side in SPAN), "-")
    lists = pa.ListArray.from_arrays(np.append(0, np.cumsum(by_transcript.size())), texts)
    models[EXONS] = pc.binary_join(lists, ",").to_numpy(zero_copy_only=False)
    coding = rows[rows["feature"] == "CDS"].groupby("number").agg({"start": "min", "end": "max"})
    models[CDS] = coding.reindex(models.index).to_numpy(float)
    # Tools give their novel transcripts no CDS, so only a biotype shows that there is none.
    biotypes = firsts["transcript_biotype"]
    models.loc[models[CDS[0]].isna() & biotypes.notna() & (biotypes != "protein_coding") & (len(coding) > 0), CDS] = 0
    return models.set_axis(pd.Index(firsts[keys.TRANSCRIPT_ID], dtype=object).rename(None))


def with_coded_genes(var: pd.DataFrame) -> pd.DataFrame:
    """Return a table that can be stored, without the time that sorting its genes and loci would take."""
    coded = {name: pd.factorize(var[name].to_numpy(object)) for name in (*GENE, keys.LOCUS) if name in var}
    named = {
        name: pd.Categorical.from_codes(codes, pd.Index(ids, dtype=object)) for name, (codes, ids) in coded.items()
    }
    return storable(var.assign(**named))


def is_transcript(var: pd.DataFrame) -> np.ndarray:
    """Flag the events that are whole transcripts."""
    return is_of_type(var, "TX")


def has_model(var: pd.DataFrame) -> np.ndarray:
    """Flag the transcripts whose exons are known."""
    return var[EXONS].notna().to_numpy() if EXONS in var else np.zeros(len(var), bool)


def exons_of(var: pd.DataFrame) -> pd.DataFrame:
    """Return each exon's `transcript` (a position in `var`), `chrom`, `start`, `end` and `strand`."""
    var = var.reindex(columns=MODEL)
    lists = pc.split_pattern(_text(var[EXONS]), ",")
    ends = pc.split_pattern(lists.flatten(), "-").flatten().cast(pa.int64()).to_numpy().reshape(-1, 2)
    transcript = pc.list_parent_indices(lists).to_numpy()
    chrom, strand = (pd.Categorical(var[name].astype(object)).take(transcript) for name in ("chrom", "strand"))
    return pd.DataFrame(
        {"transcript": transcript, "chrom": chrom, "start": ends[:, 0], "end": ends[:, 1], "strand": strand}
    )


def introns_between(exons: pd.DataFrame) -> pd.DataFrame:
    """Return the introns of what `exons_of` returns, with the same columns."""
    introns = exons.assign(start=exons["end"] + 1, end=np.roll(exons["start"], -1) - 1)
    return introns[(exons["transcript"].diff(-1) == 0) & (introns["start"] <= introns["end"])].reset_index(drop=True)


def tracks_of(var: pd.DataFrame) -> pd.Series:
    """Name each transcript's contig and strand, whatever the contig's spelling."""
    contigs = pd.Series(standard_contigs(var["chrom"].astype(object).fillna("")), var.index, object)
    return contigs + ":" + var["strand"].astype(object)


def chains_of(var: pd.DataFrame) -> np.ndarray:
    """Return each transcript's splice sites as text: ``-`` for a single exon, and None without a model."""
    return pc.replace_substring_regex(_text(var[EXONS]), r"^\d+|\d+$", "").to_numpy(zero_copy_only=False)


def is_novel(var: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
    """Flag the transcripts whose splice sites are those of no `known` one. A single exon goes by its id."""

    def structures(models: pd.DataFrame) -> pd.Series:
        chains = pd.Series(chains_of(models), models.index, object)
        return tracks_of(models) + chains.mask(chains == "-", pd.Series(models.index, models.index, object))

    is_listed = is_in(pd.Index(accessions(var.index)), pd.Index(accessions(known.index)).dropna())
    return ~is_in(structures(var), structures(known).dropna()).to_numpy() & ~is_listed


def accessions(names: pd.Index) -> np.ndarray:
    """Return the Ensembl or RefSeq id in each name, without its version, or None."""
    return pc.struct_field(pc.extract_regex(_text(names), _ACCESSION), "id").to_numpy(zero_copy_only=False)


def _text(values: pd.Series | pd.Index) -> pa.Array:
    return pa.array(np.asarray(values, object), pa.string(), from_pandas=True)
