"""Every example of the manual runs."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in sorted(Path(__file__).parents[1].glob("docs/*.md")) if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.filterwarnings("ignore:The set_bad function:PendingDeprecationWarning")  # Raised by scanpy.pl.
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # Tracebacks then name the page's own line.
        exec(compile(padding + block[1], page, "exec"), names)
    plt.close("all")  # Some are scanpy's, which need not pickle as ours must.
