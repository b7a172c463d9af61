"""Look up many names among many others."""

from typing import Any

import pandas as pd


def is_in(names: pd.Series | pd.Index, others: Any) -> Any:
    """Return `names.isin(others)`. For its `str` type, pandas takes `others` one by one, fifty times as slowly."""
    return (names.astype(object) if isinstance(names.dtype, pd.StringDtype) else names).isin(others)
