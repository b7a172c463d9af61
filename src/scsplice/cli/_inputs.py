"""Choose the reader for the user's files, and get from them to events."""

import re
from argparse import Namespace
from pathlib import Path

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, resolve
from scsplice._core.container import set_modality
from scsplice._core.messages import logger, some
from scsplice.cli._workflow import Design
from scsplice.io._cell_names import BAM_ENDING
from scsplice.io._expression import expression_of
from scsplice.io._junction_files import JUNCTION_ENDINGS
from scsplice.io._paths import COMPRESSED, existing, walk
from scsplice.io._star import SJ_ENDING

# How each format's paths end. A folder often holds several, such as BAM files beside the counts made from them.
FORMATS = {
    "starsolo": r"/SJ/raw",
    "star": SJ_ENDING,
    "junctions": "|".join(ending for ending in JUNCTION_ENDINGS if "bed" not in ending),  # A BED file may be anything.
    "bam": BAM_ENDING,
}


def input_paths(options: Namespace) -> list[Path]:
    """Return every input, all of which must exist."""
    paths = [*options.junctions, options.gtf, *(options.expression or []), options.cells, options.barcodes]
    return [existing(path) for path in paths if path is not None]


def read_inputs(options: Namespace, design: Design) -> MuData:
    """Read junctions, expression and cells, and find the events."""
    kind = options.format or _detect_format(options.junctions)
    logger.info(f"Reading junctions with sp.io.read_{kind} ...")
    choices = {"expression": False} if kind == "starsolo" and options.expression else {}
    if options.barcodes:
        if kind not in ("bam", "starsolo"):
            raise ValueError("--barcodes is for BAM files and STARsolo. Leave it out.")
        choices["cells"] = options.barcodes
    mdata = getattr(sp.io, f"read_{kind}")(_one_or_all(options.junctions), **choices)
    if options.expression:
        logger.info("Reading expression ...")
        cells, umi = mdata[keys.JUNCTIONS].obs_names, resolve.is_umi(mdata[keys.JUNCTIONS])
        rna = expression_of(cells, _one_or_all(options.expression), umi=umi, annotation=options.gtf)
        set_modality(mdata, keys.RNA, rna)
    logger.info("Finding events ...")
    sp.pp.find_events(mdata, options.gtf, min_reads=options.min_reads, pooled=options.pooled)
    if options.cells:
        sp.io.read_cells(options.cells, mdata, overwrite=True)
    _check_design(mdata, design, has_table=options.cells is not None)
    return mdata


def _one_or_all(paths: list[Path]) -> Path | list[Path]:
    return paths[0] if len(paths) == 1 else paths


def _detect_format(paths: list[Path]) -> str:
    examples = {_format_of(path): path for path in paths}
    if len(examples) > 1:
        raise ValueError(f"The inputs {some(examples.values())} are of different kinds. Give one kind at a time.")
    return next(iter(examples))


def _format_of(path: Path) -> str:
    names = [each.absolute().as_posix() for each in (path, *walk(path))]
    for kind, ending in FORMATS.items():
        if any(map(re.compile(f"({ending}){COMPRESSED}").search, names)):
            return kind
    return "junctions"  # That reader goes by content.


def _check_design(mdata: MuData, design: Design, *, has_table: bool) -> None:
    """Refuse a wrong column before the analysis has taken its time."""
    for option, columns, check in (
        ("--groupby", [design.groupby], resolve.groups),
        ("--replicate", [design.replicate], resolve.groups),
        ("--covariates", design.covariates, resolve.column),
        ("--pseudotime", [design.pseudotime], resolve.numbers),
    ):
        for column in filter(None, columns):
            try:
                check(mdata, column)
            except KeyError as error:
                if has_table:
                    raise
                raise ValueError(f"{option} needs --cells, a table with the column {column!r}.") from error
