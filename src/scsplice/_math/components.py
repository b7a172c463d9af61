"""Principal components of Psi that follow neither missingness nor depth."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice._core.block import Block
from scsplice._math.residuals import MAX_WEIGHT, weighted_residuals

_EXTRA_VECTORS = 14
_PASSES = 6


class Slab(NamedTuple):
    """Cells x events, for some events: weight x (Psi - the event's mean), and the weights. Missing is absent."""

    residuals: sparse.csr_matrix | np.ndarray
    weights: sparse.csr_matrix
    squares: np.ndarray  # Each cell's sum of squared residuals


class Components(NamedTuple):
    """Cells x components, events x components, and each component's share of the variance."""

    scores: np.ndarray
    loadings: np.ndarray
    variance_ratio: np.ndarray


# Applies a function to each slab, in order.
OverSlabs = Callable[[Callable[[Slab], np.ndarray]], Iterable[np.ndarray]]


def residuals(block: Block, min_cells: int) -> tuple[sparse.csc_matrix, sparse.csc_matrix]:
    """Return a slab's two matrices for a block. Events that are rare or constant get zeros."""
    residual, weight = weighted_residuals(block)
    used = block.per_entry((block.per_event(residual**2) > 1e-18) & (np.diff(block.indptr) >= min_cells))
    # Only the ratios of the weights matter, and only roughly, so a byte for each will do.
    coarse = np.rint(weight * used * (255 / MAX_WEIGHT)).astype(np.uint8)
    return block.matrix((residual * used).astype(np.float32)), block.matrix(coarse)


def slab_of(blocks: Iterable[tuple[sparse.csc_matrix, sparse.csc_matrix]]) -> Slab:
    """Join the `residuals` of some blocks."""
    values, weights = (sparse.hstack(parts, format="csc") for parts in zip(*blocks, strict=True))
    squares = np.bincount(values.indices, values.data**2, values.shape[0]).astype(np.float32)[:, None]
    if 2 * values.nnz > np.prod(values.shape):  # An array is then the smaller form, and far faster to multiply.
        return Slab(values.toarray(), weights, squares)
    values, weights = values.tocsr(), weights.tocsr()
    weights.indices = values.indices  # They are equal, and would take four bytes an entry.
    return Slab(values, weights, squares)


def principal(over_slabs: OverSlabs, n_comps: int, rng: np.random.Generator) -> Components:
    """Find up to `n_comps` components.

    The axes are fitted with every cell scaled to the same length, so that deep cells do not make their own. A cell's
    score is then a least-squares fit to the events that it has: more reads make it more precise, not larger.
    """
    lengths = np.sqrt(sum(over_slabs(lambda slab: slab.squares)))
    if not np.any(lengths):
        raise ValueError("No event varies over at least `min_cells` cells. Give more events, or lower `min_cells`.")
    # A cell with hardly any observation is not scaled all the way up.
    scale = 1 / np.hypot(lengths, np.median(lengths[lengths > 0]) / 4).astype(np.float32)

    def gram(vectors: np.ndarray) -> np.ndarray:
        scaled = np.ascontiguousarray(scale * vectors)
        return scale * sum(over_slabs(lambda slab: slab.residuals @ (slab.residuals.T @ scaled)))

    variances, vectors = _leading_eigenvectors(gram, len(scale), n_comps, rng)
    scaled = np.ascontiguousarray(scale * vectors / np.sqrt(variances), dtype=np.float32)
    loadings = np.vstack(list(over_slabs(lambda slab: slab.residuals.T @ scaled)))

    def project(slab: Slab) -> np.ndarray:
        own = slab.residuals.T @ scaled
        typical_weight = np.maximum(slab.weights.T @ scale**2 / (scale**2).sum(), 1e-12)
        return np.stack([slab.residuals @ own, slab.weights @ (own**2 / typical_weight)])

    projection, information = np.asarray(sum(over_slabs(project)))
    # The small ridge keeps a cell with next to no information at the centre.
    scores = projection / (information + 0.02 * information.mean(axis=0))
    seen = information.any(axis=1)
    scores[seen] -= scores[seen].mean(axis=0)
    scores *= np.sqrt(variances) / np.maximum(np.linalg.norm(scores, axis=0), 1e-12)  # Later components vary less.
    signs = np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(len(variances))])
    return Components(scores * signs, loadings * signs, variances / ((lengths * scale) ** 2).sum())


def _leading_eigenvectors(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, n_wanted: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Solve a positive semi-definite matrix by block Krylov iteration (Musco and Musco 2015), or whole if small."""
    width = n_wanted + _EXTRA_VECTORS
    if size <= 2 * width * _PASSES:
        basis = np.eye(size, dtype=np.float32)
        projected = multiply(basis).astype(np.float64)
    else:
        basis, projected = np.zeros((size, width * _PASSES), np.float32), np.zeros((width * _PASSES,) * 2)
        block, done = rng.standard_normal((size, width), dtype=np.float32), 0
        for _ in range(_PASSES):
            block = _new_directions(block, basis[:, :done])
            if not block.size:
                break
            span = slice(done, done + block.shape[1])
            basis[:, span], block, done = block, multiply(block), span.stop
            projected[span, :done] = block.T @ basis[:, :done]
    values, vectors = np.linalg.eigh(projected, UPLO="L")
    leading = np.flatnonzero(values > 1e-5 * values[-1])[::-1][:n_wanted]
    return values[leading], basis @ vectors[:, leading].astype(np.float32)


def _new_directions(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of what `block` adds to `basis`."""
    for _ in range(2):  # The second round removes the rounding errors of the first.
        negligible = 1e-10 * np.einsum("ij,ij->j", block, block).max(initial=0)
        rest = (block - basis @ (basis.T @ block)).astype(np.float64)
        sizes, axes = np.linalg.eigh(rest.T @ rest)
        kept = sizes > negligible
        block = (rest @ (axes[:, kept] / np.sqrt(sizes[kept]))).astype(np.float32)
    return block


def independent(values: np.ndarray, n_comps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return FastICA's sources (cells x components) and mixing matrix, the strongest component first."""
    from sklearn.decomposition import FastICA

    # One component at a time: those that stand out settle even if the rest are Gaussian noise, where any axis will do.
    model = FastICA(min(n_comps, *values.shape), algorithm="deflation", random_state=int(rng.integers(2**31)))
    sources = model.fit_transform(values.astype(np.float64))
    order = np.argsort(-np.linalg.norm(model.mixing_, axis=0))
    return sources[:, order], model.mixing_[:, order]
