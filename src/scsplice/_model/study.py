"""What every test of mean Psi sets up: its cells, its units, its strata and the terms that it adjusts for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.driver import Observations
from scsplice._core.messages import logger, some
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data
from scsplice._events.retention import by_kind
from scsplice._math.molecules import deep, few, pre_mrna, regression, replicates, strata, weights
from scsplice._math.molecules.bias import TYPICAL_BIAS
from scsplice._math.molecules.regression import Design, Term
from scsplice._math.molecules.strata import NUMBERS, SHIELDED, SLOPE, Strata
from scsplice._model import samples as sample_columns
from scsplice._model.design import Question, bin_numbers, confounded, numbered, partition, read_covariates
from scsplice._model.reading import announce, compare_sides, probe_sides, read_counts, well_covered
from scsplice._model.samples import Samples
from scsplice._model.technical import technical_model

# The events with the largest bias also have the fewest molecules per read, so its typical size is too small a guard.
_BIAS_TAILS = 1.5
_SAMPLE_EFFECT = 0.7  # On the logit scale. Wide enough to act as a free effect, unless a sample has next to no cells.
_ROUGH_KAPPA = 2.0  # Means are unbiased whatever kappa is, and each event's dispersion is fitted.
_PAIRED_SHARE = 0.75
_FEWEST_CELLS, _FEWEST_DEEP_ROWS = 10, 2
_MOST_DEEP_ROWS, _PROBED_ENTRIES, _PROBED_EVENTS = 2000, 60_000, 300
_PROBED_MOLECULES, _TOLERATED_EXCESS = 2, 1.1

Analysis = Callable[[Strata, np.ndarray], Any]  # From strata and their dispersions' df, a tuple with a row per event


class Layout(NamedTuple):
    """Which of a study's strata a test uses, how it joins them into rows, and its design for those rows."""

    row: np.ndarray  # For each stratum; -1 for those left out
    design: Design
    unit: np.ndarray | None = None  # For each row, where several rows make one replicate
    side: np.ndarray | None = None  # For each row, where the test compares sides


