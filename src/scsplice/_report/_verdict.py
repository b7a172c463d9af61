"""What the data can support, in figures and in words."""

from typing import NamedTuple

import numpy as np

from scsplice._core import resolve
from scsplice._core.block import Block
from scsplice._core.criteria import is_intermediate, is_testable
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data
from scsplice._math.summaries import share, summarise_all
from scsplice._model.technical import technical_model

MIN_CELLS = 10
INTERMEDIATE = 0.2
ENOUGH_MOLECULES = 10  # The 2020 paper's bound for a Psi that can be taken at face value
_FEW_MOLECULES = 3
_FEW_EVENTS = 10
# Molecules are tallied in steps of 1% from 1 to a million, so that no value per observation is kept.
_STEP, _N_STEPS = np.log(1.01), 1400


class Support(NamedTuple):
    """The figures behind the verdict. One that the data cannot give is NaN."""

    n_observations: int
    observed_share: float
    median_molecules: float
    median_sequenced: float
    enough_share: float
    binary_share: float
    n_intermediate: int
    intermediate_binary_share: float
    n_testable: int


def measure_support(data: Data) -> Support:
    """Measure the data as they are, storing nothing."""
    adata = resolve.splicing(data)
    observations = Observations(adata)
    summary = observations.map(summarise_all, "Coverage")
    n_cells, n_low, n_high = summary.n_cells, summary.n_low, summary.n_high
    is_seen, n_binary = n_cells >= MIN_CELLS, n_low + n_high
    middling = is_seen & is_intermediate(summary.mean(summary.psi_sum), INTERMEDIATE)
    molecules = _molecules(data, observations) if observations.has_counts and n_cells.any() else (np.nan,) * 3
    return Support(
        n_observations=int(n_cells.sum()),
        observed_share=float(share(n_cells.sum(), adata.n_obs * adata.n_vars)),
        median_molecules=molecules[0],
        median_sequenced=molecules[1],
        enough_share=molecules[2],
        binary_share=float(share(n_binary.sum(), n_cells.sum())),
        n_intermediate=int(middling.sum()),
        intermediate_binary_share=float(share(n_binary[middling].sum(), n_cells[middling].sum())),
        n_testable=int(is_testable(n_cells, n_low, n_high, MIN_CELLS).sum()),
    )


def _molecules(data: Data, observations: Observations) -> tuple[float, float, float]:
    """Return the median molecules captured and sequenced, and the share of observations with enough of the latter."""
    rates = technical_model(data, store_fit=False).rates

    def kernel(block: Block) -> np.ndarray:
        captured = np.maximum(block.depth() / rates[block.cells], 1)
        # At a low coverage rate most captured molecules give no read, and so say nothing about Psi.
        sequenced = np.minimum(captured, block.reads())
        return np.concatenate([_tally(captured), _tally(sequenced), [(sequenced >= ENOUGH_MOLECULES).sum()]])

    totals = observations.sum(kernel, "Molecules")
    running = totals[:-1].reshape(2, _N_STEPS).cumsum(axis=1)
    captured, sequenced = np.exp(_STEP * (running >= running[0, -1] / 2).argmax(axis=1))
    return captured, sequenced, totals[-1] / running[0, -1]


def _tally(molecules: np.ndarray) -> np.ndarray:
    steps = np.rint(np.log(molecules) / _STEP).astype(np.int64)
    return np.bincount(steps.clip(max=_N_STEPS - 1), minlength=_N_STEPS)


def verdict(support: Support) -> tuple[str, str]:
    """Return a headline, and what follows from it for the reader."""
    if not support.n_testable:
        return (
            "These data cannot support a splicing analysis.",
            f"No event is observed in {MIN_CELLS} or more cells with both of its isoforms. More cells, or more "
            "reads across junctions, are needed.",
        )
    few = " Very few events can be tested, so this is no survey of splicing." * (support.n_testable < _FEW_EVENTS)
    if np.isnan(support.median_molecules):
        return (
            "Without read counts, coverage cannot be told from biology.",
            "The data hold Psi alone. A cell that shows one isoform may have had only one molecule captured, and "
            "groups that differ in coverage can seem to differ in splicing. Treat modalities and hits as leads." + few,
        )
    if round(support.median_sequenced, 1) < _FEW_MOLECULES:
        return (
            "These data support comparing groups of cells, but not reading single cells.",
            "A typical observation rests on one or two molecules, so a cell's Psi tends to be 0 or 1 whatever the "
            "cell contains. Differences in mean Psi can be tested. Bimodality can rarely be decided." + few,
        )
    if support.enough_share < 0.5:
        return (
            "These data support comparing groups, and modalities of well-covered events.",
            "A typical observation rests on a few molecules, so much of the spread between cells is sampling. "
            "Differences in mean Psi can be tested. Judge bimodality by the molecule model, not by eye." + few,
        )
    return (
        "These data support comparing groups, modalities and, for well-covered events, single cells.",
        f"At least half of the observations rest on {ENOUGH_MOLECULES} or more molecules. Events of weakly expressed "
        "genes can still look bimodal through sampling alone; the molecule model allows for that." + few,
    )
