"""Each group's mean Psi with its interval, for pictures. Cells are the units."""

from typing import NamedTuple

import numpy as np

from scsplice._core import resolve
from scsplice._core.block import Block
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data, Groups
from scsplice._math.molecules import intervals, weights
from scsplice._math.summaries import summarise
from scsplice._model.technical import technical_model


class Means(NamedTuple):
    """Events x groups arrays. Psi and the ends of its 95% interval are NaN where no cell observes the event."""

    psi: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_cells: np.ndarray


def group_means(data: Data, positions: np.ndarray, groups: Groups, mask: str | None) -> Means:
    """Weigh cells by their molecules or, where the data hold Psi alone, equally."""
    codes, n_groups = groups.codes, len(groups.names)
    observations = Observations(resolve.splicing(data), mask=mask, cells=codes >= 0, events=positions)
    model = technical_model(data, store_fit=False) if observations.has_counts else None

    def kernel(block: Block) -> Means:
        with np.errstate(invalid="ignore", divide="ignore"):  # In groups without the event
            if model is None:
                summary = summarise(block, codes, n_groups)
                psi, n_cells = summary.mean(summary.psi_sum), summary.n_cells
                low, high = intervals.wilson(psi, n_cells)
            else:
                means = weights.levels(block, weights.weigh(block, model.kappa(), codes, n_groups), codes, n_groups)
                psi, n_cells, (low, high) = means.psi, means.n_cells, intervals.of_mean(means, model.isoform_bias)
        return Means(psi, low, high, n_cells)

    return observations.map(kernel, "Mean Psi")
