"""Take a batch of simulated cells from transcription to counts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice.sim import _library as library
from scsplice.sim._population import Cells, Exons, marker_molecules
from scsplice.sim._transcription import Kinetic, draw_rates


class Experiment(NamedTuple):
    """All that is fixed before a cell is made. `depth` is `None` for UMIs, and `fold` has a value per gene."""

    cells: Cells
    kinetics: list[Kinetic]
    markers: np.ndarray
    mean_marker_molecules: np.ndarray
    fold: np.ndarray
    exons: Exons
    donor_shifts: np.ndarray
    transcripts: library.Transcripts
    capture: float
    seen_twice: float
    depth: float | None


class Counts(NamedTuple):
    """What is measured in a batch of cells."""

    tpm: sparse.csr_matrix
    junctions: sparse.csr_matrix
    inclusion: sparse.csr_matrix
    exclusion: sparse.csr_matrix


class Truth(NamedTuple):
    """What is hidden in a batch of cells."""

    psi: np.ndarray
    molecules: np.ndarray
    captured: np.ndarray
    coverage_rate: np.ndarray


def run_batch(experiment: Experiment, rows: slice, rng: np.random.Generator) -> tuple[Counts, Truth]:
    """Simulate some of the experiment's cells."""
    rates, library_growth = _expression(experiment, rows, rng)
    molecules = rng.poisson(rates)
    psi = _psi(experiment, rows, rng)
    # A UMI's reads cover only part of its molecule, so more molecules are captured than any one junction shows.
    per_junction = 1 / (2 - experiment.seen_twice) if experiment.depth is None else 1
    captured = library.draw_captured(library.splice(molecules, psi, rng), experiment.capture / per_junction, rng)
    if experiment.depth is None:
        counts, coverage_rate = _count_umis(captured, per_junction, rng), np.full(len(psi), per_junction)
    else:
        depths = library.draw_depths(experiment.depth, len(psi), rng) * library_growth
        counts, coverage_rate = _count_reads(captured, experiment.transcripts, depths, rng)
    return counts, Truth(psi, molecules, _per_gene(captured), coverage_rate)


def _expression(experiment: Experiment, rows: slice, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the expected molecules, and how much larger each library is for the planted changes in them.

    At a fixed depth, genes that rise would take reads from the others, and a rise in all would not show.
    """
    cells, markers = experiment.cells, experiment.markers
    progress = cells.progress[rows]
    rates = draw_rates(experiment.kinetics, len(progress), rng)
    weights = experiment.transcripts.fragments_per_molecule.mean(axis=1)
    bursts = rng.gamma(3, 1 / 3, (len(rates), len(markers)))
    rates[:, markers] = bursts * experiment.mean_marker_molecules
    usual = rates @ weights
    rates[:, markers] = bursts * marker_molecules(cells.markers[rows], len(markers))
    if (experiment.fold != 1).any():
        rates *= experiment.fold ** (progress[:, None] - 0.5)
    return rates, rates @ weights / usual.clip(min=np.finfo(float).tiny)


def _psi(experiment: Experiment, rows: slice, rng: np.random.Generator) -> np.ndarray:
    cells, exons = experiment.cells, experiment.exons
    mean = exons.mean(cells.splicing[rows]) + experiment.donor_shifts[cells.obs["donor"].array.codes[rows]]
    return rng.beta(exons.concentration * mean, exons.concentration * (1 - mean))


def _count_reads(
    captured: np.ndarray, transcripts: library.Transcripts, depths: np.ndarray, rng: np.random.Generator
) -> tuple[Counts, np.ndarray]:
    expected = library.expected_reads(captured, transcripts, depths, rng)
    reads = rng.poisson(expected)
    on_event = library.draw_event_reads(reads, transcripts, rng)
    inclusion, exclusion = on_event[..., 0], on_event[..., 1]
    upstream = rng.binomial(inclusion, 0.5)
    first, last = (_per_gene(rng.binomial(reads, transcripts.junction_chance)) for _ in range(2))
    junctions = [first, upstream, exclusion, inclusion - upstream, last]
    with np.errstate(invalid="ignore"):  # A cell with no captured molecule has no rate.
        rate = (expected * transcripts.junction_chance).sum(axis=(1, 2)) / captured.sum(axis=(1, 2))
    return _as_counts(_per_gene(reads / transcripts.length), junctions, inclusion, exclusion), rate


def _count_umis(captured: np.ndarray, per_junction: float, rng: np.random.Generator) -> Counts:
    """Show each molecule on a junction with this chance. An including one is on either of its two, or on both."""
    total, including = _per_gene(captured), captured[..., 0]
    first, left, exclusion, last = (
        rng.binomial(each, per_junction) for each in (total, including, captured[..., 1], total)
    )
    right = including - left + rng.binomial(left, 2 - 1 / per_junction)
    return _as_counts(total, [first, left, exclusion, right, last], left + right, exclusion)


def _as_counts(
    abundance: np.ndarray, junctions: list[np.ndarray], inclusion: np.ndarray, exclusion: np.ndarray
) -> Counts:
    totals = abundance.sum(axis=1, keepdims=True)
    tpm = (abundance * (1e6 / np.where(totals > 0, totals, 1))).astype(np.float32)
    by_junction = np.stack(junctions, axis=-1, dtype=np.int32).reshape(len(tpm), -1)
    return Counts(*map(sparse.csr_matrix, (tpm, by_junction, inclusion.astype(np.int32), exclusion.astype(np.int32))))


def _per_gene(isoforms: np.ndarray) -> np.ndarray:
    return isoforms[..., 0] + isoforms[..., 1]
