"""Sphinx settings, and the pages that are made at build time: API, gallery and tutorials."""

import doctest
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import scsplice as sp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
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


def write_api():
    """List every public name."""
    lines = ["API", "===", ""]
    for module in (sp.io, sp.pp, sp.tl, sp.get, sp.pl, sp.sim, sp.theory, sp.datasets, sp):
        lines += [module.__name__, "-" * 30, "", ".. autosummary::", "   :toctree: api", ""]
        names = [name for name in module.__all__ if not isinstance(getattr(module, name), type(sp))]
        lines += [*(f"   {module.__name__}.{name}" for name in names), ""]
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
