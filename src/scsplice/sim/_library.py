"""From molecules to reads: splicing, capture, PCR, fragmentation and sequencing (Buen Abad Najar et al. 2020).

Arrays over transcripts end in the axes genes x isoforms, the including isoform first.
"""

from typing import NamedTuple

import numpy as np

READ_LENGTH = 50
PAPER_DEPTH = 100_000
_PCR_CYCLES = 16
_MOLECULES_AT_ONCE = 2**15  # Small enough to stay in the processor's cache through all cycles

# Quantiles of the middle 80% of SymSim's transcript lengths, and of the paper's human exon lengths.
_LEVELS = (0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1)
_TRANSCRIPT_LENGTHS = (218, 293, 346, 520, 960, 2141, 3320, 3897, 4652)
_EXON_LENGTHS = (57, 64, 71, 89, 117, 149, 179, 196, 219)


class Transcripts(NamedTuple):
    """The length and the PCR efficiency of each gene's two isoforms."""

    length: np.ndarray
    efficiency: np.ndarray

    @property
    def fragments_per_copy(self) -> np.ndarray:
        """Mean usable fragments from one cDNA copy."""
        return 0.70 + 0.00174 * self.length

    @property
    def fragments_per_molecule(self) -> np.ndarray:
        """Mean usable fragments from one captured molecule."""
        return (1 + self.efficiency) * (1 + self.efficiency / 2) ** (_PCR_CYCLES - 1) * self.fragments_per_copy

    @property
    def junction_chance(self) -> np.ndarray:
        """Chance that a read covers a given junction."""
        return 2 * (READ_LENGTH - 1) / self.length


def draw_transcripts(n_genes: int, rng: np.random.Generator) -> Transcripts:
    """Draw isoform lengths. Shorter isoforms amplify better."""
    skipping, exon = (
        np.rint(np.exp(np.interp(rng.random(n_genes), _LEVELS, np.log(pool)))).astype(np.int64)
        for pool in (_TRANSCRIPT_LENGTHS, _EXON_LENGTHS)
    )
    length = np.column_stack([skipping + exon, skipping])
    rank = length.argsort(axis=None, kind="stable").argsort().reshape(length.shape)
    length_bin = 1 + 20 * rank // length.size
    noise = np.clip(rng.normal(0, 0.01, length.shape), -0.01, 0.01)
    return Transcripts(length, 0.8 + 0.02 * (10.5 - length_bin) + noise)


def splice(molecules: np.ndarray, psi: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Let each molecule include its exon with the chance `psi`."""
    included = rng.binomial(molecules, psi)
    return np.stack([included, molecules - included], axis=-1)


def draw_captured(molecules: np.ndarray, capture: float, rng: np.random.Generator) -> np.ndarray:
    """Capture each molecule at its cell's rate."""
    rates = _normal_above(capture, 0.002, min(0.0005, capture), len(molecules), rng).clip(max=1)
    return rng.binomial(molecules, rates[:, None, None])


def draw_depths(depth: float, n_cells: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each cell's expected reads."""
    return _normal_above(depth, 0.3 * depth, 0.002 * depth, n_cells, rng)


def expected_reads(
    captured: np.ndarray, transcripts: Transcripts, depths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Amplify and fragment the captured molecules, and share each cell's depth among the fragments.

    With hundreds of copies of each molecule, chance in fragmentation and in the second PCR averages out.
    """
    efficiency = np.broadcast_to(transcripts.efficiency.astype(np.float32), captured.shape)
    present = captured > 0
    fragments = np.zeros(captured.shape)
    fragments[present] = amplify(captured[present], efficiency[present], rng)
    fragments *= transcripts.fragments_per_copy
    return fragments * (depths / fragments.sum(axis=(1, 2)).clip(min=1))[:, None, None]


def amplify(molecules: np.ndarray, efficiency: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take every molecule through PCR on its own, and return the copies of each non-empty batch of `molecules`."""
    rates = np.repeat(efficiency, molecules)
    copies = np.empty(len(rates), np.float32)
    for start in range(0, len(rates), _MOLECULES_AT_ONCE):
        rate = rates[start : start + _MOLECULES_AT_ONCE]
        count = np.floor(1 + rate + rng.random(len(rate), np.float32))
        for _ in range(_PCR_CYCLES - 1):
            luck, rounding = rng.random((2, len(rate)), np.float32)
            count += np.floor(count * luck * rate + rounding)
        copies[start : start + len(rate)] = count
    return np.add.reduceat(copies, np.cumsum(molecules) - molecules, dtype=np.float64)


def draw_event_reads(reads: np.ndarray, transcripts: Transcripts, rng: np.random.Generator) -> np.ndarray:
    """Draw each isoform's reads on the event: on two junctions if it includes the exon, else on one."""
    return rng.binomial(reads, (transcripts.junction_chance * (2, 1)).clip(max=1))


def _normal_above(mean: float, sd: float, floor: float, size: int, rng: np.random.Generator) -> np.ndarray:
    values = rng.normal(mean, sd, size)
    while (low := values < floor).any():
        values[low] = rng.normal(mean, sd, low.sum())
    return values
