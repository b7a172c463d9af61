"""Alternative splicing in single cells."""

from importlib.metadata import version

from scsplice import datasets, get, io, pl, pp, sim, theory, tl
from scsplice._core.settings import settings

__version__ = version("scsplice")
__all__ = ["datasets", "get", "io", "pl", "pp", "settings", "sim", "theory", "tl"]
