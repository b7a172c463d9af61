"""The ``scsplice`` command."""

from scsplice.cli._main import main

__all__ = ["main"]
