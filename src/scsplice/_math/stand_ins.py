"""Find a group's stand-ins: the cells that some genes alone would put in it."""

import numpy as np

# Spare clusters let a small group be found beside large ones. With many, their naming would bring the circle back.
_SPARE_PARTS, _STARTS = 3, 4


def stand_ins(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Cluster the cells anew by their `scores`, and give each cluster the group that most of its cells have.

    The groups only name the clusters. A classifier trained on them would learn the chance likeness between these
    genes and the tested ones, which is what made the groups.
    """
    from sklearn.cluster import KMeans

    cells, n_groups = np.flatnonzero(codes >= 0), codes.max() + 1
    n_parts = min(n_groups + _SPARE_PARTS, len(np.unique(scores[cells], axis=0)))
    parts = KMeans(n_parts, n_init=_STARTS, random_state=0).fit_predict(scores[cells])
    shared = np.bincount(parts * n_groups + codes[cells], minlength=n_parts * n_groups).reshape(n_parts, n_groups)
    found = codes.copy()
    found[cells] = shared.argmax(axis=1)[parts]
    return found
