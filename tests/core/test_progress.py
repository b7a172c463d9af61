import io
import sys

import pytest

from scsplice._core.parallel import progress


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_bar_is_drawn_only_where_someone_watches(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("scsplice._core.parallel.settings.progress", True)
    with progress(3, "Work") as bar:
        bar.refresh()
    assert ("Work" in stream.getvalue()) == is_terminal
