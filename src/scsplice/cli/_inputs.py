"""Choose the reader for the user's files, and get from them to events."""

import inspect
import logging
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, resolve
from scsplice._core.container import new_mudata
from scsplice._core.messages import logger, some
from scsplice.cli._workflow import Design
from scsplice.io._cell_names.chosen import annotated_cells, listed, obs_of
from scsplice.io._cell_names.spellings import BAM_ENDING
from scsplice.io._expression.genes import is_gtf
from scsplice.io._expression.read import expression_of
from scsplice.io._junctions.read import JUNCTION_ENDINGS
from scsplice.io._junctions.star import SJ_ENDING
from scsplice.io._paths import COMPRESSED, existing, walk
from scsplice.io._transcripts.layouts import ENDINGS as TRANSCRIPT_ENDINGS
from scsplice.io._transcripts.layouts import seems_transcripts

# How each format's paths end. A folder often holds several, such as BAM files beside the counts made from them.
FORMATS = {
    "starsolo": r"/SJ/raw",
    "star": SJ_ENDING,
    "transcripts": TRANSCRIPT_ENDINGS,
    "junctions": "|".join(ending for ending in JUNCTION_ENDINGS if "bed" not in ending),  # A BED file may be anything.
    "bam": BAM_ENDING,
}
_OF_GENES = r"(?<!transcript_raw)_(feature|gene)_bc_matri\w+/"  # Cell Ranger's matrices, beside its BAM file
# The options that go to the reader under their own names
_OF_READERS = (
    "cell_tag",
    "umi_tag",
    "min_anchor",
    "duplicates",
    "long_reads",
    "retention",
    "library",
    "genome",
    "multimapped",
    "dedup",
    "genes",
    "coordinates",
    "umi",
)


def input_paths(options: Namespace) -> list[Path]:
    """Return every input, all of which must exist."""
    paths = [*options.junctions, options.gtf, *(options.expression or []), options.cells, options.barcodes]
    paths += [options.genome, *(options.events or [])]
    return [existing(path) for path in paths if path is not None]


@contextmanager
def _naming_flags() -> Iterator[None]:
    """Let the readers' errors and warnings name the command's options."""

    def reword(record: logging.LogRecord) -> bool:
        record.msg = _with_flags(str(record.msg))
        return True

    logger.addFilter(reword)
    try:
        yield
    except (ValueError, FileNotFoundError) as error:
        error.args = (_with_flags(str(error)),)
        raise
    finally:
        logger.removeFilter(reword)


@_naming_flags()
def read_inputs(options: Namespace, design: Design) -> MuData:
    """Read junctions, expression and cells, and find the events."""
    own = _own_cells(options)
    expression = own or (options.expression and _one_or_all(options.expression))
    mdata = _read_junctions(options, own, has_expression=bool(expression))
    if expression:
        logger.info("Reading expression ...")
        counts = mdata[resolve.counted_in(mdata)]
        rna = expression_of(counts.obs_names, expression, umi=resolve.is_umi(counts), annotation=options.gtf)
        mdata = new_mudata({keys.RNA: rna} | {name: part for name, part in mdata.mod.items() if name != keys.RNA})
    logger.info("Finding events ...")
    if options.events:
        sp.pp.add_events(mdata, options.events, annotation=options.gtf)
    else:
        support = {name: getattr(options, name) for name in ("min_cells", "min_reads", "pooled")}
        # Transcripts may have taken their genes from a table, which is no annotation of exons.
        is_table = keys.TRANSCRIPTS in mdata.mod and options.gtf and not is_gtf(options.gtf)
        sp.pp.find_events(mdata, None if is_table else options.gtf, **support)
    if options.cells and options.cells != own:
        sp.io.read_cells(options.cells, mdata, overwrite=True)
    _check_design(mdata, design, has_table=bool(options.cells or own or mdata[resolve.counted_in(mdata)].obs.shape[1]))
    return mdata


