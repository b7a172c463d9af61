"""Some events' observations with the model's weights, as cells x events matrices."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice._core import resolve
from scsplice._core.block import Block
from scsplice._core.driver import Observations
from scsplice._core.resolve import Data, Groups
from scsplice._math.molecules import weights
from scsplice._model.technical import technical_model


class Weighed(NamedTuple):
    """Two matrices with the same entries. At any depth, the second averages the first times true Psi."""

    weight: sparse.csc_matrix
    weighted_psi: sparse.csc_matrix


def weighed(data: Data, positions: np.ndarray, groups: Groups, mask: str | None) -> Weighed:
    """Weigh the cells that have a group by their molecules or, where the data hold Psi alone, equally."""
    codes, n_groups = groups.codes, len(groups.names)
    observations = Observations(resolve.splicing(data), mask=mask, cells=codes >= 0, events=positions)
    kappa = technical_model(data, store_fit=False).kappa() if observations.has_counts else None

    def kernel(block: Block) -> list[sparse.csc_matrix]:
        if kappa is None:
            return [block.matrix(np.ones(len(block.psi))), block.matrix(block.psi)]
        found = weights.weigh(block, kappa, codes, n_groups)
        return [block.matrix(each.astype(np.float64)) for each in (found.weight, found.weighted_psi)]

    parts = zip(*observations.each(kernel, "Weights"), strict=True)
    return Weighed(*(sparse.hstack(each, format="csc") for each in parts))
