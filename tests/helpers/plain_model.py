"""The equations of docs/model.md in plain NumPy, for one event, with every constant written out."""

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, logsumexp, rel_entr


def evidence(included, skipped, group_size, tables, rung):
    """Equation 3 at one rate, for cassette exons: the log likelihood of each shape, up to a constant."""
    bins = tables.bin_of[np.minimum([included, skipped], len(tables.bin_of) - 1)]
    pair, n = bins[0] * tables.of_level.shape[2] + bins[1], len(included)
    rough_mean = round(4 * np.mean(included / (included + 2 * skipped)))
    level = np.r_[tables.level_of[pair], np.zeros(group_size - n, int)]
    of_depths = tables.of_level[rung, rough_mean, level].sum(axis=0, dtype=float) * min(1, 100 / n)
    of_ratios = tables.of_pair[rung, tables.coarse_of[of_depths.argmax()], pair].sum(axis=0, dtype=float)
    return logsumexp(of_depths) + of_ratios * min(1, 1000 / n)


def rho(included, skipped, kappa, level):
    """Equation 9, for cassette exons."""
    depth = included / 2 + skipped
    psi, sampling = included / 2 / depth, (1 + kappa) / (np.maximum(depth, 1) + kappa)
    excess, room = 2 * 0.1 / 4, 2 / 4
    for own in (level == each for each in np.unique(level)):
        say = (1 - sampling[own]) ** 2
        if say.sum() > 0:
            mean = np.average(psi[own], weights=say)
            most = mean * (1 - mean) * (1 - (say**2).sum() / say.sum() ** 2)
            excess += say @ ((psi[own] - mean) ** 2 - most * sampling[own])
            room += most * say @ (1 - sampling[own])
    return np.clip(excess / room, 0.01, 1)


def weights(included, skipped, kappa, rho, mean):
    """Equations 8 and 10 for one cell of a cassette exon: the fields of `Weighted`."""
    kept = np.arange(0 if skipped else 1, included + 1)
    chance, depth = stats.binom.pmf(kept, included, 0.5), kept + skipped

    def w(depth):
        return 1 / (rho + (1 - rho) * (1 + kappa) / (depth + kappa))

    rest = np.maximum(depth - 1, 1)
    fall = w(rest) / rest - w(depth) / depth
    variance = w(depth) * (1 - (1 - rho) * (1 - mean) / 2 * w(depth) / (depth + kappa))
    return chance @ np.transpose(
        [w(depth), w(depth) * kept / depth, variance, fall * depth * rest, fall * kept * skipped]
    )


def umi_weights(included, skipped, twice, rho):
    """Equation 28 for one cell of a cassette exon: the weight and the weighted Psi."""

    def f(n, m):
        rest = max(n - 1 - twice, 0)
        others = max(m, 0) + rest / 2
        deviation = min(np.sqrt(rest * (1 - twice)) / 2, others)
        return np.mean(1 / (1 + rho * (others + np.array([-1, 1]) * deviation)))

    including = f(included, skipped) * included / 2
    return including + skipped * (
        (1 - twice) * f(included + 1, skipped - 1) + twice * f(included + 2, skipped - 1)
    ), including


def levels(weighted, level):
    """Equations 11 to 13: each level's mean, size and shielded share."""
    found = []
    for own in (level == each for each in np.unique(level)):
        w, wy, v, pairs, mixed = (values[own].astype(float) for values in weighted)
        psi = wy.sum() / w.sum()
        shielded = np.clip((pairs.sum() - mixed.sum() / (psi * (1 - psi))) / w.sum(), 0, 1)
        variance, n = v.sum() * (1 + 1.4 * shielded), w.sum() ** 2 / (w @ w)
        squares = ((wy - psi * w) ** 2).sum()
        observed, expected = n * squares / variance, (n - 1) * psi * (1 - psi)
        binary = min(n * squares / (expected * (w @ w)), 1)
        found.append((psi, shielded, w.sum() ** 2 / variance, observed, expected, 4 * (1 - binary) ** 3 + 0.2))
    psi, shielded, size, observed, expected, borrowed = np.transpose(found)
    pooled = (observed.sum() + 1) / (expected.sum() + 1)
    return psi, size * (expected + borrowed) / (observed + borrowed * pooled), shielded


def together(n_cells, size, psi):
    """Equation 14: the size and the mean of several strata."""
    return n_cells.sum() ** 2 / (n_cells**2 / size).sum(), np.average(psi, weights=n_cells)


def deviance(psi, size, fixed, random):
    """Equation 15, for strata x columns of fixed and of standard normal effects."""
    both = np.hstack([fixed, random])

    def penalised(beta):
        mean = expit(both @ beta)
        return 2 * size @ (rel_entr(psi, mean) + rel_entr(1 - psi, 1 - mean)) + (beta[fixed.shape[1] :] ** 2).sum()

    return optimize.minimize(penalised, np.zeros(both.shape[1])).fun


def neighbour_sums(weighted, cells, graph):
    """The sums of equation 22 over pairs of observed cells, for a dense symmetric graph."""
    w, wy, v = (values.astype(float) for values in weighted[:3])
    z, near = wy - w * wy.sum() / w.sum(), graph[np.ix_(cells, cells)]
    steps = [z**2 @ np.diag(np.linalg.matrix_power(graph, power))[cells] for power in (2, 3)]
    return z @ near @ z / 2, z**2 @ near**2 @ z**2 / 2, v @ near**2 @ v / 2, z @ z, v.sum(), *steps
