"""Turn the columns of a table into numbers, however people write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
NUMBER = r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|-?[iI]nf"
# A number with a point or four digits shows that points are decimal ones, unless they could group its thousands.
_TELLING, _GROUPED_BY_POINTS = r"\.|\d{4}", r"^[1-9]\d{0,2}(\.\d{3})+$"


def plain_type(sample: Iterable[str]) -> pa.DataType:
    """Return the widest type that values like these can be parsed as, with no doubt about what a point means."""
    is_telling, is_grouped = re.compile(_TELLING).search, re.compile(_GROUPED_BY_POINTS).match
    return pa.float64() if any(not is_grouped(text) for text in filter(is_telling, sample)) else pa.int64()


def as_floats(table: pd.DataFrame, source: object) -> np.ndarray:
    """Return columns as numbers, NaN where missing. Rows are named in errors by their index."""
    is_parsed = (table.dtypes == np.float64).to_numpy()
    if is_parsed.all():
        return table.to_numpy(dtype=np.float64)
    columns = {at: pa.array(table.iloc[:, at]) for at in np.flatnonzero(~is_parsed)}
    has_commas = any(pc.any(pc.match_substring(column, ",")).as_py() for column in columns.values())
    _check_marks(list(columns.values()), has_commas, source)
    values, missing = np.empty(table.shape, order="F"), pa.array(MISSING)
    values[:, is_parsed] = table.loc[:, is_parsed]
    for at, column in columns.items():
        # `pc.if_else` garbles a slice of text in older pyarrow.
        text = column.take(pa.array(np.arange(len(column)), mask=np.asarray(pc.is_in(column, missing))))
        text = pc.replace_substring(text, ",", ".") if has_commas else text
        try:
            values[:, at] = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid as error:
            given = pd.Series(text.to_pylist(), dtype=object)
            row = int((pd.to_numeric(given, errors="coerce").isna() & given.notna()).argmax())
            raise ValueError(
                f"{source} has {table.iloc[row, at]!r} in row {table.index[row]!r}, column {table.columns[at]!r}, "
                "where a plain number belongs. Correct it, or remove that row or column."
            ) from error
    return values


def _check_marks(columns: list[pa.Array], has_commas: bool, source: object) -> None:
    """Refuse commas and points that may group thousands."""

    def first(pattern: str, unless: str = "^$") -> str | None:
        for column in columns:
            fits = pc.and_not(pc.match_substring_regex(column, pattern), pc.match_substring_regex(column, unless))
            if len(found := column.filter(fits)):
                return str(found[0])
        return None

    number, grouped = r"^[+-]?[\d.]*,[\d,.]+([eE][+-]?\d+)?$", r"^[+-]?[1-9]\d{0,2}(,\d{3})+$"
    if has_commas:
        example = first(number)
        is_unclear = example and (first(r"^[+-]?[\d,]*\.[\d,]+$") or not first(number, unless=grouped))
    else:  # No program pads 1.200 with zeros and leaves 3 bare.
        example = None if first(_TELLING, unless=_GROUPED_BY_POINTS) else first(r"\.\d\d0$")
        is_unclear = example and first(r"^[1-9]\d*$")
    if is_unclear:
        raise ValueError(
            f"{source} has {example!r}, whose mark may stand for decimals or thousands. "
            "Save the numbers with one kind of decimal mark, and without thousands separators."
        )
