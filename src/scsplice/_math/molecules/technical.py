"""The technical parameters, fitted to the counts of a few hundred events. Equations are those of docs/model.md."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from scsplice._core.block import Block
from scsplice._core.parallel import thread_map
from scsplice._math.molecules import evidence

_AMPLIFICATIONS = np.array([0.45, 0.8, 1.4, 2.5])
_FINE_AMPLIFICATIONS = np.geomspace(0.45, 2.5, 19)
_LOG2_STEPS = np.arange(-7.0, 5.0)  # Around the first guess, which errs on the high side
_LOG2_CENTRES = np.arange(-6, 3.01, 0.125)
_LONE_QUANTILE = 0.35  # Of depth, as a first guess at one molecule's
_LOG2_SPREADS = np.array([0.5, 0.7, 1.0, 1.3, 1.6])


class Technical(NamedTuple):
    """What the protocol did to the molecules."""

    rates: np.ndarray  # Each cell's reads per junction per molecule, averaged over events
    amplification: float | None  # Coefficient of variation of a molecule's copies; None for UMIs
    event_spread: float  # Standard deviation, between events, of the log2 rate
    isoform_bias: float  # Root mean square log ratio between the rates of an event's two isoforms

    def stored(self) -> dict[str, float | None]:
        """Return all but the rates, under the names that files use."""
        return {
            "amplification": self.amplification,
            "event_spread": self.event_spread,
            "isoform_bias": self.isoform_bias,
        }

    @classmethod
    def restore(cls, rates: np.ndarray, stored: dict[str, Any]) -> Technical:
        """Read what `stored` returned."""
        return cls(
            rates,
            amplification=stored["amplification"],
            event_spread=stored["event_spread"],
            isoform_bias=stored["isoform_bias"],
        )

    def kappa(self) -> np.ndarray:
        """Return each cell's kappa: a depth of t reads per junction is worth (t + kappa) / (1 + kappa) molecules."""
        if self.amplification is None:
            return np.zeros(len(self.rates))
        return self.rates / mean_over_median(self.event_spread) * (1 + self.amplification**2)


class RateFit(NamedTuple):
    """The factor that turns relative cell rates into coverage rates, and what was fitted with it."""

    scale: float
    log2_error: float
    amplification: float
    event_spread: float


def mean_over_median(log2_spread: float) -> float:
    """Return that ratio for a log-normal distribution."""
    return float(np.exp((log2_spread * np.log(2)) ** 2 / 2))


def step_weights(log2_steps: np.ndarray, centre: np.ndarray | float, spread: np.ndarray | float) -> np.ndarray:
    """Return the share of events at each step, along the last axis."""
    return softmax(-0.5 * ((log2_steps - centre) / spread) ** 2, axis=-1)


def fit_rate(sample: Block, relative: np.ndarray) -> RateFit:
    """Return posterior means from events that share nI and nE, whatever their mix of shapes (equation 5).

    Sampling noise shrinks as reads grow and biological spread does not, which tells the two apart.
    """
    from scipy.interpolate import CubicSpline

    junctions = int(sample.n_inclusion[0]), int(sample.n_exclusion[0])
    guess = float(np.quantile(sample.depth() / relative[sample.cells], _LONE_QUANTILE))
    ladder = evidence.ladder(guess * relative, _LOG2_STEPS)
    most = max(sample.inclusion.max(), sample.exclusion.max())
    events, one_group = np.arange(len(sample.events)), np.zeros(sample.n_cells, np.int32)

    def profile(amplification: float) -> np.ndarray:
        tables = ladder.tables(amplification, junctions, most)
        fits, units = evidence.likelihoods(sample, events, one_group, 1, ladder, tables, 0 * _LOG2_STEPS, by_step=True)
        return _profile(fits[:, 0]) + units.sum()

    log_posterior = list(thread_map(profile, list(_AMPLIFICATIONS), "Technical fit"))
    # A weak prior, for data with few events: about one molecule per shallow observation.
    prior = -0.5 * ((_LOG2_CENTRES[:, None] + 1) / 2) ** 2
    posterior = softmax(CubicSpline(np.log(_AMPLIFICATIONS), log_posterior)(np.log(_FINE_AMPLIFICATIONS)) + prior)
    of_centres = posterior.sum(axis=(0, 2))
    centre, spread = of_centres @ _LOG2_CENTRES, posterior.sum(axis=(0, 1)) @ _LOG2_SPREADS
    return RateFit(
        scale=float(guess * 2**centre * mean_over_median(spread)),
        log2_error=float(np.sqrt(of_centres @ (_LOG2_CENTRES - centre) ** 2)),
        amplification=float(np.exp(posterior.sum(axis=(1, 2)) @ np.log(_FINE_AMPLIFICATIONS))),
        event_spread=float(spread),
    )


def _profile(likelihood: np.ndarray) -> np.ndarray:
    """Return the log likelihood of centres x spreads, from the likelihood of events x steps x shapes."""
    on_steps = step_weights(_LOG2_STEPS, _LOG2_CENTRES[:, None, None], _LOG2_SPREADS[:, None])
    best = np.full(on_steps.shape[:2], -np.inf)
    # A low rate with bimodal events and a high rate with unimodal ones can both be local optima.
    for start in np.arange(_LOG2_CENTRES[0], _LOG2_CENTRES[-1]):
        weights = step_weights(_LOG2_STEPS, start, 1.0)
        for _ in range(2):
            totals = np.log(on_steps @ (likelihood @ _shape_shares(weights.astype(np.float32) @ likelihood)).T).sum(-1)
            best = np.maximum(best, totals)
            weights = on_steps[np.unravel_index(totals.argmax(), totals.shape)]
    return best


def _shape_shares(likelihood: np.ndarray) -> np.ndarray:
    """Estimate the share of events with each shape, by expectation-maximisation."""
    shares = np.full(likelihood.shape[1], 1 / likelihood.shape[1], np.float32)
    for _ in range(12):
        shares = shares * ((1 / (likelihood @ shares)) @ likelihood) + np.float32(0.01)
        shares /= shares.sum()
    return shares
