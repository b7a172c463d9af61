"""Take pre-mRNA out of introns' Psi. Equations are the steps in docs/retention.md.

An intron's spliced share is (1 - r)(1 - u k): r is its retention, u its gene's share of pre-mRNA, and k its own
slowness. A change of u therefore shows in all introns of the gene, and a change of r in one.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from scsplice._math.molecules.strata import SHIELDED, SLOPE, Strata

SCALE = 2.0  # The corrected Psi is 1/2 + change / SCALE, so that it cannot leave the range that the tests take.
# Standard deviations of an intron's response to pre-mRNA, over that of the gene's other introns
_USUAL_SPREAD, _SPREADS = 0.5, np.arange(0.3, 1.5, 0.025)
_FEWEST_SLOPES, _COVERED = 50, 0.75
_FEWEST_OTHERS = 0.25  # Of an intron's own molecules; with fewer on its gene's other introns, it is alone
_SHARE_OF_GENES = 0.25  # That are taken to bear all of the differences between genes
_FEWEST_GENES, _STANDS_OUT = 20, 0.05
_ROUNDS, _REWEIGHINGS, _OUTLYING = 5, 2, 4
_FEWEST_CELLS, _MOST_SLOPE = 10, 0.15


class Corrected(NamedTuple):
    """Strata whose `SLOPE` is the doubt about each intron's slowness, and each intron's Psi in all cells."""

    strata: Strata
    psi: np.ndarray


class _Controls(NamedTuple):
    """For each entry, the mean change in the gene's other introns, and its precision; both 0 if there are none."""

    change: np.ndarray
    precision: np.ndarray

    def variance(self) -> np.ndarray:
        return _ratio(np.ones(len(self.change)), self.precision)


def corrected(strata: Strata, gene: np.ndarray, level: np.ndarray, part: np.ndarray, place: np.ndarray) -> Corrected:
    """Subtract the change that pre-mRNA explains.

    `gene` is each intron's. Each stratum has a `level`, a `part` of that, and a `place` on the tested axis, if any.
    """
    event, stratum = strata.event(), strata.stratum
    in_level, by_level = (event, level[stratum]), partial(strata.sum_in, level, level.max() + 1)
    together = np.unique(gene[event] * len(level) + stratum, return_inverse=True)[1]

    def of_others(values: np.ndarray) -> np.ndarray:
        return np.bincount(together, values)[together] - values

    def controls_by(weight: np.ndarray) -> _Controls:
        total = of_others(weight)
        total *= total > 1e-6 * weight  # Less is rounding.
        return _Controls(_ratio(of_others(weight * change), total), _ratio(total**2, of_others(weight**2 * variance)))

    # Equation 2: the relative spliced share, less that of all genes.
    spliced, overall = _spliced_shares(strata, level)
    change = (1 - strata.psi) / spliced[event] - overall[stratum]
    steadied = ((by_level(strata.size * strata.psi) + 1) / (by_level(strata.size) + 2))[in_level]
    weight, variance = strata.size * spliced[event], steadied * (1 - steadied) / strata.size / spliced[event] ** 2
    is_alone = (strata.total(of_others(weight)) < _FEWEST_OTHERS * strata.total(weight))[event]
    # The doubt follows the means of parts and levels. A slope on samples, or on noise, would pass for certainty.
    common = _ratio(np.bincount(part[stratum], weight * overall[stratum]), np.bincount(part[stratum], weight)) - 1

    controls = controls_by(weight)
    for _ in range(_REWEIGHINGS):  # An intron whose own retention has changed is no control for the others.
        precision = 1 / (variance + controls.variance())
        left, doubt = change - controls.change, common[part[stratum]] + controls.change
        misfit = _misfit(*(by_level(precision * each) for each in (left, doubt, 1)))
        controls = controls_by(weight / (1 + (misfit[event] / _OUTLYING) ** 2))

    between, is_shared = _between_genes(by_level(change / variance), by_level(1 / variance), gene)
    sums, precision = by_level(controls.change * controls.precision), by_level(controls.precision)
    trust = np.maximum(is_shared, _stands_out(sums, precision))[event] * ~is_alone

    # Equation 3
    left = spliced[event] * (trust * controls.change - change)
    of_all = common[part[stratum]]
    of_gene = of_all + trust * _along(_ratio(sums, precision), strata, level, place)
    # A gene whose controls happen to be fast introns has no less pre-mRNA for that.
    is_larger = _squares(strata, of_gene, weight) > _squares(strata, of_all, weight)
    scale = spliced[event] * (1 + is_alone)
    unseen = is_alone * between / _SHARE_OF_GENES * by_level(weight)[in_level] / weight
    precision = 1 / (spliced[event] ** 2 * (variance + trust**2 * controls.variance() + unseen))
    doubt = _spread(strata, left, scale * of_gene, precision) * scale * np.where(is_larger[event], of_gene, of_all)
    means = strata.means.copy()
    means[:, SHIELDED], means[:, SLOPE] = 0, 4 / SCALE * doubt  # On the logit scale
    psi, size = np.clip(0.5 + left / SCALE, 0, 1), SCALE**2 / 4 * precision
    return Corrected(strata._replace(psi=psi, size=size, means=means), 1 - spliced)


def with_whole_doubt(strata: Strata, dispersion: np.ndarray | float) -> Strata:
    """Undo what a dispersion below 1 does to the doubt. Replicates that agree say nothing of an intron's slowness."""
    means = strata.means.copy()
    means[:, SLOPE] /= np.sqrt(np.broadcast_to(np.clip(dispersion, 1e-6, 1), len(strata.n_strata)))[strata.event()]
    return strata._replace(means=means)


