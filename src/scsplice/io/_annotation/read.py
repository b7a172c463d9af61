"""Read exons and coding sequences from a GTF or GFF3 file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from scsplice._core.messages import logger
from scsplice._core.parallel import read_ahead
from scsplice.io._annotation.fields import ATTRIBUTES, FIELDS, PLACE
from scsplice.io._annotation.genes import with_isoforms_grouped, with_shared_attributes
from scsplice.io._annotation.gff3 import gff3_rows, is_gff3, with_parents
from scsplice.io._annotation.gtf import gtf_rows
from scsplice.io._paths import File, reading
from scsplice.io._tables.text import first_lines

_CUT = "It may be cut short, and lack genes: download or copy it again."


def read_annotation(path: File, features: Sequence[str] = ("exon",)) -> pd.DataFrame:
    """Return the rows of a GTF or GFF3 file, plain or compressed, that are of the given features.

    The columns are `feature`, `chrom`, `start`, `end` (1-based, closed), `strand`, `frame` (-1 for none),
    `gene_id`, `gene_name`, `transcript_id`, `gene_biotype`, `transcript_biotype` and `locus`, which is the `ID` of
    a GFF3's gene row or a GTF's gene id. Text columns are categorical, and missing where the file has no value.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no annotation file {path}. Give the path of a GTF or GFF3 file.")
    parts, has_parents = [], None
    with reading(path, "a GTF or GFF3 file with nine tab-separated columns", "Give it whole, as it was downloaded."):
        first_lines(path, 1)  # Refuses a binary file, whose bytes the parser would print
        for rows in _batches(path):
            rows = rows.set_column(FIELDS.index("feature"), "feature", pc.utf8_trim_whitespace(rows["feature"]))
            has_parents = is_gff3(rows) if has_parents is None else has_parents
            parts.append((gff3_rows if has_parents else gtf_rows)(rows, features))
    table = pa.concat_tables(parts).to_pandas(strings_to_categorical=True) if parts else pd.DataFrame(columns=PLACE)
    if not (is_wanted := table["feature"].isin(features)).any():
        raise ValueError(f"{path} has no {' or '.join(features)} rows. Give a full GTF or GFF3 annotation.")
    _check_end(path, rows["attributes"][-2:].to_pylist(), table, is_gff3=bool(has_parents))
    if has_parents:
        table = with_shared_attributes(with_parents(table, features))
    else:
        table = with_shared_attributes(table)[is_wanted].reset_index(drop=True)
        table["locus"] = table["gene_id"]
    table = with_isoforms_grouped(table, path)
    if table["gene_id"].isna().all():
        raise ValueError(f"{path} names no gene: its rows have no `gene_id` or `Parent`. Give a full annotation.")
    if n_lost := table["gene_id"].isna().sum():
        logger.warning(f"{n_lost:,} rows of {path} name neither a gene nor a transcript, and belong to none.")
    biotypes = table["transcript_biotype"]
    if "mRNA" in biotypes.cat.categories:  # RefSeq's word
        table["transcript_biotype"] = biotypes.astype(object).mask(biotypes == "mRNA", "protein_coding")
    table = table.astype(dict.fromkeys([*ATTRIBUTES, "locus"], "category"))
    return table.assign(feature=table["feature"].cat.remove_unused_categories())


def _batches(path: Path) -> Iterator[pa.Table]:
    def skip_comments(row: csv.InvalidRow) -> str:
        # A GFF3 may end in FASTA lines, which have no tabs or inner spaces.
        text = row.text.strip()
        return "skip" if not text or text[0] in "#>" or text.isalpha() or text.startswith("track ") else "error"

    with csv.open_csv(
        path,
        read_options=csv.ReadOptions(column_names=FIELDS, block_size=1 << 22, use_threads=False),
        parse_options=csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=skip_comments),
        convert_options=csv.ConvertOptions(column_types=dict.fromkeys(FIELDS, pa.string())),
    ) as reader:
        for batch in read_ahead(reader):
            is_comment = pc.starts_with(batch["chrom"], "#")
            if is_comment.true_count < batch.num_rows:
                yield pa.table(batch.filter(pc.invert(is_comment)) if is_comment.true_count else batch)


def _check_end(path: Path, last_attributes: list[str], table: pd.DataFrame, *, is_gff3: bool) -> None:
    """Refuse a file that ends within a row, and warn of one that only may."""
    before, last = last_attributes[0].rstrip(), last_attributes[-1].rstrip()
    is_open = _lacks_last_line_break(path)
    is_unfinished = is_open and before.endswith(";") and not last.endswith((";", '"'))
    if not is_gff3 and (last.count('"') % 2 > before.count('"') % 2 or is_unfinished):
        raise ValueError(f"{path} is truncated: its last row ends in {last[-40:]!r}. Download or copy it again.")
    if is_open:
        logger.warning(f"{path} does not end in a line break. {_CUT}")
    elif _last_transcript_lacks_exons(table):
        logger.warning(f"The last transcript of {path} lacks some of its exons. {_CUT}")


def _lacks_last_line_break(path: Path) -> bool:
    with pa.input_stream(path) as stream:
        # A compressed file that is cut short has already failed to unpack.
        return stream.seekable() and stream.read_at(1, stream.size() - 1) not in b"\r\n#"


def _last_transcript_lacks_exons(table: pd.DataFrame) -> bool:
    transcripts, exons = table["feature"].isin(["transcript", "mRNA"]), table["feature"] == "exon"
    if not (transcripts.any() and exons.any()):
        return False
    last = table.iloc[transcripts.to_numpy().nonzero()[0][-1]]
    return not all((exons & (table[side] == last[side])).any() for side in ("start", "end"))
