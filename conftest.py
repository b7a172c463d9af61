"""Set-up for the tests and for the examples in docstrings."""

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
def _example_names_and_closed_figures(doctest_namespace):
    doctest_namespace.update(sp=sp, np=np, pd=pd)
    yield
    plt.close("all")
