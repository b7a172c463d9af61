"""The tutorials and the README's example run."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_draws(path, request, tmp_path, monkeypatch):
    if "sp.datasets" in path.read_text("utf-8"):
        monkeypatch.setenv("SCSPLICE_DATA_DIR", str(request.getfixturevalue("dataset_cache")))
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_readme_example_draws_its_picture(dataset_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert (tmp_path / "chen.png").stat().st_size > 50_000
