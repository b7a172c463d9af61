"""Plan a study from a pilot."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from scsplice._core import resolve
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._math.molecules import power as planning
from scsplice._math.molecules import replicates
from scsplice._math.molecules.regression import Design, Term
from scsplice._model import comparisons
from scsplice._model.design import as_list
from scsplice._model.samples import of_cells
from scsplice._model.study import Study

_ALTERNATIVE = 0.1
_TYPICAL_DONOR_SD = 0.05
_SLOPE_AT_HALF = 0.25  # Of Psi against its logit
_MOST_EVENTS, _MOST_DESIGNS, _LARGEST_COUNT = 1000, 2000, 10**9


@converts_once
@shared_params
def power(
    data: Data,
    shift: float | Sequence[float] = 0.1,
    *,
    n_cells: int | Sequence[int] = (30, 100, 300, 1000, 3000, 10_000),
    n_donors: int | Sequence[int] = (0, 3, 6, 12),
    donor_sd: float | None = None,
    groupby: str | Sequence[str] | None = None,
    replicate: str | None = "auto",
    events: str | Iterable[str] | None = None,
    alpha: float = 0.05,
    changed_share: float = 0.1,
) -> pd.DataFrame:
    """Predict how often :func:`differential` would find a shift of Psi, in cells covered like those of a pilot.

    The planned study has two groups of equal size, each with donors of its own (equation 27 of :doc:`/model`).

    Parameters
    ----------
    data
        The pilot, as a MuData or its bare `splicing` AnnData.
    shift
        Differences in mean Psi between the groups.
    n_cells
        Cells in each group, over all of its donors.
    n_donors
        Donors in each group. 0 takes cells as the units, as for cell types that the same donors share.
    donor_sd
        Standard deviation between donors of a Psi of 0.5. By default that of the pilot's samples, or else 0.05.
    groupby
        Cell columns by which the pilot's own Psi differs, so that this does not count as noise.
    replicate
        Cell column that names the pilot's samples. ``"auto"`` looks for one.
    events
        Event ids or genes. By default, the events that ten cells show, with a mean Psi from 0.1 to 0.9.
    alpha
        The level of the test, and the false discovery rate.
    changed_share
        Share of these events that are shifted, on which the false discovery rate depends.

    Returns
    -------
    A row for each `shift`, `n_donors` and `n_cells`, with the share of shifted events that would have `pval` under
    `alpha` (`power`) and `pval_adj` under it (`power_fdr`); also `donor_sd` and `n_events`.

    Examples
    --------
    >>> pilot = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> table = sp.tl.power(pilot, 0.2, n_cells=[100, 1000], n_donors=[3, 6])
    """
    shifts = _checked("shift", shift, 0.001, 1)
    cells, donors = _checked("n_cells", n_cells, 2, _LARGEST_COUNT), _checked("n_donors", n_donors, 0, _LARGEST_COUNT)
    _checked("alpha", alpha, 1e-9, 0.5), _checked("changed_share", changed_share, 1e-6, 1)
    _checked("donor_sd", donor_sd or 0, 0, 0.5)
    if 1 in donors or (np.r_[cells, donors] % 1).any():
        raise ValueError("`n_cells` and `n_donors` must be whole, and a group needs two donors, or 0 to test cells.")
    if len(shifts) * len(cells) * len(donors) > _MOST_DESIGNS:
        raise ValueError(f"These values make more than {_MOST_DESIGNS:,} designs. Give fewer.")
    designs = [each for each in product(shifts, donors.astype(int), cells.astype(int)) if each[1] <= each[2]]
    if not designs:
        raise ValueError("Each design has more donors than cells. `n_cells` counts those of all donors of a group.")

    resolve.require_counts(resolve.splicing(data), "`sp.tl.power`")
    groups = resolve.groups(data, groupby)
    question = comparisons.question(as_list(groupby), groups, [], resolve.groups(data, None))
    samples = of_cells(data, replicate, groups.codes >= 0)
    study = Study(data, question, covariates=None, replicate=samples.column, mask=None)
    study.prepare(store_fit=False)
    pilot, measured = _measure(study, None if events is None else resolve.events(resolve.splicing(data), events))
    if donor_sd is None:
        donor_sd = _TYPICAL_DONOR_SD if measured is None else measured
        source = "a guess, for lack of samples in the pilot" if measured is None else "from the pilot's samples"
        logger.info(f"Donors are taken to differ by `donor_sd={donor_sd:.2g}`: {source}.")

    rows, variance, some = [], (donor_sd / _SLOPE_AT_HALF) ** 2, _spaced(pilot)
    for delta, donors_each, cells_each in designs:
        units = donors_each or cells_each * (study.deep_kappa is not None)  # A deep row is a sample.
        found = planning.outlook(some, delta, cells_each, units, variance, study.min_cells)
        rows.append((delta, donors_each, cells_each, found.power(alpha), found.power_at_fdr(alpha, changed_share)))
    table = pd.DataFrame(rows, columns=["shift", "n_donors", "n_cells", "power", "power_fdr"])
    return table.assign(donor_sd=donor_sd, n_events=len(pilot.psi))


def _checked(name: str, given: float | Sequence[float], low: float, high: float) -> np.ndarray:
    values = np.unique(np.asarray(given, float))
    if not len(values) or not ((values >= low) & (values <= high)).all():
        raise ValueError(f"`{name}` must be from {low:,} to {high:,}, not {given}.")
    return values


def _measure(study: Study, events: np.ndarray | None) -> tuple[planning.Pilot, float | None]:
    """Return what the pilot's cells say of the events, and the SD between its samples if they show it."""
    strata, n_rows, order = study.all_strata()[0], study.cells.sum(), study.reading.order()
    size, n_seen, psi_sum = (
        strata.total(values)[order] for values in (strata.size, strata.n_cells, strata.size * strata.psi)
    )
    psi = psi_sum / np.maximum(size, 1e-300)
    if events is None:
        events = np.flatnonzero((n_seen >= study.min_cells) & (np.abs(psi - 0.5) <= 0.5 - _ALTERNATIVE))
    if not n_seen[events].any():
        raise ValueError("The pilot has no event to plan for: too few cells show both isoforms. Give other `events`.")
    design = Design((Term(study.level),), (), np.empty((0, 0)))
    variance = (
        replicates.mean_variance(strata.of_events(np.sort(order[events])), design) if study.samples.are_units else None
    )
    pilot = planning.Pilot(psi[events], size[events] / n_rows, n_seen[events] / n_rows)
    return pilot, None if variance is None else float(np.sqrt(variance) * _SLOPE_AT_HALF)


def _spaced(pilot: planning.Pilot) -> planning.Pilot:
    """Let evenly spaced events, from the worst covered to the best, stand for all."""
    step = len(pilot.psi) // _MOST_EVENTS + 1
    chosen = np.argsort(pilot.size)[step // 2 :: step]
    return planning.Pilot._make(values[chosen] for values in pilot)
