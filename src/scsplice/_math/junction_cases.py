"""outrigger's rules for whether the reads on an event's junctions fit its two isoforms (Song et al. 2017)."""

import numpy as np


def junction_cases(
    exclusion: np.ndarray, inclusion: np.ndarray, foreign: np.ndarray, min_reads: float, max_imbalance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each observation's case, from 1 to 11, and whether it gets a Psi.

    The arrays are junctions x observations, NaN where an isoform has fewer junctions. `foreign` holds the
    junctions that belong to neither isoform.
    """
    isoforms = np.stack([exclusion, inclusion])
    most, least = np.fmax.reduce(isoforms, axis=1), np.fmin.reduce(isoforms, axis=1)
    full, weak = least >= min_reads, most < min_reads
    total = np.nansum(isoforms, axis=(0, 1))
    conditions = [
        (foreign >= min_reads).any(axis=0),
        total == 0,
        weak.all(axis=0),
        weak.any(axis=0) & ~full.any(axis=0),
        (most + 1 > max_imbalance * (least + 1)).any(axis=0),
        full[0] & (most[1] == 0),
        full[1] & (most[0] == 0),
        full.all(axis=0),
        full[0],
        full[1],
    ]
    case = np.select(conditions, list(range(1, 11)), default=11).astype(np.int8)
    enough = total >= min_reads * np.isfinite(isoforms).sum(axis=(0, 1))
    return case, (case >= 6) & ((case <= 8) | enough)
