"""Sphinx settings, and the pages that are made at build time: API, gallery and tutorials."""

import doctest
import fnmatch
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import scsplice as sp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
import example_files

project = "scsplice"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
exclude_patterns = ["_build"]
default_role = "literal"
autodoc_typehints = "none"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"

GENERATED = Path(__file__).parent / "generated"
TASKS = {
    "Find what changes": "tl.differential tl.trend tl.autocorrelation tl.modality get.results get.markers report",
    "Read your data": "io.read_starsolo io.read_star io.read_bam io.read_junctions io.read_transcripts pp.attach "
    "io.read_cells io.read_expression io.read_psi io.from_junctions io.from_transcripts io.from_counts io.from_psi "
    "io.from_qpcr datasets.*",
    "Find and count events": "pp.find_events pp.calculate_qc_metrics get.psi tl.psi pp.add_events io.read_events "
    "pp.filter_events pp.validate_splice_sites pp.pool concat",
    "Draw results": "pl.dotplot pl.heatmap pl.sashimi pl.transcripts pl.violin pl.volcano pl.umap pl.embedding "
    "pl.trend get.trend pl.pseudotime pl.modality pl.qq pl.pre_mrna",
    "Interpret hits": "*.annotate_consequences *.score_events *.regulators *.correlated_genes* pl.psi_vs_gene",
    "Save, and work beyond memory": "io.write_table io.*_lazy settings",
    "Arrange cells and events": "tl.pca tl.ica tl.smooth pp.gaussian_neighbors *.modules tl.non_de_genes "
    "*.kmeans_outliers",
    "Plan a study": "*.power sim.simulate* sim.write_* theory.* pl.p_* pl.likelihood_width pl.molecules_needed "
    "*.sweep_* sim.half_binary",
    "Check coverage": "*.binary_share *.sampling pl.psi_distributions *technical *.census *.coverage_rate "
    "pl.molecules_vs_reads tl.filter_* *.evaluate_filter *.dataset_summary *.bimodality_table *.burst_regression",
    "Compare distributions": "*.waypoints *.voyage* *.switch* *.modality_* *.permuted_modalities *bulk*",
    "Describe exons": "pp.annotate_* *feature* get.constitutive_exons io.from_exons io.write_proteins *propert*",
    "Published tests": "tl.kruskal tl.psix",
}


def write_api():
    """List every public name under the first task that takes it, in the order of the task's patterns."""
    modules = (sp.io, sp.pp, sp.tl, sp.get, sp.pl, sp.sim, sp.theory, sp.datasets, sp)
    names = [
        f"{module.__name__}.{name}".removeprefix("scsplice.")
        for module in modules
        for name in module.__all__
        if not isinstance(getattr(module, name), type(sp))
    ]
    lines = ["API", "===", ""]
    for task, patterns in TASKS.items():
        own = list(dict.fromkeys(name for pattern in patterns.split() for name in fnmatch.filter(names, pattern)))
        lines += [task, "-" * len(task), "", ".. autosummary::", "   :toctree: api", ""]
        lines += [*(f"   scsplice.{name}" for name in own), ""]
        names = [name for name in names if name not in own]
    if names:
        raise ValueError(f"Give {names} a task in TASKS.")
    (GENERATED / "api.rst").write_text("\n".join(lines), "utf-8")


def write_gallery():
    """Draw each plot by running the example in its docstring."""
    plt.switch_backend("agg")
    lines = ["# Plot gallery", "Each picture shows the example of its function, on simulated data."]
    for name in sp.pl.__all__:
        examples = doctest.DocTestParser().get_examples(getattr(sp.pl, name).__doc__)
        code = "".join(example.source for example in examples)
        with TemporaryDirectory() as folder, chdir(folder):
            names = example_files.prepare(Path(folder)) if example_files.uses_own_files(code) else {}
            exec(code, {"sp": sp, "np": np, "pd": pd} | names)
        plt.savefig(GENERATED / f"{name}.png", dpi=100, bbox_inches="tight")
        plt.close("all")
        lines += [f"## {name}", f"{{func}}`scsplice.pl.{name}`", f"![{name}]({name}.png)", f"```python\n{code}```"]
    (GENERATED / "gallery.md").write_text("\n\n".join(lines), "utf-8")


def write_tutorials():
    """Copy the notebooks, since Sphinx reads only its own folder."""
    notebooks = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
    for notebook in notebooks:
        shutil.copy(notebook, GENERATED)
    names = "\n".join(notebook.stem for notebook in notebooks)
    (GENERATED / "tutorials.md").write_text(f"# Tutorials\n\n```{{toctree}}\n:maxdepth: 1\n\n{names}\n```\n", "utf-8")


GENERATED.mkdir(exist_ok=True)
write_api()
write_gallery()
write_tutorials()
