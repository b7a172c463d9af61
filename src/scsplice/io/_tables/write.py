"""Write tables that are safe to open in a spreadsheet, or as a track for a genome browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core.files import draft_of
from scsplice._core.messages import logger
from scsplice.io._paths import File
from scsplice.io._tables.bed import bed_rows

# A lone sign is a strand, and a signed number is no formula.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*([eE][+-]?\d+)?)?\Z)(\s*[=+@-]|[\t\r])")
_EXCEL_ROWS = 2**20


def write_table(frame: pd.DataFrame, path: File) -> None:
    """Write a table as text, with an apostrophe before any text that a spreadsheet would run as a formula.

    Parameters
    ----------
    frame
        The table. Its index is written unless it is unnamed row numbers.
    path
        A ``.csv`` file gets commas, any other tabs; ``.gz`` compresses. An existing file is replaced once the new one
        is complete.

        A ``.bed`` file gets the events of a table from :func:`scsplice.get.results` or :func:`scsplice.get.markers`,
        for IGV: each one's exon, intron or transcript under its label. It is red where inclusion rises, blue where it
        falls, and grey where the table has no direction.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.io.write_table(pd.DataFrame({"group": ["=1+1"], "strand": ["-"], "x": [-0.5]}), f"{folder}/a.csv")
    ...     print(pathlib.Path(folder, "a.csv").read_text())
    group,strand,x
    '=1+1,-,-0.5
    """
    path = Path(path).expanduser().resolve()
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise ValueError(f"{path} would hold text, not a workbook. Name it .csv or .tsv, which Excel opens too.")
    if path.name.lower().removesuffix(".gz").endswith(".bed"):
        with draft_of(path) as draft:
            bed_rows(frame).to_csv(draft, sep="\t", header=False, index=False)
        return
    if len(frame) >= _EXCEL_ROWS:
        logger.warning(f"{path.name} has {len(frame):,} rows, of which Excel would open only {_EXCEL_ROWS - 1:,}.")
    is_numbered = pd.api.types.is_integer_dtype(frame.index)
    safe = frame.rename(index=None if is_numbered else _as_text, columns=_as_text)
    safe = safe.rename_axis(
        index=list(map(_as_text, safe.index.names)), columns=list(map(_as_text, safe.columns.names))
    )
    texts = [*([] if is_numbered else safe.index), *safe.columns]
    for at, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_bool_dtype(dtype) or not pd.api.types.is_numeric_dtype(dtype):
            codes, values = pd.factorize(frame.iloc[:, at])
            texts += (distinct := [_as_text(value) for value in values.tolist()])
            safe.isetitem(at, pd.Series([*distinct, None], dtype=object).to_numpy()[codes])
    has_names = any(frame.index.names) or not is_numbered
    # Excel reads UTF-8 only after a byte order mark, which other programs are spared where they can be.
    encoding = "utf-8" if all(str(text).isascii() for text in texts) else "utf-8-sig"
    with draft_of(path) as draft:
        safe.to_csv(draft, sep="," if ".csv" in path.name.lower() else "\t", index=has_names, encoding=encoding)


def _as_text(value: object) -> object:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"  # R takes "True" for text.
    if not isinstance(value, str):
        return value
    # A bare carriage return would not be quoted, and would start a new row.
    return ("'" + value if _FORMULA.match(value) else value).replace("\r", "\n")
