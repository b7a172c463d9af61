"""Tell the labels in a table of descriptions from its measurements."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from scsplice._core.messages import logger, some
from scsplice.io._tables.numbers import MISSING, NUMBER, as_floats, fitting_marks
from scsplice.io._tables.read import begin_with, names_in

_LABELS = (
    r"(?i)(.*[ _.])?((sub)?clusters?|leiden|louvain|group|batch|donor|plate|replicate|snn_res|sample|patient|subject"
    r"|individual|mouse|animal|embryo|well|lane|run|library|channel|clone|condition|genotype|label|ident|id"
    r"|(cell|sub)?type|class|lineage)"
    r"([ _.]?(id|name|no|number|(res)?[\d._]+))?"
)
_AMOUNTS = r"(?i)(.*[ _.])?(n|num|per|in|of|to|pct|percent)[ _.].*"  # As in reads_per_sample
# Leading zeros, more digits than a float holds, and a plate's well such as 1E5
_CODE = r"0\d.*|\d{16,}|\d{1,2}E\d{1,2}"


def typed_columns(table: pd.DataFrame, source: object, *, of_cells: bool = True) -> pd.DataFrame:
    """Turn columns of text into numbers or booleans where they hold such. Missing values become NaN.

    In a table `of_cells`, a header such as `sample` marks labels, and numbers with a slip among them stay text, with
    a warning. In any other the slip is an error.
    """
    factors = {name: pd.factorize(column) for name, column in table.items()}
    distinct = {}
    for name, (codes, values) in factors.items():
        text = pd.Series(names_in(values), table.index[np.unique(codes, return_index=True)[1]], name=name)
        # Labels that look alike on the screen must not become two groups.
        if not "".join(text.tolist()).isascii():
            text = text.str.normalize("NFC").str.replace("\xa0", " ").str.replace("\N{MINUS SIGN}", "-")
        distinct[name] = text
    measured = [text for text in distinct.values() if not (of_cells and _is_label(text)) and _numbers(text).all()]
    shared = fitting_marks(pa.array([value for text in measured for value in text.tolist()], pa.string()))
    columns = {}
    for name, (codes, _) in factors.items():
        values = _typed(distinct[name], np.bincount(codes), source, shared if len(shared) == 1 else ".,", of_cells)
        columns[name] = values.to_numpy()[codes]
    return pd.DataFrame(columns, index=table.index)


def _is_label(text: pd.Series) -> bool:
    """Go by the header, unless the values are too fine for labels, as those of `score_cluster_1` would be."""
    if not re.fullmatch(_LABELS, str(text.name)) or re.fullmatch(_AMOUNTS, str(text.name)):
        return False
    return not (_numbers(text).all() and text.str.fullmatch(r"(?:-?\d+[.,]\d{4,}.*|(-\d+|0)[.,]\d{2,})").any())


def _numbers(text: pd.Series) -> np.ndarray:
    """Flag the numbers among the values that are not missing."""
    return begin_with(names_in(text[~text.isin(MISSING)]), f"({NUMBER})$")


def _typed(text: pd.Series, n_uses: np.ndarray, source: object, marks: list[str] | str, of_cells: bool) -> pd.Series:
    """Interpret a column's distinct values, each indexed by the first row that has it."""
    is_given, column = ~text.isin(MISSING), f"The column {text.name!r} of {source}"
    given, labels = text[is_given], text.where(is_given)
    spellings = given.drop_duplicates()
    if len(twins := spellings[spellings.str.lower().str.rstrip(".").duplicated(keep=False)]):
        logger.warning(f"{column} has {some(twins)}, which count as different values.")
    if of_cells and _is_label(text):
        whole = given.str.fullmatch(r"\d+[.,]0").all()  # pandas writes 1.0 where a label is missing.
        return text.str[:-2].where(is_given) if whole else labels
    if is_given.all() and given.str.lower().isin(["true", "false"]).all():
        return text.str.lower() == "true"
    if not (is_number := _numbers(text)).all():
        if np.average(is_number, weights=n_uses[is_given]) <= 0.5:
            return labels
        if of_cells:
            logger.warning(f"{column} stays text, since it has {some(given[~is_number], 3)}.")
            return labels
    if begin_with(names_in(given), f"({_CODE})$").any():
        return labels
    values = pd.Series(as_floats(text.to_frame(), source, marks)[:, 0], text.index)
    # 1 and 1.0 are one number, but 1.1 and 1.10 are two labels.
    is_twin = (values[is_given].duplicated(keep=False) & (values[is_given] % 1 != 0)).to_numpy()
    if given[is_twin].nunique() > values[is_given][is_twin].nunique() and (values.dropna() >= 1).all():
        logger.warning(f"{column} stays text, since {some(given[is_twin], 4)} would be equal as numbers.")
        return labels
    # 12,000 is a whole number, but 12.0 is not.
    if not is_given.all() or (values % 1 != 0).any() or begin_with(names_in(given), r".*[a-zA-Z]|0[.,]").any():
        return values
    digits = pd.to_numeric(given.str.replace(r"[\W_]", "", regex=True), errors="coerce")
    return values.astype(np.int64) if (digits == values.abs()).all() else values