def _own_cells(options: Namespace) -> Path | None:
    """Return the h5ad file that gives the cells with their expression, clusters and graph, if there is one."""
    if options.cells and options.cells.suffix == ".h5ad":
        if options.expression not in (None, [options.cells]) or options.barcodes:
            raise ValueError(
                f"{options.cells} gives the cells and their expression. Leave out --expression and --barcodes."
            )
        return Path(options.cells)
    if [path.suffix for path in options.expression or []] == [".h5ad"] and not options.barcodes:
        return Path(options.expression[0])
    if options.sample_key:
        raise ValueError("--sample-key names a column of your AnnData. Give that as --cells FILE.h5ad.")
    return None


def _read_junctions(options: Namespace, own: Path | None, *, has_expression: bool) -> MuData:
    kind = options.format or _detect_format(options.junctions)
    if options.retention and (kind != "bam" or not options.gtf):
        raise ValueError(
            "--retention needs BAM files and a --gtf: it counts the reads that cross annotated exon-intron boundaries."
        )
    reader = getattr(sp.io, f"read_{kind}")
    accepted = inspect.signature(reader).parameters
    choices = {name: value for name in _OF_READERS if (value := getattr(options, name)) is not None}
    if foreign := [_flag(name) for name in choices if name not in accepted]:
        raise ValueError(f"{' and '.join(foreign)} cannot be used with the format {kind!r}. Leave that out.")
    choices |= {name: None for name in ("cell_tag", "umi_tag") if choices.get(name, "").lower() == "none"}
    choices |= {"annotation": options.gtf} if "annotation" in accepted else {}
    choices |= {"expression": False} if kind == "starsolo" and has_expression else {}
    if own:
        remedy = "Name the column of samples with --sample-key, and name each run's folder or file after its sample."
        choices["cells"] = annotated_cells(obs_of(own), options.sample_key, str(own))._replace(remedy=remedy)
    elif options.barcodes:
        remedy = "End each barcode in its run's name, as in AAACCTGA-day0."
        choices["cells"] = listed(options.barcodes)._replace(source=str(options.barcodes), remedy=remedy)
    logger.info(f"Reading counts with sp.io.read_{kind} ...")
    return reader(_one_or_all(options.junctions), **choices)


def _flag(name: str, value: str | None = None) -> str:
    name = {"cells": "barcodes", "annotation": "gtf"}.get(name, name).replace("_", "-")
    if value in (None, "", "True", "False"):
        return f"--no-{name}" if value == "False" else f"--{name}"
    return f"--{name} {'none' if value == 'None' else value}"


def _with_flags(message: str) -> str:
    """Put the command's options in place of a reader's arguments."""
    argument = rf"`(cells|annotation|min_cells|min_reads|{'|'.join(_OF_READERS)})(?:='?([^`']*)'?)?`"
    return re.sub(argument, lambda match: _flag(*match.groups()), message)


def _one_or_all(paths: list[Path]) -> Path | list[Path]:
    return paths[0] if len(paths) == 1 else paths


def _detect_format(paths: list[Path]) -> str:
    examples = {_format_of(path): path for path in paths}
    if len(examples) > 1:
        raise ValueError(f"The inputs {some(examples.values())} are of different kinds. Give one kind at a time.")
    return next(iter(examples))


def _format_of(path: Path) -> str:
    names = [each.absolute().as_posix() for each in (path, *(walk(path) if path.is_dir() else ()))]
    names = [name for name in names if not re.search(_OF_GENES, name)]
    for kind, ending in FORMATS.items():
        if any(map(re.compile(f"({ending}){COMPRESSED}").search, names)):
            return kind
    if seems_transcripts(path, names):
        return "transcripts"
    return "junctions"  # That reader goes by content.


def _check_design(mdata: MuData, design: Design, *, has_table: bool) -> None:
    """Refuse a wrong column before the analysis has taken its time."""
    for option, columns, check in (
        ("--groupby", [design.groupby], resolve.groups),
        ("--within", [design.within], resolve.groups),
        ("--replicate", [] if design.replicate == "auto" else [design.replicate], resolve.groups),
        ("--covariates", design.covariates, resolve.column),
        ("--pseudotime", [design.pseudotime], resolve.numbers),
    ):
        for column in filter(None, columns):
            try:
                check(mdata, column)
            except KeyError as error:
                if has_table:
                    raise
                raise ValueError(f"{option} needs --cells, a table or an .h5ad with the column {column!r}.") from error
