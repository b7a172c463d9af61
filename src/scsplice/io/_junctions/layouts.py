"""The ways in which tables place their junctions: by columns, or within ids."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from scsplice.io._tables.matrices import NOT_VALUES

_NONE = "(?!)"  # Matches no header, not even the blank one of R's row names


class Columns(NamedTuple):
    """Patterns of headers, in any letter case."""

    name: str
    coordinates: str | None  # None where tables differ
    chrom: str
    start: str
    end: str
    strand: str = "strand"
    other_chrom: str = _NONE  # A second contig, which differs in a fusion
    describing: str = _NONE
    is_donor_first: bool = False  # Then the order of the positions gives the strand.
    may_hold_umis: bool = True


class Ids(NamedTuple):
    """A pattern with the groups `chrom`, `start`, `end` and `strand`."""

    name: str
    coordinates: str | None
    pattern: str
    file: str = ""  # What the file's name must hold
    is_certain: bool = True  # False where another tool writes the same with other coordinates


# In both lists, the first that fits is taken.
COLUMNS = (
    Columns(
        "featureCounts", "exon", "Site1_chr", "Site1_location", "Site2_location", "Site1_strand", "Site2_chr",
        describing=r"PrimaryGene|SecondaryGenes|Site[12]_\w+", may_hold_umis=False,
    ),
    Columns(
        "featureCounts 2.1", "exon", "Chr_SP1", "Location_SP1", "Location_SP2", "Strand_SP1", "Chr_SP2",
        describing=r"\w+_SP[12]|Transcript|Status|Donor|Acceptor", may_hold_umis=False,
    ),
    Columns("SICILIAN", "exon", "chrR1A", "juncPosR1A", "juncPosR1B", other_chrom="chrR1B", is_donor_first=True),
    Columns("BED", "bed", "#?chrom", "chromStart", "chromEnd"),
    Columns(
        "plain", None, "#?(chr|chrom|chromosome|contig|seqnames?)",
        "((intron|junction|sj)[ _.]?)?start|first[ _.]?(bp|base)",
        "((intron|junction|sj)[ _.]?)?(end|stop)|last[ _.]?(bp|base)",
    ),
)  # fmt: skip
_CLUSTER = r"^(?P<chrom>.+):(?P<start>\d+):(?P<end>\d+):clu_\d+(?:_(?P<strand>[-+?.]|NA))?"
_CONTIG = r"^(?:junction:)?(?P<chrom>.+?)"
_SPAN = r"(?P<start>\d[\d,]*)[-:_.|](?P<end>\d[\d,]*)"
IDS = (
    Ids("LeafCutter2", "bed", _CLUSTER + r":[A-Z]{1,2}$"),
    Ids("LeafCutter2", "bed", _CLUSTER + "$", file="(?i)leafcutter2", is_certain=False),
    Ids("LeafCutter", "exon", _CLUSTER + "$", is_certain=False),
    Ids("strand first", None, rf"{_CONTIG}[:_|](?P<strand>[-+.*?])[:_|]{_SPAN}$"),
    Ids(
        "plain",
        None,
        rf"{_CONTIG}[-:_.|]{_SPAN}(?:[:_(.|]?(?P<strand>[-+.*?])\)?(?:[:_|][A-Za-z][^:]*)?|[-:_.|](?P<code>[012]))?$",
    ),
)

# A long table has a row for each cell and junction, with these columns. Of each list, the first that is there is taken.
CELL_COLUMNS = (
    "cells?([ _.]?(id|name))?",
    "(cell[ _.]?)?barcodes?|cb|cell[ _.]?bc",
    "(well|sample|run)([ _.]?(id|name))?",
    "variable|Var2",  # As pandas and R melt a matrix
)
RUN_COLUMNS = (r"(sample|run|channel|library|plate|batch|orig\.ident)([ _.]?(id|name))?",)
ID_COLUMNS = ("(junction|intron|sj|feature)s?([ _.]?(id|name))?", "id|name|index|Var1")
COUNT_COLUMN = r"((n|num|unique)[ _.]?)?((read|umi|junction)[ _.]?)?(counts?|reads|umis?)|n|value|unique|freq"

_PLACES = (pattern for row in COLUMNS for pattern in (*row[2:7], row.describing))
TEXT = rf"{NOT_VALUES}|(?i:{'|'.join([*_PLACES, *CELL_COLUMNS, *RUN_COLUMNS])})"  # Headers that no cell has
ALL_BUT_COUNTS = rf"(?i)(?!({COUNT_COLUMN})$).*"


def headed(patterns: str | Iterable[str], headers: Iterable[object]) -> list[str]:
    """Return the headers that match, those of the first pattern first."""
    compiled = [re.compile(each, re.IGNORECASE) for each in ([patterns] if isinstance(patterns, str) else patterns)]
    return [str(header) for pattern in compiled for header in headers if pattern.fullmatch(str(header))]


def columns_layout(headers: Iterable[object]) -> Columns | None:
    """Return the layout whose columns a table has."""
    return next(
        (row for row in COLUMNS if all(headed(each, headers) for each in (row.chrom, row.start, row.end))), None
    )


def ids_layout(first: str, file: str) -> Ids:
    """Return the layout of a table's first id."""
    return next((row for row in IDS if re.match(row.pattern, first) and re.search(row.file, file)), IDS[-1])
