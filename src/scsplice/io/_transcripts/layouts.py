"""Where each tool puts its counts, names and models: one row each."""

import re
from collections.abc import Mapping
from glob import escape
from itertools import product
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from scsplice._core.messages import some
from scsplice.io._expression.formats import QUANTIFIERS
from scsplice.io._paths import COMPRESSED, MAX_FILES, Files, existing, names_of, reading, walk
from scsplice.io._tables.headers import TRANSCRIPT_HEADER
from scsplice.io._tables.matrices import Axis
from scsplice.io._tables.text import first_lines


class Layout(NamedTuple):
    """A tool's files. `counts` are patterns for the end of a path, best first.

    The others are wildcards for the files beside it, where ``{stem}`` is its name up to the last part such as
    ``matrix.mtx``, and ``{sample}`` is its name before `counts`.
    """

    tool: str
    counts: tuple[str, ...]
    umi: bool | None = None  # None where the tool may count either
    models: tuple[str, ...] = ()
    features: tuple[str, ...] = ("{stem}features.t[sx][vt]", "{stem}transcripts.t[sx][vt]", "{stem}genes.tsv")
    barcodes: tuple[str, ...] = ("{stem}barcodes.t[sx][vt]",)
    columns: tuple[str, ...] = ("id",)  # Of the features' file, if it has no header
    cells_in: Axis | None = "columns"


def _isoquant(table: str) -> tuple[str, ...]:
    """A run may group its reads in several ways, of which those by barcode come first."""
    endings = product((r"(_barcode|_tag_\w\w)?", r"_\w+"), (r"\.matrix\.mtx", r"[._]linear\.tsv", r"\.tsv"))
    return tuple(rf"\.{table}_grouped{groups}_counts{kind}" for groups, kind in endings)


PER_CELL = Layout(
    "salmon, kallisto or RSEM", tuple(each.ending for each in QUANTIFIERS if each.of_transcripts), umi=False
)
_PLAIN = Layout("a plain matrix", (r"(matrix)?\.mtx", r"\.h5ad"), cells_in=None)
_OF_FLAMES = ("isoform_annotated.gff3", "isoform_annotated.gtf", "isoform_annotated.filtered.gff3")
# A folder is read by the first pattern that it has.
LAYOUTS = (
    Layout(
        "IsoQuant", _isoquant("(discovered_transcript|transcript_model)"), models=("{sample}.transcript_models.gtf",)
    ),
    Layout("IsoQuant", _isoquant("transcript"), models=("{sample}.extended_annotation.gtf",)),
    Layout("FLAMES", (r"transcript_count\.csv",), True, _OF_FLAMES),
    Layout("oarfish", (r"\.count\.mtx",), None, _OF_FLAMES, cells_in="rows"),
    Layout(
        "wf-single-cell",
        (r"transcript_raw_feature_bc_matrix/matrix\.mtx",),
        True,
        ("../*transcriptome.gff",),
        columns=("", "id"),
    ),
    Layout(
        "Bambu",
        (r"(?<!EM_)counts_transcript\.mtx", r"counts_transcript\.mtx"),
        True,
        ("*extendedAnnotations.gtf", "*extended_annotations.gtf"),
        ("{stem}txANDgenes.tsv", "*txANDgenes.tsv"),
        ("{stem}sampleData.tsv",),
        ("id", "gene_id"),
    ),
    Layout("pigeon", (r"isoforms_seurat/matrix\.mtx",), True, ("../*.gff",), columns=("id", "gene_id")),
    Layout("SiCeLoRe", (r"isomatrix\.txt",), True),
    Layout(
        "lr-kallisto",
        (r"matrix\.abundance\.mtx",),
        barcodes=("*barcodes.txt", "../counts_unfiltered/*barcodes.txt", "../*barcodes.txt", "matrix.cells"),
        cells_in="rows",
    ),
    PER_CELL,
    _PLAIN,
)
ENDINGS = "|".join(
    pattern for layout in LAYOUTS if layout.tool not in (PER_CELL.tool, _PLAIN.tool) for pattern in layout.counts
)
_NORMALISED = r"(_tpm(\.linear|\.matrix)?\.\w+|CPM_transcript\.mtx|_processed_feature_bc_matrix/matrix\.mtx)(\.gz)?$"
_LAST_PART = rf"(matrix\.abundance|matrix|counts_transcript|counts?)?\.?mtx{COMPRESSED}"


