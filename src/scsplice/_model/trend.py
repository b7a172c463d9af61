"""Set up the regression on a numeric column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scsplice._core import resolve
from scsplice._core.resolve import Data
from scsplice._math.molecules import trend as spline
from scsplice._math.molecules.regression import Design, Tested
from scsplice._math.molecules.replicates import Scatter
from scsplice._math.molecules.strata import Strata
from scsplice._model.design import Question, as_list, confounded, numbered, read_covariates
from scsplice._model.study import Layout, Study

_SAME_COLUMN = 0.9999  # The axis is not quite the column, so the regression would not notice its copy.


class Fitted(NamedTuple):
    """Some events' fits, with their observed cells as events x bins."""

    tested: Tested
    scatter: Scatter
    n_cells: np.ndarray


class TrendModel:
    """A study along a column, whose design has passed its checks."""

    def __init__(
        self, data: Data, key: str, covariates: str | Sequence[str] | None, replicate: str | None, mask: str | None
    ) -> None:
        values, adjusted = resolve.numbers(data, key), read_covariates(data, covariates)
        cells = np.isfinite(values) & adjusted.known()
        if len(np.unique(values[cells])) < 2:
            lacking = f" that have a value in {as_list(covariates)}" if adjusted.names else ""
            raise ValueError(
                f"{key!r} does not vary between cells{lacking}, so there is no trend to test. Choose another column."
            )
        for name, numbers in zip(adjusted.numeric, adjusted.numbers[cells].T, strict=True):
            if np.ptp(numbers) and abs(np.corrcoef(numbers, values[cells])[0, 1]) > _SAME_COLUMN:
                raise confounded([key], [name])
        self.axis, bins = spline.axis(values[cells]), np.full(len(cells), -1)
        bins[cells] = self.axis.bin
        question = Question([key], bins, self.axis.segment(), self.axis.place[:, None], np.zeros(len(bins), np.int32))
        self.study = study = Study(data, question, covariates=covariates, replicate=replicate, mask=mask)
        every = np.arange(len(study.part))
        if problem := study.clash(every, every, self._design(), 1):
            raise problem
        if study.samples.are_units and not study.ranks(study.blocked(every, every, self._design(), study.level))[1]:
            raise study.no_scatter_left()

    def _design(self) -> Design:
        study, n_knots = self.study, spline.N_KNOTS
        if study.samples.are_units:  # Half of the units are left to measure their scatter.
            n_units = numbered(study.sample, study.level).max() + 1 - len(study.covariates.names)
            n_knots = int(np.clip(n_units // 2, 2, n_knots))
        return spline.design(self.axis, study.part, study.null(np.arange(len(study.part))), n_knots)

    def layout(self) -> Layout:
        """Return the regression, once the study has its weights."""
        every = np.arange(len(self.study.part))
        layout = self.study.layout(every, every, self._design(), self.study.level)
        return layout._replace(side=2 * self.study.level // spline.N_SEGMENTS)  # A line compares the two halves.

    def fit(self, strata: Strata, df: np.ndarray, layout: Layout, scatter: Scatter | None = None) -> Fitted:
        """Fit the line and the spline."""
        n_cells = strata.cells_in(self.study.part, len(self.axis.place))
        return Fitted(*self.study.test(strata, layout, df[:, 0], scatter), n_cells)
