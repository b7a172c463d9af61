"""Users' tables of values by name: genes, clans of domains, and disorder of proteins."""

import re

import numpy as np
import pandas as pd

from scsplice._core.checks import check_unique
from scsplice._core.messages import some, unknown
from scsplice.io._paths import File
from scsplice.io._tables.columns import typed_columns
from scsplice.io._tables.headers import TRANSCRIPT_HEADER
from scsplice.io._tables.numbers import MISSING, NUMBER
from scsplice.io._tables.read import header_is_a_row, read_table

_GENE_HEADERS = (r"(?i)(ensembl[ _.])?gene[ _.]?(stable )?ids?", r"(?i)(gene[ _.]?)?symbols?|genes?([ _.]?names?)?")


def read_gene_table(table: File | pd.DataFrame, gene_column: str | None) -> tuple[pd.DataFrame, str]:
    """Return a table indexed by gene, and its name for messages."""
    rows, source = _rows(table, "gene table")
    if gene_column is not None and gene_column not in rows:
        raise unknown(f"column in {source} named", gene_column, rows)
    usual = [name for pattern in _GENE_HEADERS for name in rows if re.fullmatch(pattern, name)]
    rows = _indexed(rows, gene_column or [*usual, *rows][0])
    rows = rows.drop(columns=["", *usual], errors="ignore")
    return rows if isinstance(table, pd.DataFrame) else typed_columns(rows, source, of_cells=False), source


def _rows(table: File | pd.DataFrame, what: str, *, header: bool = True) -> tuple[pd.DataFrame, str]:
    if not isinstance(table, pd.DataFrame):
        rows, source = read_table(table, header=header), str(table)
        if header and (any(re.fullmatch(NUMBER, name) for name in rows) or header_is_a_row(rows, 0)):
            raise ValueError(f"{source} has {some(rows)} where the names of columns belong. Add a header row.")
    else:
        has_names = table.index.dtype.kind not in "iu" and table.index.name not in table
        rows, source = table.reset_index(drop=not has_names, names=table.index.name or ""), f"the {what}"
        rows = rows.rename(columns=str)
    check_unique(rows.columns, "column", source)
    if rows.empty:
        raise ValueError(f"There are no rows in {source}. Give a header, and a row for each name.")
    return rows, source


def _indexed(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    names = rows[key].astype("string").str.strip().fillna("").to_numpy(dtype=object)
    return rows.drop(columns=key).set_axis(pd.Index(names, dtype=object))[names != ""]


def read_clans(table: File | pd.DataFrame) -> dict[str, str | None]:
    """Return the clan, or None, of each domain's name or accession without its version."""
    # Pfam's own table has no header, and a header that is read as a row matches no domain.
    rows, source = _rows(table, "clan table", header=False)
    rows = _indexed(rows, rows.columns[0])
    if rows.columns.empty:
        raise ValueError(f"There is only one column in {source}. Give each domain's clan in the second.")
    domains = rows.index.str.replace(r"^(PF\d+)\.\d+$", r"\1", regex=True)
    clans = (None if pd.isna(clan) or clan in (*MISSING, r"\N", "No_clan") else str(clan) for clan in rows.iloc[:, 0])
    return dict(zip(domains, clans, strict=True))


def read_disorder(table: File | pd.DataFrame) -> pd.Series:
    """Return each transcript's mean score."""
    rows, source = _rows(table, "disorder table")
    rows = _indexed(rows, next((name for name in rows if re.fullmatch(TRANSCRIPT_HEADER, name)), rows.columns[0]))
    named = [name for name in rows if name.lower() in ("disorder", "score")] or list(rows)
    if len(named) != 1:
        raise ValueError(f"Name one column of {source} 'disorder'. Beside the transcripts, it has {some(rows)}.")
    typed = rows if isinstance(table, pd.DataFrame) else typed_columns(rows[named], source, of_cells=False)
    given = typed[named[0]].dropna()
    scores = pd.to_numeric(given, errors="coerce").astype(np.float64)
    if not (valid := scores.between(0, 1)).all():
        raise ValueError(f"Disorder scores lie between 0 and 1, but {source} has {some(given[~valid], 3)}.")
    return scores.groupby(level=0).mean()
