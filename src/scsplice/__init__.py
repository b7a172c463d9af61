"""Alternative splicing in single cells."""

from importlib.metadata import version

from scsplice import datasets, get, io, pl, pp, sim, theory, tl
from scsplice._concat import concat
from scsplice._core.settings import settings
from scsplice._report._page import report

__version__ = version("scsplice")
__all__ = ["concat", "datasets", "get", "io", "pl", "pp", "report", "settings", "sim", "theory", "tl"]
