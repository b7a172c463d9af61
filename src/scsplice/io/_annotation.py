"""Read exons and coding sequences from a GTF or GFF3 file."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scsplice._core.parallel import read_ahead
from scsplice.io._paths import reading

_FIELDS = ["chrom", "source", "feature", "start", "end", "score", "strand", "frame", "attributes"]
_PLACE = ["feature", "chrom", "start", "end", "strand", "frame"]
# Each column, and the attributes that GENCODE, Ensembl and RefSeq keep it in.
_ATTRIBUTES = {
    "gene_id": "gene_id",
    "transcript_id": "transcript_id",
    "gene_name": "gene_name|gene",
    "gene_biotype": "gene_type|gene_biotype",
    "transcript_biotype": "transcript_type|transcript_biotype",
}
_GFF3_ATTRIBUTES = _ATTRIBUTES | {key: key for key in ("ID", "Parent", "Name", "biotype")}


def read_annotation(path: str | PathLike[str], features: Sequence[str] = ("exon",)) -> pd.DataFrame:
    """Return the rows of a GTF or GFF3 file, plain or compressed, that are of the given features.

    The columns are `feature`, `chrom`, `start`, `end` (1-based, closed), `strand`, `frame` (-1 for none),
    `gene_id`, `gene_name`, `transcript_id`, `gene_biotype`, `transcript_biotype` and `locus`, which is the `ID` of
    a GFF3's gene row or a GTF's gene id. Text columns are categorical, and missing where the file has no value.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no annotation file {path}. Give the path of a GTF or GFF3 file.")
    parts, is_gff3 = [], None
    with reading(path, "a GTF or GFF3 file with nine tab-separated columns", "Give it as it was downloaded."):
        for rows in _batches(path):
            if is_gff3 is None:
                is_gff3 = pc.any(pc.match_substring_regex(rows["attributes"], r"(^|;) *(ID|Parent)=")).as_py()
            parts.append(_gff3_rows(rows, features) if is_gff3 else _gtf_rows(rows, features))
    table = pa.concat_tables(parts).to_pandas(strings_to_categorical=True) if parts else pd.DataFrame(columns=_PLACE)
    if not table["feature"].isin(features).any():
        raise ValueError(f"{path} has no {' or '.join(features)} rows. Give a full GTF or GFF3 annotation.")
    table = _with_parents(table, features) if is_gff3 else table.assign(locus=table["gene_id"])
    if table["gene_id"].isna().all():
        raise ValueError(f"{path} names no gene: its rows have no `gene_id` or `Parent`. Give a full annotation.")
    biotypes = table["transcript_biotype"]
    if "mRNA" in biotypes.cat.categories:  # RefSeq's word
        table["transcript_biotype"] = biotypes.astype(object).mask(biotypes == "mRNA", "protein_coding")
    return table.astype(dict.fromkeys([*_ATTRIBUTES, "locus"], "category"))


def _batches(path: Path) -> Iterator[pa.Table]:
    def skip_comments(row: csv.InvalidRow) -> str:
        # A GFF3 may end in FASTA lines, which have no tabs or inner spaces.
        text = row.text.strip()
        return "skip" if not text or text[0] in "#>" or text.isalpha() or text.startswith("track ") else "error"

    with csv.open_csv(
        path,
        read_options=csv.ReadOptions(column_names=_FIELDS, block_size=1 << 22, use_threads=False),
        parse_options=csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=skip_comments),
        convert_options=csv.ConvertOptions(column_types=dict.fromkeys(_FIELDS, pa.string())),
    ) as reader:
        yield from (pa.table(batch) for batch in read_ahead(reader) if batch.num_rows)


def _place(rows: pa.Table) -> dict[str, pa.Array]:
    place = {name: pc.utf8_trim_whitespace(rows[name]) for name in _PLACE}
    frame = pc.fill_null(pc.index_in(place["frame"], pa.array(["0", "1", "2"])), -1)
    return place | {"start": place["start"].cast(pa.int64()), "end": place["end"].cast(pa.int64()), "frame": frame}


def _extract(attributes: pa.Array, pattern: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(attributes, pattern), "value")


