"""Write tables that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from scsplice._core.files import draft_of
from scsplice.io._paths import File

# A lone sign is a strand, and a signed number is no formula.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*([eE][+-]?\d+)?)?\Z)(\s*[=+@-]|[\t\r])")


def write_table(frame: pd.DataFrame, path: File) -> None:
    """Write a table as text, with an apostrophe before any text that a spreadsheet would run as a formula.

    Parameters
    ----------
    frame
        The table. Its index is written unless it is unnamed row numbers.
    path
        A ``.csv`` file gets commas, any other tabs; ``.gz`` compresses. An existing file is replaced once the new one
        is complete.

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
    safe = frame.rename(index=_as_text, columns=_as_text)
    safe = safe.rename_axis(
        index=list(map(_as_text, safe.index.names)), columns=list(map(_as_text, safe.columns.names))
    )
    for at, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(at, pd.Series([_as_text(value) for value in frame.iloc[:, at]], dtype=object).to_numpy())
    has_names = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    with draft_of(path) as draft:
        safe.to_csv(draft, sep="," if ".csv" in path.name.lower() else "\t", index=has_names)


def _as_text(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A bare carriage return would not be quoted, and would start a new row.
    return ("'" + value if _FORMULA.match(value) else value).replace("\r", "\n")
