"""Each cell's Psi, borrowed from its neighbours."""

import numpy as np
from scipy import sparse

from scsplice._core.block import Block
from scsplice._math.molecules import weights


def neighbourhoods(graph: sparse.csr_matrix) -> sparse.csr_matrix:
    """Scale each row to a largest weight of 1, and give the cell itself that weight."""
    others = (graph - sparse.diags(graph.diagonal())).tocsr()
    largest = others.max(axis=1).toarray().ravel()
    return (sparse.diags(1 / np.where(largest > 0, largest, 1)) @ others + sparse.identity(graph.shape[0])).tocsr()


def smooth(block: Block, kappa: np.ndarray, near: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Return the neighbourhood's mean Psi and its standard error, events x cells; NaN where it has no read."""
    weighted = weights.weigh(block, kappa, np.zeros(block.n_cells, np.int32), 1, pairs=False)
    total = (near @ block.matrix(weighted.weight)).toarray()
    total[total == 0] = np.nan
    psi = np.clip((near @ block.matrix(weighted.weighted_psi)).toarray() / total, 0, 1)
    size = total**2 / (near.power(2) @ block.matrix(weighted.variance)).toarray()
    # Jeffreys' prior keeps an error for a few molecules that all agree.
    centre = (size * psi + 0.5) / (size + 1)
    return psi.T, np.sqrt(centre * (1 - centre) / (size + 2)).T
