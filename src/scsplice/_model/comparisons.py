"""Set up and run the comparisons between groups of cells."""

from typing import NamedTuple

import numpy as np

from scsplice._core.messages import some
from scsplice._core.resolve import Groups
from scsplice._math.molecules import groups as tests
from scsplice._math.molecules import regression, replicates
from scsplice._math.molecules.regression import Design, Term
from scsplice._math.molecules.strata import Strata
from scsplice._model.design import Question, numbered, partition
from scsplice._model.study import Analysis, Study

_CHECKED_BELOW = 0.1  # A larger p-value is no hit at any usual level, whatever a second test says.
_ONE_WAY_SHARE, _ONE_WAY_Z = 0.6, 4.0


class Compared(NamedTuple):
    """A row per event: the fields of `groups.Outcome`, and each side's observed cells."""

    delta_psi: np.ndarray
    delta_low: np.ndarray
    delta_high: np.ndarray
    statistic: np.ndarray
    pval: np.ndarray
    pair: np.ndarray
    psi: np.ndarray
    psi_low: np.ndarray
    psi_high: np.ndarray
    n_cells: np.ndarray

    def seen_from(self, side: int) -> Compared:
        """Turn side 0 minus side 1 into this side minus the other."""
        if side == 0:
            return self
        flipped = {name: getattr(self, name)[:, ::-1] for name in ("psi", "psi_low", "psi_high", "n_cells", "pair")}
        return self._replace(
            delta_psi=-self.delta_psi, delta_low=-self.delta_high, delta_high=-self.delta_low, **flipped
        )

    def as_range(self) -> Compared:
        """Turn side 0 minus side 1 into the higher minus the lower."""
        flipped, is_lower = self.seen_from(1)._replace(n_cells=self.n_cells), self.delta_psi < 0
        higher = Compared._make(np.where(is_lower, other.T, own.T).T for own, other in zip(self, flipped, strict=True))
        return higher._replace(delta_low=np.maximum(higher.delta_low, 0))


class Interaction(NamedTuple):
    """A value per event."""

    pval: np.ndarray


def question(columns: list[str], groups: Groups, within: list[str], families: Groups) -> Question:
    """Ask whether the groups of some columns differ, within each family of cells."""
    n_groups = len(groups.names)
    return Question(columns, groups.codes, np.arange(n_groups), np.eye(n_groups), families.codes, within)


def check(study: Study) -> None:
    """Refuse a design in which no family's groups can be compared."""
    problems: list[ValueError] = []
    for family in np.unique(study.family):
        row, example, side = _rows(study, np.arange(len(study.question.level)), family)
        if (wanted := len(np.unique(side)) - 1) == 0:
            continue
        design = tests.design(side, study.null(example), side.max() + 1)
        problem = study.clash(row, example, design, wanted)
        if (
            problem is None
            and study.samples.are_units
            and not study.ranks(study.blocked(row, example, design, side))[1]
        ):
            problem = study.no_scatter_left()
        if problem is None:
            return
        problems.append(problem)
    if problems:
        raise problems[0]
    columns = [*study.question.columns, *study.covariates.names]
    if study.question.within:
        raise ValueError(
            f"No level of {some(study.question.within)} has two groups of {some(study.question.columns)}, so there is "
            "nothing to compare within it. Leave out `within`, or give a column that crosses the groups."
        )
    raise ValueError(
        f"The cells with a value in {some(columns)} form fewer than two groups, so there is nothing to compare. "
        "Choose another column, or fill in the missing values."
    )


def comparison(study: Study, sides: np.ndarray, family: int, min_cells: int | np.ndarray, *, signed: bool) -> Analysis:
    """Compare the sides of one family's cells. `sides` has each group's, or -1."""
    (row, example, side), n_sides = _rows(study, sides, family), sides.max() + 1
    if not len(example):
        return lambda strata, df: _nothing(len(df))
    layout = study.layout(row, example, tests.design(side, study.null(example), n_sides), side)

    def analysis(strata: Strata, df: np.ndarray) -> Compared:
        rows = strata.merged(row)
        n_cells = rows.cells_in(side, n_sides)
        enters = n_cells >= np.maximum(min_cells, 1)
        tested, _ = study.test(tests.entering(rows, side, enters), layout, df[:, family])
        return Compared(*tests.outcome(tested, enters, signed=signed), n_cells)

    return analysis


def interaction(study: Study, sides: np.ndarray, min_cells: int) -> Analysis:
    """Test whether the differences between the sides are the same in all families (equation 26)."""
    row, example, side = _rows(study, sides, None)
    if not len(example):
        return lambda strata, df: Interaction(np.full(len(df), np.nan))
    family = numbered(study.family[example])
    both = numbered(family, side)
    design = Design((*study.null(example, family), Term(side)), ((Term(both),),), np.empty((0, 0)))
    layout = study.layout(row, example, design, side, family)

    def analysis(strata: Strata, df: np.ndarray) -> Interaction:
        rows = strata.merged(row)
        rows = tests.entering(rows, both, rows.cells_in(both, both.max() + 1) >= max(min_cells, 1))
        tested, scatter = study.test(rows, layout, df.sum(axis=1))
        # Equal shifts of Psi are unequal on the logit scale, and the reverse. Neither is worth calling.
        pval = tested.test()[1]
        suspects = rows.select((pval < _CHECKED_BELOW)[rows.event()])
        linear = regression.fit_linear(*replicates.scattered(suspects, layout.design, layout.unit, scatter))
        pval = np.where(pval < _CHECKED_BELOW, np.maximum(pval, tested._replace(fit=linear).test()[1]), pval)
        return Interaction(np.where(rows.bernoulli() > 0, pval, np.nan))

    return analysis


def lean_one_way(compared: Compared, events: np.ndarray) -> bool:
    """Tell whether far more than half of the flagged events, of those in mid-range, differ in the same direction."""
    signs = np.sign(compared.delta_psi[events & (np.abs(compared.psi.mean(axis=1) - 0.5) < 0.3)])
    lead = abs(signs.sum())
    return bool(lead > max((2 * _ONE_WAY_SHARE - 1) * len(signs), _ONE_WAY_Z * np.sqrt(len(signs))))


def _nothing(n_events: int) -> Compared:
    value, pair = np.full(n_events, np.nan), np.ones((n_events, 2), np.int64)
    return Compared(value, value, value, value, value, -pair, np.nan * pair, np.nan * pair, np.nan * pair, 0 * pair)


def _rows(study: Study, sides: np.ndarray, family: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the groups on each side. Return each stratum's row, and each row's example stratum and side."""
    side = sides[study.part]
    row, example = partition(
        (side >= 0) & (family is None or study.family == family), study.family, side, study.context
    )
    return row, example, side[example]
