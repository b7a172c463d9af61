"""Run the command line as ``python -m scsplice``."""

import sys

from scsplice.cli import start

if __name__ == "__main__":
    sys.exit(start())
