"""The ``scsplice`` command."""

from scsplice.cli._main import main, start

__all__ = ["main", "start"]
