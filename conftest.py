"""Set-up for the tests and for the examples in docstrings."""

import pickle

import example_files
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import scsplice as sp

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _example_names_and_closed_figures(request, doctest_namespace):
    doctest_namespace.update(sp=sp, np=np, pd=pd)
    example = getattr(request.node, "dtest", None)
    if example and example_files.uses_own_files("".join(line.source for line in example.examples)):
        folder = request.getfixturevalue("tmp_path")
        request.getfixturevalue("monkeypatch").chdir(folder)
        doctest_namespace.update(example_files.prepare(folder))
    yield
    figures = [plt.figure(number) for number in plt.get_fignums()]
    plt.close("all")
    pickle.dumps(figures)  # The command renders its figures in another process.
