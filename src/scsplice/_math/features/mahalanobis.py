"""Distances from the centre of a cloud of points, in units of its spread."""

import numpy as np


def mahalanobis(points: np.ndarray) -> np.ndarray:
    """Return each row's distance from the mean of the rows. A direction with no spread adds nothing."""
    centred = points - points.mean(axis=0)
    # Through the SVD, since two groups' values are so alike that their covariance is hard to invert.
    directions, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    has_spread = spreads > 1e-10 * np.linalg.norm(points)
    return np.sqrt((len(points) - 1) * (directions[:, has_spread] ** 2).sum(axis=1))
