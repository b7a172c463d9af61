"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import NoReturn

import scsplice as sp
from scsplice._events.conventions import SHIFTS
from scsplice.cli._inputs import FORMATS
from scsplice.io._junctions.bam.crossings import LIBRARIES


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
    _add_readers(commands.choices["run"])
    _add_design(commands.choices["run"])
    return parser


def _add_inputs(run: ArgumentParser) -> None:
    group = run.add_argument_group("input")
    group.add_argument(
        "junctions",
        type=_path,
        nargs="+",
        metavar="JUNCTIONS",
        help="files or folders: STAR, STARsolo, BAM, regtools, LeafCutter, featureCounts, a junction table, "
        "or the transcript counts of a tool for long reads",
    )
    group.add_argument("--gtf", type=_path, help="gene annotation, as GTF or GFF3; it names genes and kinds of events")
    group.add_argument(
        "--events",
        type=_path,
        nargs="+",
        metavar="FILE",
        help="events of rMATS, SUPPA, MISO or BRIE, to count in place of finding them",
    )
    group.add_argument(
        "--expression",
        type=_path,
        nargs="+",
        metavar="TABLE",
        help="a TPM table, an .h5ad, or the output of RSEM, salmon, kallisto, featureCounts or STAR",
    )
    group.add_argument(
        "--cells",
        type=_path,
        metavar="FILE",
        help="your .h5ad, with its cells, clusters and graph; or a table with a row for each cell",
    )
    group.add_argument(
        "--sample-key", metavar="COLUMN", help="its column of samples, if the cells' names do not show them"
    )
    group.add_argument("--barcodes", type=_path, metavar="FILE", help="a list of the barcodes or cells to keep")
    group.add_argument("--format", choices=FORMATS, help="the kind of JUNCTIONS (default: by the file names)")
    group.add_argument(
        "--min-cells", type=int, metavar="N", help="cells that a junction needs to define an event (default: 3)"
    )
    group.add_argument("--min-reads", type=int, metavar="N", help="reads that it needs in one cell, in place of that")
    group.add_argument(
        "--pooled", action="store_const", const=True, help="ask those reads of all cells together (default for UMIs)"
    )


def _add_readers(run: ArgumentParser) -> None:
    group = run.add_argument_group("options of one format")
    for option, what in (("--cell-tag", "cell"), ("--umi-tag", "UMI")):
        text = f"BAM: the {what}'s tag, a regular expression for the read's name, or 'none' (default: by the platform)"
        group.add_argument(option, metavar="TAG", help=text)
    group.add_argument("--min-anchor", type=int, metavar="N", help="BAM: bases on each side of a junction (default: 1)")
    group.add_argument("--duplicates", action="store_const", const=True, help="BAM: count flagged duplicates too")
    group.add_argument(
        "--long-reads", action=BooleanOptionalAction, help="BAM: Nanopore or PacBio (default: by the reads' length)"
    )
    group.add_argument("--retention", action="store_const", const=True, help="BAM, with --gtf: test retained introns")
    group.add_argument("--library", choices=LIBRARIES, help="BAM, for --retention: its strand (default: by the reads)")
    group.add_argument("--genome", type=_path, metavar="FASTA", help="BAM: shows strands, and internal priming")
    group.add_argument("--multimapped", action="store_const", const=True, help="STAR: count multi-mapped reads too")
    group.add_argument("--dedup", metavar="MODE", help="STARsolo: which of several matrices to read")
    group.add_argument("--genes", metavar="FOLDER", help="STARsolo: the gene counts to use, such as GeneFull")
    group.add_argument("--coordinates", choices=SHIFTS, help="tables: what the positions are (default: by --gtf)")
    group.add_argument(
        "--umi", action=BooleanOptionalAction, help="STARsolo, tables and transcripts: whether counts are molecules"
    )


def _add_design(run: ArgumentParser) -> None:
    group = run.add_argument_group("columns of --cells")
    group.add_argument("--groupby", metavar="COLUMN", help="the groups to compare (default: cluster the cells)")
    group.add_argument("--groups", nargs="+", metavar="GROUP", help="compare only these groups")
    group.add_argument("--reference", metavar="GROUP", help="the group to compare with (default: all other cells)")
    group.add_argument("--within", metavar="COLUMN", help="the cell types, in each of which to compare the groups")
    group.add_argument(
        "--replicate",
        type=lambda text: None if text.lower() == "none" else text,
        default="auto",
        metavar="COLUMN",
        help="the animal or donor, as the unit of the tests; 'none' for cells (default: look for such a column)",
    )
    group.add_argument("--covariates", nargs="+", default=[], metavar="COLUMN", help="what to adjust for")
    group.add_argument("--pseudotime", metavar="COLUMN", help="numbers along which to test for trends")


def _path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")  # An unset shell variable must not stand for the current folder.
    return Path(text).expanduser()
