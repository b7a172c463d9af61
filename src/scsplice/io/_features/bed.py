"""Read intervals from a BED file."""

import csv

import numpy as np
import pandas as pd

from scsplice.io._features.text import opened_text
from scsplice.io._paths import File

_COLUMNS = ["chrom", "start", "end", "name", "score", "strand"]
_NOT_DATA = ("#", "track ", "track\t", "browser ")
_REMEDY = "Give a BED file: contig, 0-based start and end, separated by tabs."


def read_bed(path: File) -> pd.DataFrame:
    """Return `chrom`, `start` and `end` (1-based, closed), and `name` and `strand` if the file has them."""
    with opened_text(path, "a BED file", _REMEDY) as text:
        n_skipped, first = next(((at, line) for at, line in enumerate(text) if not _is_header(line)), (0, ""))
    if not first:
        raise ValueError(f"{path} has no intervals. {_REMEDY}")
    has_tabs = "\t" in first.strip()
    columns = _COLUMNS[: len(first.split("\t" if has_tabs else None))]
    if len(columns) < 3:
        raise ValueError(f"Line {n_skipped + 1} of {path} has fewer than three columns: {first[:60]!r}. {_REMEDY}")
    with opened_text(path, "a BED file", _REMEDY) as text:
        table = pd.read_csv(
            text,
            sep="\t" if has_tabs else r"\s+",
            names=columns,
            usecols=[name for name in columns if name != "score"],
            index_col=False,
            skiprows=n_skipped,
            dtype=dict.fromkeys(["chrom", "name", "strand"], "category"),
            keep_default_na=False,
            na_values=[""],
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        ).dropna(how="all")
    for name in table.select_dtypes("category"):
        table[name] = table[name].map(lambda text: str(text).strip(' "'), na_action="ignore").astype("category")
    is_note = [name for name in table["chrom"].cat.categories if f"{name} ".startswith(_NOT_DATA)]
    table = table[~table["chrom"].isin(is_note)]
    start, end = (_numbers(table[name]) for name in ("start", "end"))
    valid = table["chrom"].notna() & (start >= 0) & (end >= start) & (end < 2**32) & (start % 1 == 0) & (end % 1 == 0)
    if not valid.all():
        row = " ".join(map(str, table[~valid].iloc[0, :3]))
        raise ValueError(f"{path} has a row that is no interval: {row[:60]!r}. {_REMEDY}")
    # An interval of no length marks an insertion, and covers no base.
    return table.assign(start=start.astype(np.int64) + 1, end=end.astype(np.int64))[end > start]


def _numbers(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "if" else pd.to_numeric(column.astype(str).str.strip(' "'), errors="coerce")


def _is_header(line: str) -> bool:
    fields = line.lower().split()
    return not fields or line.lstrip().startswith(_NOT_DATA) or "start" in "".join(fields[1:2])