class Study:
    """The cells that answer a question, split into strata. Arrays named for a column hold a value per stratum."""

    def __init__(
        self,
        data: Data,
        question: Question,
        *,
        covariates: str | Sequence[str] | None,
        replicate: str | None,
        mask: str | None,
    ) -> None:
        self.data, self.question, self.mask = data, question, mask
        self.given: tuple[Strata, np.ndarray] | None = None  # To test in place of the counts; see `retention.py`
        self.covariates = read_covariates(data, covariates)
        self.cells = (question.part >= 0) & (question.family >= 0) & self.covariates.known()
        self.samples, needed = (
            sample_columns.no_samples(len(self.cells)),
            [*question.columns, *question.within, *self.covariates.names],
        )
        if replicate not in (None, "auto"):
            self.samples = Samples(replicate, resolve.groups(data, replicate).codes, are_units=True)
            needed.append(replicate)
        if not (self.cells & (self.samples.codes >= 0)).any():
            raise ValueError(f"No cell has a value in all of {some(needed, 10)}. Fill these columns, or use fewer.")
        if replicate == "auto":
            self.samples = sample_columns.choose(data, question, self.cells, self.covariates.names)
        self._may_switch = replicate == "auto" and self.samples.column is not None and not self.samples.are_units
        self.cells &= self.samples.codes >= 0
        self.deep_kappa = _deep_kappa(resolve.splicing(data), self.cells, mask)
        if self.deep_kappa is not None and not self.samples.are_units:
            self._take_rows_as_units()
        self._split()

    @property
    def min_cells(self) -> int:
        """Return the fewest observed rows that a group needs by default."""
        return _FEWEST_CELLS if self.deep_kappa is None else _FEWEST_DEEP_ROWS

    def __getstate__(self) -> dict[str, Any]:
        """Leave the data behind when a kernel goes to a cluster's workers, which get their own blocks."""
        return {name: value for name, value in vars(self).items() if name not in ("data", "reading")}

    def _take_rows_as_units(self) -> None:
        """Let deep rows be replicates, unless no level has two of them."""
        level = self.question.level[self.question.part]
        if self.cells.sum() <= len(partition(self.cells, self.question.family, level).example) and (
            self.question.contrasts.shape[1] > 1 or self.cells.sum() < 3
        ):
            self.deep_kappa = None
        elif self.samples.column is None:
            self.samples = self.samples._replace(codes=np.arange(len(self.cells)), are_units=True)
        else:
            self.samples = self.samples._replace(are_units=True, adjust=False)

    def _split(self) -> None:
        question, samples, cells = self.question, self.samples, self.cells
        sample = samples.codes if samples.are_units or samples.adjust else np.zeros_like(samples.codes)
        factors = list(self.covariates.categorical.values())
        context = partition(cells, sample, *factors, bin_numbers(self.covariates.numbers, cells)).codes
        level = question.level[question.part]
        self._levels = partition(cells, question.family, level, sample * samples.are_units, *factors)
        self._strata = partition(cells, self._levels.codes, question.part, context)
        self.example = example = self._strata.example
        self.part, self.level, self.family = question.part[example], level[example], question.family[example]
        self.context, self.sample = context[example], sample[example]

        n_cells, kept = np.bincount(self._strata.codes[cells]).astype(float), self._strata.codes[cells]
        numbers = [np.bincount(kept, values[cells]) / n_cells for values in self.covariates.numbers.T]
        means, ones = np.column_stack([np.zeros((len(example), NUMBERS)), *numbers]), np.ones(len(example))
        self._all_seen = Strata(np.array([len(example)]), np.arange(len(example)), n_cells, ones, ones / 2, means)

    def prepare(self, *, store_fit: bool = True, rough: bool = False, events: np.ndarray | None = None) -> None:
        """Finish the set-up with what takes time, once the design has passed its checks.

        A `rough` study takes typical technical parameters in place of fitted ones. Deep rows need none.
        """
        adata = resolve.splicing(self.data)
        if self.deep_kappa is not None:
            self._kappa, self._isoform_bias = np.full(adata.n_obs, self.deep_kappa), 0.0
        elif rough:
            self._kappa = np.full(adata.n_obs, 0.0 if resolve.is_umi(adata) else _ROUGH_KAPPA)
            self._isoform_bias = TYPICAL_BIAS
        else:
            technical = technical_model(self.data, store_fit=store_fit)
            self._kappa, self._isoform_bias = technical.kappa(), technical.isoform_bias
        if self._may_switch and not self.samples.are_units and self._levels_scatter_by_sample():
            self.samples = self.samples._replace(are_units=True, adjust=False)
            self._split()
        level = np.where(self.cells, self.question.level[self.question.part], -1)
        self.slope = compare_sides(probe_sides(self.data), level, self.question.family)
        self.reading = read_counts(self.data, self.cells, self.mask, self.slope.end, events)

    def _levels_scatter_by_sample(self) -> bool:
        """Tell whether a level's Psi varies between samples by more than their own effects, as a treatment's does."""
        adata, question = resolve.splicing(self.data), self.question
        level = question.level[question.part]
        units = partition(self.cells, question.family, level, self.samples.codes)
        events = well_covered(adata, own := by_kind(adata)[0], max(len(own) // 2, _PROBED_EVENTS))
        events = events[:: -(-len(events) // _PROBED_EVENTS)]

        def kernel(block: Block) -> Strata:
            means = weights.levels(block, self._weigh(block, units.codes), units.codes, len(units.example))
            return strata.of_levels(means.n_cells, means.size, means.psi, means.shielded)

        found = Observations(adata, mask=self.mask, cells=self.cells, events=events).map(kernel, "Samples")
        family = question.family[units.example]
        terms = (Term(numbered(family, each[units.example])) for each in (level, self.samples.codes))
        bias = Term(0 * family, self._isoform_bias * _BIAS_TAILS, SHIELDED, is_random=True)
        # Deviances of a few molecules run high, so each unit must have some.
        found = found.select(found.size * found.bernoulli()[found.event()] > _PROBED_MOLECULES)
        ratio, error = replicates.excess(found, Design((*terms, bias), (), np.empty((0, 0))))
        return ratio - 3 * error > _TOLERATED_EXCESS

    def _weigh(self, block: Block, codes: np.ndarray) -> weights.Weighted:
        if len(block.inclusion) < len(block.psi):  # Psi alone, so all cells weigh the same.
            ones = np.ones(len(block.psi), np.float32)
            return weights.Weighted(ones, block.psi.astype(np.float32), ones, 0 * ones, 0 * ones)
        return weights.weigh(block, self._kappa, codes, int(codes.max()) + 1)

    def strata(self, block: Block, exposure: np.ndarray | None = None) -> tuple[Strata, np.ndarray]:
        """Return a block's strata, and the degrees of freedom of each family's dispersion."""
        codes, n_levels, numbers = self._levels.codes, len(self._levels.example), self.covariates.numbers
        if self.deep_kappa is not None:
            no_spread, mean = np.zeros(len(block.events)), block.per_event(block.psi) / np.diff(block.indptr).clip(1)
            weighted = weights.thinned(block, self._kappa, no_spread, mean, pairs=False)
            found = strata.of_cells(block, weighted, self._strata.codes, codes[self.example], numbers, None)
            df = np.zeros((len(block.events), self.family.max() + 1))
        else:
            weighted = self._weigh(block, codes)
            means = weights.levels(block, weighted, codes, n_levels, self.question.family[self._levels.example])
            if n_levels == len(self.example) and not numbers.size:
                found = strata.of_levels(means.n_cells, means.size, means.psi, means.shielded)
            else:
                found = strata.of_cells(block, weighted, self._strata.codes, codes[self.example], numbers, means)
            df = means.df
        if exposure is not None:
            balance = self.slope.balance[self.family, self.level]
            found.means[:, SLOPE] = exposure[block.events][found.event()] * balance[found.stratum]
        return found, df

    def all_strata(self) -> tuple[Strata, np.ndarray]:
        """Return the `strata` of all events, in the order in which they are read."""
        found, df = zip(*self.reading.each(self.strata, "Means"), strict=True)
        return _stacked(found), np.concatenate(df)

    def null(self, example: np.ndarray, family: np.ndarray | None = None) -> tuple[Term, ...]:
        """Return a constant and the covariates, for rows like these strata; with `family`, one set for each."""
        family = np.zeros(len(example), np.int64) if family is None else family
        return Term(family), *self.covariates.terms(self.example[example], family).values()

    def layout(self, row: np.ndarray, example: np.ndarray, design: Design, *factors: np.ndarray) -> Layout:
        """Add the samples and the technical biases to a design. `factors` are its tested levels, for each row."""
        everywhere, unit = np.zeros(len(example), np.int64), None
        if self.samples.are_units:
            design, unit = self.blocked(row, example, design, *factors)[1:3]
        elif self.samples.adjust:
            design = design.adjusted(Term(numbered(self.sample[example]), _SAMPLE_EFFECT, is_random=True))
        if self._isoform_bias:
            design = design.adjusted(Term(everywhere, self._isoform_bias * _BIAS_TAILS, SHIELDED, is_random=True))
        if self.slope.end or self.given:
            design = design.adjusted(Term(everywhere, 1.0, SLOPE, is_random=True))
        return Layout(row, design, unit, numbered(everywhere, *factors))

    def blocked(self, row: np.ndarray, example: np.ndarray, design: Design, *factors: np.ndarray) -> Layout:
        """Find a design's units. Where most replicates hold several levels of a factor, those levels are paired."""
        unit = sample = numbered(self.sample[example])
        finest, wanted = partition(sample >= 0, sample, *factors), self.ranks(Layout(row, design))[0]
        for at in range(len(factors)):
            block = numbered(sample, *factors[:at], *factors[at + 1 :])
            if (np.bincount(block[finest.example]) > 1).mean() < _PAIRED_SHARE:
                continue
            paired = design.adjusted(Term(block))
            tested, left_over = self.ranks(Layout(row, paired, finest.codes))
            if tested == wanted and left_over > 0:
                design, unit = paired, finest.codes
        return Layout(row, design, None if unit.max() + 1 == len(unit) else unit)

    def ranks(self, layout: Layout) -> tuple[int, int]:
        """Return how many tested effects a layout can estimate at best, and the units that it leaves over."""
        rows = self._all_seen.merged(layout.row)
        fit = regression.fit(rows, layout.design)
        n_units = fit.n_strata[0]
        if layout.unit is not None:
            n_units = regression.fit(rows, layout.design.last().adjusted(Term(layout.unit))).rank[0, 0]
        return int(fit.rank[0, 1] - fit.rank[0, 0]), int(n_units - fit.rank[0, -1])

    def clash(self, row: np.ndarray, example: np.ndarray, design: Design, wanted: int) -> ValueError | None:
        """Return the error for a design whose covariates hide some of its `wanted` effects, if they do."""
        if self.ranks(Layout(row, design))[0] >= wanted:
            return None
        everywhere = np.zeros(len(example), np.int64)
        clashing = [
            name
            for name, term in self.covariates.terms(self.example[example], everywhere).items()
            if self.ranks(Layout(row, design._replace(null=(Term(everywhere), term))))[0] < wanted
        ]
        return confounded(self.question.columns, clashing or self.covariates.names)

    def no_scatter_left(self) -> ValueError:
        """Make the error for a design with as many effects as replicates."""
        units = f"replicates in {self.samples.column!r}" if self.samples.column else "samples"
        if self.covariates.names:
            return ValueError(
                f"{some(self.question.columns)} and the covariates {some(self.covariates.names)} use up all {units}, "
                "leaving none to measure their scatter. Drop a covariate, or add replicates."
            )
        return ValueError(
            f"Each value of {some(self.question.columns)} has fewer than two {units}, so its effect cannot be told "
            "from a replicate's. Add replicates, or pass `replicate=None` to compare just these samples."
        )

    def run(self, analyses: Sequence[Analysis], description: str) -> list[Any]:
        """Return each analysis' result for all events. Those of replicates learn from all events of a kind."""
        if given := self.given:
            return list(thread_map(lambda analysis: analysis(*given), analyses, description))
        if self.samples.are_units:
            (found, df), order = self.all_strata(), self.reading.order()
            kinds = [np.sort(order[own]) for own in by_kind(resolve.splicing(self.data))]
            wholes = [(found.of_events(own), df[own]) for own in kinds]
            results = list(thread_map(lambda test: _stacked([test(*each) for each in wholes]), analyses, description))
            order = np.argsort(np.concatenate(kinds))[order]
        else:

            def kernel(block: Block, exposure: np.ndarray | None) -> list[Any]:
                of_block = self.strata(block, exposure)
                return [analysis(*of_block) for analysis in analyses]

            results = [_stacked(parts) for parts in zip(*self.reading.each(kernel, description), strict=True)]
            order = self.reading.order()
        return [each._make(field[order] for field in each) for each in results]

    def test(
        self, rows: Strata, layout: Layout, df: np.ndarray, scatter: replicates.Scatter | None = None
    ) -> tuple[regression.Tested, replicates.Scatter]:
        """Fit a layout's rows, with the scatter between replicates if those are the units."""
        if not self.samples.are_units:
            correction = 1.0 if layout.side is None else few.correction(rows, layout.side)
            return regression.Tested(
                regression.fit(rows, layout.design), df, correction=correction
            ), replicates.Scatter()
        if self.given:
            tested, scatter = replicates.test(rows, layout.design, layout.unit, scatter)
            rows = pre_mrna.with_whole_doubt(rows, tested.dispersion)
        return replicates.test(rows, layout.design, layout.unit, scatter)

    def describe(self) -> dict[str, Any]:
        """Say what was chosen, and return it as parameters to store."""
        samples, column = self.samples, self.samples.column
        if lacking := (~self.cells & (self.question.part >= 0)).sum():
            logger.info(f"Left out {lacking:,} cells that lack a value in a column of the design.")
        if samples.are_units:
            source = f"in {column!r}" if column else "(each row is a pool or a deep sample)"
            logger.info(f"The units of the test are the {len(np.unique(self.sample)):,} samples {source}.")
        elif column:
            adjusted = ", adjusted for each sample's own Psi" if samples.adjust else ""
            logger.info(f"The test crosses the samples in {column!r}, so its units are cells{adjusted}.")
        announce(self.slope.end)
        for caution in self.cautions():
            logger.warning(caution)
        return {
            "covariates": self.covariates.names,
            "replicate": column if samples.are_units else None,
            "adjusted_for": column if samples.adjust else None,
            "units": "samples" if samples.are_units else "cells",
            "deep_kappa": self.deep_kappa,
            "coverage_end": self.slope.end,
            "cautions": self.cautions(),
            "mask": self.mask,
        }

    def cautions(self) -> list[str]:
        """Return what a reader of the results must know about their samples and batches."""
        return [each for each in (self.samples.caution, self.samples.batch_caution) if each]

    def caution_column(self) -> dict[str, pd.Categorical]:
        """Return the column that keeps a caution with the results, if there is one."""
        if not self.samples.caution:
            return {}
        every = np.zeros(resolve.splicing(self.data).n_vars, int)
        return {"caution": pd.Categorical.from_codes(every, pd.Index([self.samples.caution], dtype=object))}


def _stacked(parts: Sequence[Any]) -> Any:
    return type(parts[0])._make(np.concatenate(field) for field in zip(*parts, strict=True))


def _deep_kappa(adata: AnnData, cells: np.ndarray, mask: str | None) -> float | None:
    """Return the kappa of rows that are pools or bulk samples, or None for cells."""
    n_rows = int(cells.sum())
    if n_rows > _MOST_DEEP_ROWS or not resolve.has_counts(adata):
        return None
    events = np.arange(0, adata.n_vars, adata.n_vars * n_rows // _PROBED_ENTRIES + 1)
    block = Observations(adata, mask=mask, cells=cells, events=events).collect()
    # The priors for cells weigh as much as four rows, so the fewer the rows, the sooner they drown a small spread.
    if "pool" in store.records(adata) or deep.spread(block) < np.clip(4 / n_rows, 1 / 30, 1 / 5):
        return deep.kappa(block)
    return None
