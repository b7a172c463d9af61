"""Compile the kernels that a run needs last, by using them on two cells. They reach the run through numba's cache."""

import numpy as np
from scipy import sparse

from scsplice._core.block import Block
from scsplice._math import kruskal
from scsplice._math.molecules import autocorrelation, regression, strata, weights


def compile_tests() -> None:
    """Call each kernel of the tests with the types that they give it."""
    one, cells, reads = np.ones(1, np.int64), np.arange(2, dtype=np.int32), np.ones(2, np.int32)
    block = Block(0 * one, one, one, np.array([0, 2]), cells, np.full(2, 0.5), reads, reads, n_cells=2)
    weighted = weights.weigh(block, np.ones(2), cells, 2)
    found = strata.of_cells(
        block, weighted, cells, cells, np.empty((2, 0)), weights.levels(block, weighted, cells, 2)
    ).merged(cells)
    regression.fit(found, regression.Design((regression.Term(cells),), (), np.empty((0, 0))))
    kruskal.statistic(block, cells, kruskal.group_sizes(block, cells, 2) > 0)
    autocorrelation.test(block, weighted, autocorrelation.edges(sparse.csr_matrix(np.ones((2, 2)))))
