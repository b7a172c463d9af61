"""Turn the columns of a table into numbers, however people write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# kallisto writes -nan for a cell without reads.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NULL", "null", "<NA>"]
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
# Each decimal mark, and the marks that may group thousands beside it.
_GROUPING = {".": "," + _GAPS, ",": "." + _GAPS}
_STYLES = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, groups in _GROUPING.items()
}
NUMBER = "|".join([*_STYLES.values(), "-?[iI]nf"])
# A number with a point or four digits shows that points are decimal ones, unless they could group its thousands.
_TELLING, _GROUPED_BY_POINTS = r"\.|\d{4}", r"^[+-]?[1-9]\d{0,2}(\.\d{3})+$"
_is_number = re.compile(NUMBER).fullmatch


def is_value(text: str) -> bool:
    """Tell whether a field is a number, or a missing one."""
    return text in MISSING or bool(_is_number(text))


def plain_type(sample: Iterable[str]) -> pa.DataType:
    """Return the widest type that values like these can be parsed as, with no doubt about what a point means."""
    is_telling, is_grouped = re.compile(_TELLING).search, re.compile(_GROUPED_BY_POINTS).match
    return pa.float64() if any(not is_grouped(text) for text in filter(is_telling, sample)) else pa.int64()


def as_floats(table: pd.DataFrame, source: object, marks: Sequence[str] = ".,") -> np.ndarray:
    """Return columns as numbers, NaN where missing. Rows are named in errors by their index.

    `marks` are the decimal marks that the rest of the file allows.
    """
    is_parsed = (table.dtypes == np.float64).to_numpy()
    if is_parsed.all():
        return table.to_numpy(dtype=np.float64)
    columns = {at: pa.array(table.iloc[:, at], pa.string()) for at in np.flatnonzero(~is_parsed)}
    texts = pa.chunked_array([chunk for column in columns.values() for chunk in getattr(column, "chunks", [column])])
    is_plain = "." in marks and not pc.any(pc.match_substring_regex(texts, rf"[,{_GAPS}]|\.\d+\.")).as_py()
    mark = marks[0] if len(marks) == 1 else _decimal_mark(texts, is_plain, source)
    values, missing = np.empty(table.shape, order="F"), pa.array(MISSING)
    values[:, is_parsed] = table.loc[:, is_parsed]
    for at, column in columns.items():
        text = pc.if_else(pc.is_in(column, missing), None, column)
        try:
            values[:, at] = (text if is_plain else _plainly(text, mark)).cast(pa.float64()).to_numpy(False)
        except pa.ArrowInvalid as error:
            row = next((row for row, field in enumerate(column.to_pylist()) if not is_value(field)), 0)
            raise ValueError(
                f"{source} has {table.iloc[row, at]!r} in row {str(table.index[row])!r}, "
                f"column {table.columns[at]!r}, where a plain number belongs. Correct it, or remove that row or column."
            ) from error
    return values


def fitting_marks(texts: pa.Array) -> list[str]:
    """Return the decimal marks with which all of the numbers among some text can be read."""
    fits = {mark: pc.match_substring_regex(texts, f"^(?:{style})$") for mark, style in _STYLES.items()}
    is_number = pc.or_(*fits.values())
    return [mark for mark, fit in fits.items() if fit.equals(is_number)]


def _plainly(text: pa.Array, mark: str) -> pa.Array:
    """Drop the marks that group thousands, and make the decimal mark a point."""
    for group in _GROUPING[mark]:
        if pc.any(pc.match_substring(text, group)).as_py():
            fits = pc.or_(pc.match_substring_regex(text, f"^(?:{NUMBER})$"), pc.invert(pc.match_substring(text, group)))
            if not pc.all(fits).as_py():
                raise pa.ArrowInvalid("not a number")
            text = pc.replace_substring(text, group, "")
    return pc.replace_substring(text, mark, ".")


def _decimal_mark(texts: pa.Array, is_plain: bool, source: object) -> str:
    """Find the decimal mark, and refuse commas and points that may as well group thousands."""

    def first(pattern: str, unless: str = "^$") -> str | None:
        for chunk in texts.chunks:
            fits = pc.and_not(pc.match_substring_regex(chunk, pattern), pc.match_substring_regex(chunk, unless))
            if len(found := chunk.filter(fits)):
                return str(found[0])
        return None

    if not is_plain and len(marks := fitting_marks(texts)) == 1:
        return marks[0]
    example = None if is_plain else first(r"^[^A-Za-z]*,\d")
    if not example:
        example = None if first(_TELLING, unless=_GROUPED_BY_POINTS) else first(_GROUPED_BY_POINTS)
        # No program pads 1.200 with zeros and leaves 3 bare, and among decimals the largest is seldom a bare 987.
        is_padded = example and first(r"\.\d\d0$") and first(r"^[1-9]\d*$")
        if not (is_padded or (example and first(r"^[1-9]\d\d$") and not first(r"^\d{3}\."))):
            return "."
    raise ValueError(
        f"{source} has {example!r}, whose mark may stand for decimals or thousands. "
        "Save the numbers with one kind of decimal mark, and without thousands separators."
    )
