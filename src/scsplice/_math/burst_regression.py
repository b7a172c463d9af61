"""How much of the binary share is explained by transcriptional bursts, and how much by reads."""

import numpy as np

# The last model has seven coefficients, and would fit as many events perfectly.
MIN_EVENTS = 8


def r_squared_by_model(
    binary_share: np.ndarray, size: np.ndarray, frequency: np.ndarray, reads: np.ndarray
) -> dict[str, float]:
    """Fit logit(binary share) to log(1 + predictor) by least squares. ``*`` adds the pairwise products."""
    response = np.log(binary_share / (1 - binary_share))
    size, frequency, reads = np.log1p([size, frequency, reads])
    bursts = [size, frequency, size * frequency]
    models = {
        "size": [size],
        "frequency": [frequency],
        "size * frequency": bursts,
        "reads": [reads],
        "size * frequency * reads": [*bursts, reads, size * reads, frequency * reads],
    }
    return {name: _r_squared(response, predictors) for name, predictors in models.items()}


def _r_squared(response: np.ndarray, predictors: list[np.ndarray]) -> float:
    if np.ptp(response) == 0:
        return np.nan
    design = np.column_stack([np.ones(len(response)), *predictors])
    residuals = response - design @ np.linalg.lstsq(design, response)[0]
    return float(1 - residuals.var() / response.var())
