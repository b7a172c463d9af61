"""What a neighbour graph says about samples: which of them it sets apart, and whether their Psi follows that."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from scsplice._core.resolve import Data, Graph
from scsplice._math.molecules.regression import Design, Term
from scsplice._math.molecules.strata import Strata
from scsplice._model.design import Question
from scsplice._model.samples import Samples
from scsplice._model.study import Study

_SETS_APART = 0.2  # The correlation of an axis between neighbouring cells
_MOST_AXES = 4
FEWEST_SAMPLES = 4  # With fewer, an axis leaves next to nothing from which to measure their scatter.


class _Found(NamedTuple):
    pval: np.ndarray


def sample_axes(graph: Graph, sample: np.ndarray) -> np.ndarray:
    """Return samples x axes: the directions along which the graph sets samples apart, strongest first."""
    cells = np.flatnonzero(graph.cells & (sample >= 0))
    member = sparse.csr_matrix((np.ones(len(cells)), (cells, sample[cells])), (len(sample), sample.max() + 1))
    links = (member.T @ (graph.weights + graph.weights.T) @ member).toarray()
    degree = links.sum(axis=1)
    scale = np.divide(1, np.sqrt(degree), out=np.zeros(len(degree)), where=degree > 0)
    values, vectors = np.linalg.eigh((links - np.outer(degree, degree) / max(degree.sum(), 1)) * np.outer(scale, scale))
    axes = (vectors * scale[:, None])[:, values > _SETS_APART][:, ::-1] * np.sqrt(degree.sum())
    return axes[:, : np.clip((np.count_nonzero(degree) - 1) // 2, 1, _MOST_AXES)]


def between_samples(data: Data, graph: Graph, samples: Samples, axes: np.ndarray, mask: str | None) -> np.ndarray:
    """Return the p-values of Psi along these axes, with samples as the units."""
    part = np.where(graph.cells, samples.codes, -1)
    question = Question(["the graph"], part, np.arange(len(axes)), axes, np.zeros(len(part), np.int32))
    study = Study(data, question, covariates=None, replicate=samples.column, mask=mask)
    study.prepare()
    every = np.arange(len(study.part))
    along = tuple(Term(0 * every, axis[study.part]) for axis in axes.T)
    layout = study.layout(every, every, Design(study.null(every), (along,), np.empty((0, 0))))

    def analysis(strata: Strata, df: np.ndarray) -> _Found:
        return _Found(study.test(strata, layout, df[:, 0])[0].test()[1])

    return study.run([analysis], "Between samples")[0].pval
