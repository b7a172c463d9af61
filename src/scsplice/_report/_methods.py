"""Which steps ran, with what parameters and versions, and which papers they come from."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from scsplice._core import labels, resolve, store
from scsplice._core.resolve import Data

_LIBRARIES = ("scsplice", "scanpy", "anndata", "mudata", "numpy", "scipy", "pandas", "numba", "matplotlib")
_FILES = ("annotation", "genome", "path", "bigwig")
_MAIN_STEPS = {
    "modality": "the shape of each event's distribution",
    "differential": "differences between groups, by the molecule model",
    "kruskal": "differences between groups, by ranks",
    "trend": "changes along pseudotime",
    "autocorrelation": "agreement between neighbouring cells",
    "waypoints": "the map of distributions",
}
_PAPERS = {
    "coverage": "Buen Abad Najar CF, Yosef N, Lareau LF (2020). Coverage-dependent bias creates the appearance of "
    "binary splicing in single cells. eLife 9:e54603.",
    "expedition": "Song Y, Botvinnik OB, Lovci MT, et al. (2017). Single-cell alternative splicing analysis with "
    "Expedition reveals splicing dynamics during neuron differentiation. Molecular Cell 67:148-161.",
    "census": "Qiu X, Hill A, Packer J, et al. (2017). Single-cell mRNA quantification and differential analysis "
    "with Census. Nature Methods 14:309-315.",
    "psix": "Buen Abad Najar CF, Burra P, Yosef N, Lareau LF (2022). Identifying cell state-associated alternative "
    "splicing events and their coregulation. Genome Research 32:1385-1397.",
    "kruskal": "Kruskal WH, Wallis WA (1952). Use of ranks in one-criterion variance analysis. Journal of the American "
    "Statistical Association 47:583-621.",
    "geary": "Geary RC (1954). The contiguity ratio and statistical mapping. The Incorporated Statistician 5:115-146.",
    "simes": "Simes RJ (1986). An improved Bonferroni procedure for multiple tests of significance. Biometrika "
    "73:751-754.",
    "fdr": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
}
# By tool, or by tool and method: what the step does, and the paper that it comes from.
_STEPS: dict[str, tuple[str, str | None]] = {
    "simulate": ("The cells were simulated.", "coverage"),
    "find_events": ("Events were assembled from splice junctions.", "expedition"),
    "find_events transcripts": ("Events were counted from whole transcripts, with each molecule once.", None),
    "add_events": ("Given events were counted from splice junctions.", None),
    "validate_splice_sites": ("Splice sites were checked against the genome.", "expedition"),
    "calculate_qc_metrics": ("Reads, observed share and binary share were counted per cell and event.", None),
    "filter_events": ("Events were selected by the limits given.", None),
    "gaussian_neighbors": ("Neighbouring cells were weighted by a Gaussian of their distance.", "coverage"),
    "census": ("Each cell's mRNA molecules were estimated from TPM by Census.", "census"),
    "coverage_rate": ("Reads per junction per molecule were estimated from constitutive junctions.", "coverage"),
    "filter_molecules": ("Observations with enough molecules and reads were flagged.", "coverage"),
    "filter_reads": ("Observations with enough reads were flagged.", "coverage"),
    "filter_junctions": ("Observations whose junction counts agree were flagged, as in outrigger.", "expedition"),
    "fit_technical": ("The coverage rate and the spread of amplification were fitted.", None),
    "psi": ("Psi was stored for each observed cell.", None),
    "modality molecules": ("Modalities were assigned by a model of captured molecules and their reads.", None),
    "modality anchor": ("Modalities were assigned by anchor's Bayes factors, from Psi at face value.", "expedition"),
    "modality quartiles": ("Modalities were assigned from the quartiles of Psi at face value.", "coverage"),
    "differential": ("Mean Psi was compared between groups, weighting cells by their molecules.", None),
    "kruskal": (
        "Groups were compared by the Kruskal-Wallis test. Where there are counts, the p-value is the larger of "
        "its own and that of a test of weighted means, which allows for coverage.",
        "coverage",
    ),
    "trend": ("Mean Psi was tested for change along a cell column, weighting cells by their molecules.", None),
    "autocorrelation molecules": ("Neighbours' Psi was tested for agreement, weighting cells by molecules.", None),
    "autocorrelation geary": ("Neighbours' Psi was tested for agreement by Geary's C, with permutations.", "coverage"),
    "psix": ("Events were scored by the likelihood of each cell's Psi given its neighbours'.", "psix"),
    "modules": ("Events that change together were grouped into modules.", "psix"),
    "smooth": ("Psi was smoothed over neighbours, for pictures only.", None),
    "binary_share": ("The share of binary observations was set against coverage.", "coverage"),
    "correlated_genes": ("Psi was correlated with the expression of genes.", "expedition"),
    "kmeans_outliers": ("Cells that cluster apart from their group were flagged.", "expedition"),
    "compare_bulk": ("Single cells were compared with bulk samples.", "expedition"),
    "waypoints": ("Each distribution was placed by its shares of excluding and including cells.", "expedition"),
}


class Step(NamedTuple):
    """A step that ran. It is stale if cells were added or removed afterwards; `changed` lists overwritten columns."""

    key: str
    tool: str
    description: str
    params: dict[str, Any]
    is_stale: bool
    changed: list[str]


def describe_methods(data: Data) -> dict[str, Any]:
    """Return the `steps` that ran, the main ones `not_run`, the `papers` to cite and the `versions` in use."""
    steps, cited = [], {"coverage"}  # The verdict rests on that paper.
    for adata in resolve.modalities(data).values():
        cells = store.fingerprint(adata.obs_names)
        for key, record in store.records(adata).items():
            general = _STEPS.get(record.tool, ("", None))
            description, paper = _STEPS.get(f"{record.tool} {record.params.get('method')}", general)
            params = {name: _without_folder(name, value) for name, value in record.params.items() if name != "inputs"}
            changed = labels.changed(data, key, record.params)
            steps.append(Step(key, record.tool, description, params, record.cells != cells, changed))
            cited |= {str(paper), record.tool, str(record.params.get("method"))} & set(_PAPERS)
            cited |= {"simes", "fdr"} if record.tool in store.TESTS else set()
    # Files do not keep the order in which steps ran, so they are listed in that of the workflow.
    order = list(dict.fromkeys(name.split()[0] for name in _STEPS))
    steps.sort(key=lambda step: order.index(step.tool) if step.tool in order else len(order))
    return {
        "steps": steps,
        "not_run": {tool: aim for tool, aim in _MAIN_STEPS.items() if all(step.tool != tool for step in steps)},
        "papers": [text for name, text in _PAPERS.items() if name in cited],
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def _without_folder(name: str, value: Any) -> Any:
    """Keep only a file's name. Its folder means nothing to a reader, and may be a temporary one."""
    return Path(value).name if isinstance(value, str) and (name in _FILES or Path(value).is_absolute()) else value
