"""Who the simulated cells are, and what differs between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

TRUTHS = ("alternative", "included", "excluded")
_MARKER_SHARE = 0.2
_MARKER_MOLECULES = (1, 120)  # When off, and when on
_N_STAGES = 12


class Cells(NamedTuple):
    """Each cell's labels, and its state as numbers from 0 to 1.

    `progress` runs from the first group, or the start, to the last. `splicing` has a column for each module
    of exons, and `markers` for each set of marker genes.
    """

    obs: pd.DataFrame
    progress: np.ndarray
    splicing: np.ndarray
    markers: np.ndarray


class Exons(NamedTuple):
    """The Beta distribution of each exon's Psi. Its mean is `low + delta * activity of the module`."""

    truth: np.ndarray
    low: np.ndarray
    delta: np.ndarray
    module: np.ndarray
    concentration: np.ndarray

    def mean(self, activity: np.ndarray) -> np.ndarray:
        """Return the mean Psi in each row of `activity`, which has a column per module."""
        return self.low + self.delta * activity[:, self.module]


def draw_cells(sizes: Sequence[int], *, trajectory: bool, n_donors: int | None, rng: np.random.Generator) -> Cells:
    """Deal cells into groups and donors. Along a trajectory, the groups are its successive stretches."""
    n_groups = len(sizes)
    group = np.repeat(np.arange(n_groups), sizes)
    time = rng.random(len(group))
    if trajectory:
        time.sort()
        progress = time
        splicing = np.column_stack([time, 1 / (1 + np.exp(15 * (time - 0.5))), _bump(time, 0.5, 0.15)])
        splicing = (splicing - splicing.min(axis=0)) / np.ptp(splicing, axis=0).clip(min=1e-12)
        markers = _bump(time[:, None], np.linspace(0, 1, _N_STAGES), 0.12)
    else:
        progress = group / max(1, n_groups - 1)
        splicing = markers = np.eye(n_groups)[group]

    donor = np.zeros(len(group), np.int64)
    if n_donors is not None:
        donors_of_groups = np.array_split(np.arange(n_donors), n_groups)
        donor = np.concatenate([np.resize(own, size) for own, size in zip(donors_of_groups, sizes, strict=True)])
    obs = pd.DataFrame(
        {"group": _labels(group, ""), "pseudotime": time, "donor": _labels(donor, "donor_")},
        index=numbered("cell_", len(group)),
    )
    return Cells(obs, progress, splicing, markers)


def draw_exons(
    n_genes: int, *, regime: str, delta_psi: float, changed_share: float, n_modules: int, rng: np.random.Generator
) -> Exons:
    """Draw a third each of alternative, included and excluded exons, and plant changes in the first kind."""
    truth = 3 * np.arange(n_genes) // n_genes
    alternative = rng.uniform(5, 30, (2, n_genes)) ** (1 if regime == "unimodal" else -1)
    included = np.array([rng.uniform(1, 30, n_genes), 1 / rng.uniform(1, 5, n_genes)])
    a, b = np.choose(truth, [alternative, included, included[::-1]])
    low, delta, module = a / (a + b), np.zeros(n_genes), np.full(n_genes, -1)

    changed = choose_share(np.flatnonzero(truth == 0), changed_share if delta_psi else 0, rng)
    margin = min(0.05, (1 - delta_psi) / 2)
    low[changed] = (low[changed] - delta_psi / 2).clip(margin, 1 - margin - delta_psi)
    delta[changed] = delta_psi
    module[changed] = np.arange(len(changed)) % n_modules
    return Exons(truth, low, delta, module, a + b)


def draw_donor_shifts(exons: Exons, n_donors: int, sd: float, rng: np.random.Generator) -> np.ndarray:
    """Draw each donor's shift of each exon's mean Psi: `sd` at one half, and less where there is less room."""
    room = np.minimum(exons.low, 1 - exons.low - exons.delta)
    # A symmetric Beta keeps the mean over donors exact, and Psi inside (0, 1).
    spread = np.minimum(2 * sd * np.sqrt(room * (1 - room)) / room, 0.5)
    shape = (1 / spread**2 - 1) / 2
    return room * (2 * rng.beta(shape, shape, (n_donors, len(room))) - 1)


def choose_markers(exons: Exons) -> np.ndarray:
    """Return the genes whose exons are nearest to constitutive, so that no exon of interest changes its coverage."""
    candidates = np.flatnonzero(exons.truth > 0)
    nearest_first = candidates[np.argsort(-np.abs(exons.low[candidates] - 0.5))]
    return nearest_first[: round(_MARKER_SHARE * len(exons.truth))]


def marker_molecules(activity: np.ndarray, n_markers: int) -> np.ndarray:
    """Return the mean molecules of markers that are dealt in turn to the columns of `activity`."""
    off, on = _MARKER_MOLECULES
    return off + (on - off) * activity[..., np.arange(n_markers) % activity.shape[-1]]


def choose_share(candidates: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Return a random share of the candidates; at least one, unless the share is 0."""
    return rng.permutation(candidates)[: max(round(share * len(candidates)), share > 0)]


def numbered(prefix: str, count: int) -> pd.Index:
    """Return names whose alphabetical order is their numerical order."""
    width = len(str(count - 1))
    return pd.Index([f"{prefix}{number:0{width}}" for number in range(count)], dtype=object)


def _labels(codes: np.ndarray, prefix: str) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index([f"{prefix}{n}" for n in range(codes.max() + 1)], dtype=object))


def _bump(time: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((time - centre) / width) ** 2)
