"""How events move between the waypoints of two groups."""

import numpy as np
import pandas as pd

from scsplice._core import store
from scsplice._core.docs import shared_params
from scsplice._core.resolve import Data
from scsplice.get._results import results

TOWARDS = {"NE": "bimodal", "SE": "excluded", "NW": "included", "SW": "middle"}
DIRECTIONS = tuple(TOWARDS)


@shared_params
def voyages(data: Data, a: str, b: str, *, key: str = "waypoints") -> pd.DataFrame:
    """Return each event's move from its waypoint in group `a` to that in `b`, longest first (Song et al. 2017).

    Parameters
    ----------
    {data}
    a, b
        The groups where the voyage starts and ends.
    {key}

    Returns
    -------
    A row per event with a waypoint in both groups: the start `x` and `y`, `dx`, `dy`, `magnitude` and
    `direction`. NE is towards bimodal, SE towards excluded, NW towards included and SW towards middle.
    An event that does not move has no direction.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.waypoints(mdata, "group")
    >>> large = sp.get.voyages(mdata, "0", "1").query("magnitude >= 0.2")
    """
    store.find(data, key, tool="waypoints")
    start = results(data, key, group=a).set_index("event")
    end = results(data, key, group=b).set_index("event").loc[start.index]
    dx, dy = end["x"] - start["x"], end["y"] - start["y"]
    codes = np.select([(dx == 0) & (dy == 0), (dx > 0) & (dy > 0), dx > 0, dy > 0], [-1, 0, 1, 2], 3)
    moves = start[["x", "y"]].assign(
        dx=dx, dy=dy, magnitude=np.hypot(dx, dy), direction=pd.Categorical.from_codes(codes, DIRECTIONS)
    )
    table = moves.join(start.drop(columns=["group", "x", "y", "n_cells"])).dropna(subset="magnitude")
    return table.sort_values("magnitude", ascending=False, kind="stable").reset_index()


def large(moves: pd.DataFrame, min_magnitude: float) -> pd.DataFrame:
    """Keep the voyages of at least this length."""
    return moves[moves["magnitude"].round(12) >= min_magnitude]  # 0.3 - 0.1 falls just short of 0.2.
