"""Run the command line as ``python -m scsplice``."""

import sys

from scsplice.cli import main

if __name__ == "__main__":
    sys.exit(main())
