"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import NoReturn

import scsplice as sp
from scsplice.cli._inputs import FORMATS


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"scsplice: error: {message}. See `{self.prog} --help`.\n")


def build_parser() -> ArgumentParser:
    """Make the parser of ``scsplice``."""
    parser = _Parser(prog="scsplice", description="Alternative splicing in single cells.")
    parser.add_argument("--version", action="version", version=f"scsplice {sp.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in (
        ("run", "Go from junction counts to tests, tables, figures and a report."),
        ("demo", "Simulate a small differentiation, write it as files, and analyse those."),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--out", type=_path, required=True, metavar="DIR", help="folder for the results")
        command.add_argument("--debug", action="store_true", help="show the traceback of an error")
    _add_inputs(commands.choices["run"])
    _add_design(commands.choices["run"])
    return parser


def _add_inputs(run: ArgumentParser) -> None:
    group = run.add_argument_group("input")
    group.add_argument(
        "junctions",
        type=_path,
        nargs="+",
        metavar="JUNCTIONS",
        help="files or folders: STAR, STARsolo, BAM, regtools, LeafCutter, featureCounts or a junction table",
    )
    group.add_argument("--gtf", type=_path, required=True, help="gene annotation, as GTF or GFF3")
    group.add_argument(
        "--expression",
        type=_path,
        nargs="+",
        metavar="TABLE",
        help="a TPM table, an .h5ad, or the output of RSEM, salmon, kallisto, featureCounts or STAR",
    )
    group.add_argument("--cells", type=_path, metavar="TABLE", help="a table with a row for each cell")
    group.add_argument("--barcodes", type=_path, metavar="FILE", help="the barcodes to keep from BAM or STARsolo")
    group.add_argument("--format", choices=FORMATS, help="the kind of JUNCTIONS (default: by the file names)")
    group.add_argument(
        "--min-reads", type=int, default=10, metavar="N", help="reads a junction needs to define an event (default: 10)"
    )
    group.add_argument(
        "--pooled", action="store_const", const=True, help="ask those reads of all cells together (default for UMIs)"
    )


def _add_design(run: ArgumentParser) -> None:
    group = run.add_argument_group("columns of --cells")
    group.add_argument("--groupby", metavar="COLUMN", help="the groups to compare (default: cluster the cells)")
    group.add_argument("--replicate", metavar="COLUMN", help="the animal or donor, as the unit of the comparison")
    group.add_argument("--covariates", nargs="+", default=[], metavar="COLUMN", help="what to adjust for")
    group.add_argument("--pseudotime", metavar="COLUMN", help="numbers along which to test for trends")


def _path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")  # An unset shell variable must not stand for the current folder.
    return Path(text).expanduser()