def _uncommented(rows: pa.Table) -> pa.Array:
    return pc.invert(pc.starts_with(rows["chrom"], "#"))


def _gtf_rows(rows: pa.Table, features: Sequence[str]) -> pa.Table:
    def attribute(texts: pa.Array, column: str) -> pa.Array:
        return _extract(texts, rf'(?:^|;) *(?:{_ATTRIBUTES[column]}) +"*(?P<value>[^"; ][^";]*)')

    rows = rows.filter(pc.and_(pc.is_in(rows["feature"], pa.array(features)), _uncommented(rows)))
    texts = rows["attributes"].combine_chunks()
    columns = {column: attribute(texts, column) for column in ("gene_id", "transcript_id")}
    # Searching is the slow part, so the other attributes are read once for each run of a transcript's rows.
    starts_run = np.arange(len(texts)) == 0
    for ids in columns.values():
        starts_run[1:] |= pc.fill_null(pc.not_equal(ids[1:], ids[:-1]), True).to_numpy(zero_copy_only=False)
    heads, run = texts.filter(starts_run), np.cumsum(starts_run) - 1
    columns |= {column: attribute(heads, column).take(run) for column in _ATTRIBUTES if column not in columns}
    return pa.table(_place(rows) | columns)


def _gff3_rows(rows: pa.Table, features: Sequence[str]) -> pa.Table:
    def attribute(texts: pa.Array, names: str) -> pa.Array:
        return _extract(texts, rf"(?:^|;) *(?:{names})=(?P<value>[^;]+)")

    is_part = pc.match_substring_regex(rows["feature"], "^exon$|^CDS$|UTR$|_codon$")
    wanted = pc.or_(pc.is_in(rows["feature"], pa.array(features)), pc.invert(is_part))
    keep = pc.and_(wanted, _uncommented(rows))
    rows, is_part = rows.filter(keep), is_part.filter(keep)
    # Parts of a transcript inherit everything, so only their parent is searched for.
    described = pc.if_else(is_part, None, rows["attributes"])
    columns = {column: attribute(described, names) for column, names in _GFF3_ATTRIBUTES.items()}
    return pa.table(_place(rows) | columns | {"Parent": attribute(rows["attributes"], "Parent")})


def _with_parents(table: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """Give each row the attributes of its transcript and gene; a row with several parents is repeated."""
    rows = table.loc[table["feature"].isin(features), [*_PLACE, "Parent"]]
    if any("," in name for name in rows["Parent"].cat.categories):
        rows = rows.assign(Parent=rows["Parent"].astype("string").str.split(",")).explode("Parent")
    codes, names = pd.factorize(rows["Parent"], use_na_sentinel=False)
    parents = table.dropna(subset="ID").drop_duplicates("ID")[["feature", *_GFF3_ATTRIBUTES]].astype("string")
    parents = parents.set_index("ID")
    own_id = pd.Series(np.asarray(names), dtype="string")
    transcripts = parents.reindex(own_id).reset_index(drop=True)
    locus = transcripts["Parent"].fillna(own_id)  # The exons of a pseudogene may hang on the gene itself.
    genes = parents.reindex(locus).reset_index(drop=True)
    is_mrna = transcripts["feature"].where(transcripts["feature"].isin(["mRNA"]))
    choices = {
        "gene_id": [genes["gene_id"], transcripts["gene_id"], locus.str.replace("^gene[:-]", "", regex=True)],
        "transcript_id": [transcripts["transcript_id"], own_id.str.replace("^(transcript:|rna-)", "", regex=True)],
        "gene_name": [genes["gene_name"], transcripts["gene_name"], genes["Name"]],
        "gene_biotype": [genes["gene_biotype"], transcripts["gene_biotype"], genes["biotype"]],
        "transcript_biotype": [transcripts["transcript_biotype"], transcripts["biotype"], is_mrna],
        "locus": [locus],
    }
    rows = rows[_PLACE].reset_index(drop=True)
    for column, (values, *others) in choices.items():
        for other in others:
            values = values.fillna(other)
        rows[column] = pd.Categorical(values.astype(object).map(unquote, na_action="ignore"))[codes]
    return rows
