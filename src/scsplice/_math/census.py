"""Census: captured molecules from TPM, by taking the mean of a cell's lowly expressed genes as one molecule."""

import numpy as np
from numba import njit

MILLION = 1e6
MIN_TPM = 0.1
# TPM that was rounded for a text file misses a million by less. Rescaling it would move 0.10 and 10.00 over edges.
ROUNDING = 1e-3

# The mode of log10 TPM is one of -1.0, -0.9, ..., 9.9. Points past 6.1 lie beyond all values and cannot win.
_GRID = np.arange(-10, 62) / 10
_BINS_PER_STEP = 40
_BIN_WIDTH = 0.1 / _BINS_PER_STEP
_REACH = 6.0  # In bandwidths


# Plain loops throughout, since numba takes seconds to compile masks, `min` and `max` of arrays.
@njit(cache=True, nogil=True)
def count_molecules(indptr: np.ndarray, values: np.ndarray, molecules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's total molecules and the sum of its values; fill the zeroed `molecules` for each gene.

    Cell `i` owns `values[indptr[i]:indptr[i + 1]]`. A negative or non-finite value makes its total NaN.
    """
    totals, sums = np.zeros(len(indptr) - 1), np.zeros(len(indptr) - 1)
    for cell in range(len(totals)):
        row, out = values[indptr[cell] : indptr[cell + 1]], molecules[indptr[cell] : indptr[cell + 1]]
        genes, tpm = _nonzero(row)
        if not len(genes):
            continue
        total, n_negative = 0.0, 0
        for value in tpm:
            total, n_negative = total + value, n_negative + (value < 0)
        sums[cell] = total
        if n_negative or not np.isfinite(total):
            totals[cell] = np.nan
            continue
        scale = MILLION / total if abs(total / MILLION - 1) > ROUNDING else 1.0
        # In the input's precision, since 0.1 as float32 is above 0.1 as float64.
        floor, n = values.dtype.type(MIN_TPM), 0
        for at in range(len(genes)):
            genes[n], tpm[n] = genes[at], tpm[at] * scale
            n += tpm[n] > floor
        totals[cell] = _total(tpm[:n])
        for at in range(n):
            out[genes[at]] = tpm[at] * (totals[cell] / MILLION)
    return totals, sums


@njit(cache=True, nogil=True)
def _nonzero(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    genes, found, n = np.empty(len(row), np.uint32), np.empty(len(row)), 0
    for gene in range(len(row)):
        # Always writing saves a branch that could not be predicted.
        genes[n], found[n] = gene, row[gene]
        n += row[gene] != 0
    return genes[:n], found[:n]


@njit(cache=True, nogil=True, fastmath=True)
def _total(tpm: np.ndarray) -> float:
    n, logs = len(tpm), np.empty(len(tpm))
    tpm_sum, lowest, shifts, squares = 0.0, tpm[0], 0.0, 0.0
    for at in range(n):
        logs[at] = np.log(tpm[at]) / np.log(10.0)
        shift = logs[at] - logs[0]  # Squares of the logs themselves would cancel badly.
        tpm_sum, lowest, shifts, squares = tpm_sum + tpm[at], min(lowest, tpm[at]), shifts + shift, squares + shift**2
    if squares < 1e-18:
        return float(n)
    bandwidth = np.sqrt((squares - shifts**2 / n) / (n - 1)) * n**-0.2
    # With very few genes, the mode's grid point can lie below all of them.
    ceiling = max(10.0 ** _mode(logs, bandwidth), lowest)
    n_low, low_sum = 0, 0.0
    for value in tpm:
        n_low += value <= ceiling
        low_sum += value * (value <= ceiling)
    return n_low * tpm_sum / low_sum


@njit(cache=True, nogil=True)
def _mode(logs: np.ndarray, bandwidth: float) -> float:
    """Return the grid point where the exact Gaussian density is highest."""
    rough = _binned_density(logs, bandwidth)
    # For each value, binning errs by at most width^2 / 8 times the kernel's curvature; its tail is cut off too.
    error = len(logs) * ((_BIN_WIDTH / bandwidth) ** 2 / 8 + np.exp(-0.5 * _REACH**2))
    peak, n_candidates, mode, highest = 0.0, 0, 0.0, -1.0
    for density in rough:
        peak = max(peak, density)
    for density in rough:
        n_candidates += density >= peak - 2 * error
    for at in range(len(_GRID)):
        if rough[at] >= peak - 2 * error:
            exact = 0.0
            for value in logs[: len(logs) * (n_candidates > 1)]:
                exact += np.exp(-0.5 * ((value - _GRID[at]) / bandwidth) ** 2)
            if exact > highest:
                mode, highest = _GRID[at], exact
    return mode


@njit(cache=True, nogil=True, fastmath=True)
def _binned_density(logs: np.ndarray, bandwidth: float) -> np.ndarray:
    reach = int(_REACH * bandwidth / _BIN_WIDTH) + 1
    weights = np.zeros(len(_GRID) * _BINS_PER_STEP + 2 * reach)
    for value in logs:
        position = (value - _GRID[0]) / _BIN_WIDTH + reach
        left = int(position)
        weights[left] += left + 1 - position
        weights[left + 1] += position - left
    kernel, density = np.empty(2 * reach + 1), np.empty(len(_GRID))
    for offset in range(reach + 1):
        kernel[reach - offset] = kernel[reach + offset] = np.exp(-0.5 * (offset * _BIN_WIDTH / bandwidth) ** 2)
    for point in range(len(_GRID)):
        window, total = weights[point * _BINS_PER_STEP :], 0.0
        for at in range(len(kernel)):
            total += kernel[at] * window[at]
        density[point] = total
    return density
