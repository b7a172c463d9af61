"""Check the numbers that the formulas take, and broadcast them."""

import numpy as np
from numpy.typing import ArrayLike

_MOST_MOLECULES = 1_000_000
# The least and greatest value of each argument, and whether it is a count.
_RANGES = {
    "observed": (0, 1, False),
    "psi": (0, 1, False),
    "delta": (0.001, 1, False),
    "capture": (0.0001, 1, False),
    "level": (1e-9, 1, False),
    "confidence": (0.5, 0.999999, False),
    "captured": (1, _MOST_MOLECULES, True),
    "molecules": (1, _MOST_MOLECULES, True),
}


def checked(**arguments: ArrayLike | None) -> dict[str, np.ndarray]:
    """Return the arguments that were given as float arrays of one shape, or say which is out of range."""
    arrays = {name: np.asarray(value, dtype=float) for name, value in arguments.items() if value is not None}
    for name, values in arrays.items():
        low, high, is_count = _RANGES[name]
        wrong = values[~((values >= low) & (values <= high)) | (is_count & (values != np.rint(values)))]
        if wrong.size:
            kind = "a whole number" if is_count else "a number"
            raise ValueError(f"`{name}` must be {kind} from {low:,} to {high:,}, not {wrong[0]:g}.")
    try:
        return dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
    except ValueError as error:
        shapes = ", ".join(f"`{name}` {values.shape}" for name, values in arrays.items() if values.ndim)
        raise ValueError(f"The shapes {shapes} do not broadcast. For a table, write `values[:, None]`.") from error


def check_cell_size(molecules: np.ndarray, most: int) -> None:
    """Refuse cells so large that the paper's sum over their molecules would take very long."""
    if (molecules > most).any():
        raise ValueError(
            f"The paper's formula takes cells of up to {most:,} molecules (`molecules`, or `captured / capture`). "
            "Beyond, use `method='binomial'`."
        )