class Output(NamedTuple):
    """One file of counts. `before` is its path up to the layout's pattern."""

    path: Path
    layout: Layout
    before: str

    def beside(self, wildcards: tuple[str, ...]) -> Path | None:
        """Return the file of the first wildcard that fits only one, plain or gzipped."""
        parts = {"stem": re.sub(_LAST_PART, "", self.path.name), "sample": self.before.rpartition("/")[2]}
        for wildcard, suffix in product(wildcards, ("", ".gz")):
            pattern = wildcard.format(**{name: escape(text) for name, text in parts.items()})
            if len(found := list(self.path.parent.glob(pattern + suffix))) == 1:
                return found[0]
        return None


def find_outputs(path: Files) -> dict[str, Output]:
    """Return the file of counts of each sample, or of each cell, by its name."""
    given = path.values() if isinstance(path, Mapping) else [path] if isinstance(path, str | PathLike) else path
    found = [_in_folder(each) if each.is_dir() else [_of_file(each)] for each in map(existing, given)]
    outputs = [output for each in found for output in each]
    if not 0 < len(outputs) <= MAX_FILES:
        raise ValueError(f"{len(outputs):,} files of transcript counts were given. Give between 1 and {MAX_FILES:,}.")
    if normalised := [each.path for each in outputs if re.search(_NORMALISED, each.path.absolute().as_posix())]:
        raise ValueError(f"{normalised[0]} holds normalised values, as its name says. Give the raw counts beside it.")
    if not isinstance(path, Mapping):
        return dict(
            zip(names_of([Path(f"{each.before}.counts") for each in outputs], r"\.counts"), outputs, strict=True)
        )
    if len(outputs) > len(path):
        several = next(each for each in found if len(each) > 1)
        raise ValueError(f"One name stands for the files {some(each.path for each in several)}. Give each its own.")
    return dict(zip(map(str, path), outputs, strict=True))


def seems_transcripts(path: Path, below: list[str]) -> bool:
    """Tell whether a folder has files of single cells among those `below` it, or a table a column of transcripts."""
    if any(map(re.compile(f"({'|'.join(PER_CELL.counts)}){COMPRESSED}").search, below)):
        return True
    if not path.is_file() or not re.search(rf"\.([ct]sv|txt){COMPRESSED}", path.name):
        return False
    with reading(path, "a table"):
        headers = re.split(r'"?[\t,;]"?|^"', "".join(first_lines(path, 1)), maxsplit=4)[:3]
    return any(re.fullmatch(TRANSCRIPT_HEADER, header) for header in headers)


def _matching(paths: list[Path]) -> list[Output]:
    names = [path.absolute().as_posix() for path in paths]
    for layout in LAYOUTS:
        for pattern in layout.counts:
            matches = zip(paths, map(re.compile(f"({pattern}){COMPRESSED}").search, names), strict=True)
            if found := [Output(path, layout, match.string[: match.start()]) for path, match in matches if match]:
                return found
    return []


def _of_file(path: Path) -> Output:
    return next(iter(_matching([path])), Output(path, _PLAIN, re.sub(rf"\.\w+?{COMPRESSED}", "", str(path.absolute()))))


def _in_folder(folder: Path) -> list[Output]:
    paths = sorted(walk(folder))
    if not (found := _matching(paths)):
        raise FileNotFoundError(
            f"{folder} holds no transcript counts under the names that their tools give; it has "
            f"{some((path.name for path in paths), 3)}. Give the file of counts itself."
        )
    if len({each.before for each in found}) < len(found):
        raise ValueError(
            f"{folder} holds several counts of one sample: {some(each.path.name for each in found)}. Give one."
        )
    return found
