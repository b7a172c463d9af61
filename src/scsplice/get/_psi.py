"""Psi as a table."""

from collections.abc import Iterable

import pandas as pd

from scsplice._core import resolve
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data


@shared_params
def psi(data: Data, events: str | Iterable[str] | None = None, *, mask: str | None = None) -> pd.DataFrame:
    """Return Psi as cells x events, NaN where a cell has no read.

    Parameters
    ----------
    {data}
    {events}
    {mask}

    Examples
    --------
    >>> sp.get.psi(sp.io.from_counts([[4], [0]], [[2], [0]]))
            event_0
    cell_0      0.5
    cell_1      NaN
    """
    adata = resolve.splicing(data)
    positions = resolve.events(adata, events)
    values = Observations(adata, mask=mask, events=None if events is None else positions).dense_psi()
    return pd.DataFrame(values, index=adata.obs_names, columns=adata.var_names[positions], copy=False)