def _along(means: np.ndarray, strata: Strata, level: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Give each entry its level's mean. Where levels are stretches of an axis, follow the line through their means."""
    in_level, centre = (strata.event(), level[strata.stratum]), np.bincount(level, place) / np.bincount(level)
    if len(centre) < 2 or np.allclose(place, centre[level]):
        return means[in_level]
    return means[in_level] + np.gradient(means, centre, axis=1)[in_level] * (place - centre[level])[strata.stratum]


def _squares(strata: Strata, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return each intron's weighted sum of squares about its mean."""
    return strata.total(weight * values**2) - _ratio(strata.total(weight * values) ** 2, strata.total(weight))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def _misfit(left: np.ndarray, doubt: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return the chi-squared, per degree of freedom, that slowness leaves of precision-weighted sums in the levels."""
    left, doubt = (_ratio(_centred(each, precision), np.sqrt(precision)) for each in (left, doubt))
    explained = (left * doubt).sum(axis=1) ** 2 / ((doubt**2).sum(axis=1) + _USUAL_SPREAD**-2)
    return ((left**2).sum(axis=1) - explained) / np.maximum(np.count_nonzero(precision, axis=1) - 1, 1)


def _spliced_shares(strata: Strata, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit the spliced share as an intron's own times a stratum's factor (equation 1), with outliers weighed down."""
    event, stratum, found = strata.event(), strata.stratum, strata.size * (1 - strata.psi)
    overall, weight = np.ones(len(level)), np.ones(len(found))
    for _ in range(_ROUNDS):
        spliced = (strata.total(found) + 0.5) / (strata.total(strata.size * overall[stratum]) + 1)
        expected = strata.size * spliced[event]
        seen, due = (np.bincount(stratum, weight * each, len(level)) + 1 for each in (found, expected))
        overall = seen / due
        excess, size = (
            strata.sum_in(level, level.max() + 1, each) for each in (found - expected * overall[stratum], strata.size)
        )
        misfit = (excess**2 / np.maximum(size, 1e-300)).sum(axis=1) / np.maximum(spliced * (1 - spliced), 0.01)
        df = np.maximum(np.count_nonzero(size, axis=1) - 1, 1)
        usual = max(np.median(misfit / chdtri(df, 0.5)), 1)
        weight = np.minimum(chdtrc(df, misfit / usual) / _STANDS_OUT, 1)[event]
    return spliced, overall


def _spread(strata: Strata, left: np.ndarray, doubt: np.ndarray, precision: np.ndarray) -> float:
    """Return the least spread of slowness that covers most introns. The others may have truly changed."""
    doubt = doubt - (strata.total(precision * doubt) / np.maximum(strata.total(precision), 1e-300))[strata.event()]
    information = strata.total(precision * doubt**2)
    is_telling = information > 1
    if is_telling.sum() < _FEWEST_SLOPES:
        return _USUAL_SPREAD
    slope, noise = (
        (strata.total(precision * doubt * left) / information.clip(1))[is_telling],
        1 / information[is_telling],
    )
    covered = [np.mean(chdtrc(1, slope**2 / (noise + spread**2)) > 1 - _COVERED) for spread in _SPREADS]
    return float(_SPREADS[min(int(np.searchsorted(covered, _COVERED)), len(_SPREADS) - 1)])


def _centred(sums: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Take each intron's mean out of its precision-weighted sums in the levels."""
    return sums - precision * (sums.sum(axis=1) / np.maximum(precision.sum(axis=1), 1e-300))[:, None]


def _between_genes(sums: np.ndarray, precision: np.ndarray, gene: np.ndarray) -> tuple[float, float]:
    """Return the variance of the changes that a gene's introns share, and how sure it is that there are any."""

    def of_pairs(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((gene.max() + 1, values.shape[1]))
        np.add.at(totals, gene, values)
        return (totals**2).sum(axis=1) - np.bincount(gene, (values**2).sum(axis=1))

    free = precision * (1 - precision / np.maximum(precision.sum(axis=1, keepdims=True), 1e-300))
    z = _centred(sums, precision) / np.sqrt(np.maximum(free, 1e-300)) * (free > 1e-6)
    products, room = of_pairs(z), of_pairs(np.sqrt(np.maximum(free, 0)))
    products, room = products[room > 1], room[room > 1]
    between = max(products.sum() / max(room.sum(), 1), 0)
    if len(room) < _FEWEST_GENES:
        return between, 1.0
    return between, float(np.clip(products.sum() / np.sqrt((products**2).sum() + 1e-300) - 1, 0, 1))


def _stands_out(sums: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Tell, from 0 to 1, whether an intron's controls differ between levels by more than all genes do."""
    statistic = (_centred(sums, precision) ** 2 / np.maximum(precision, 1e-300)).sum(axis=1)
    return np.clip(2 - chdtrc(np.maximum(np.count_nonzero(precision, axis=1) - 1, 1), statistic) / _STANDS_OUT, 0, 1)


def is_apart(own: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether, over cells, the Psi of a gene's other introns surely does not follow that of one intron."""
    if len(own) < _FEWEST_CELLS or not np.ptp(own):
        return False
    own, others = own - own.mean(), others - others.mean()
    slope = own @ others / (own @ own)
    return bool(slope + np.linalg.norm(own * (others - slope * own)) / (own @ own) < _MOST_SLOPE)
