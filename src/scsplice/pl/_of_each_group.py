"""Choose events so that every group has some that show it."""

from itertools import zip_longest

import numpy as np
from anndata import AnnData

from scsplice._core.driver import Observations
from scsplice._core.resolve import Groups
from scsplice._math.margins import margins
from scsplice._math.summaries import summarise

_MOST_HITS = 2_000
_FEWEST_CELLS = 5


def most_distinct(adata: AnnData, hits: np.ndarray, groups: Groups, mask: str | None) -> list[list[int]]:
    """For each group, order the best hits by how far its mean lies beyond the other groups'."""
    hits = hits[:_MOST_HITS]
    observations = Observations(adata, mask=mask, events=hits)
    summary = observations.map(lambda block: summarise(block, groups.codes, len(groups.names)), "Mean Psi")
    means = np.where(summary.n_cells >= _FEWEST_CELLS, summary.mean(summary.psi_sum), np.nan)
    margin = np.fmax(margins(means, np.array(1)), margins(means, np.array(-1)))
    return [hits[np.argsort(-own, kind="stable")[: np.isfinite(own).sum()]].tolist() for own in margin.T]


def in_turns(queues: list[list[int]], n_events: int) -> np.ndarray:
    """Let the groups take turns at naming an event, and return those events group by group."""
    owners: dict[int, int] = {}
    for turn in zip_longest(*queues):
        for group, event in enumerate(turn):
            if event is not None and len(owners) < n_events:
                owners.setdefault(event, group)
    return np.array(sorted(owners, key=owners.__getitem__), np.int64)
