"""Find the files of STARsolo's runs, which may have been renamed, moved or copied, and tell what their counts are."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from scsplice._core.messages import logger, some
from scsplice.io._cell_names.spellings import BARCODE
from scsplice.io._junctions.build import Introns
from scsplice.io._junctions.star import SJ_FILE, SJ_ROW, read_sj
from scsplice.io._paths import COMPRESSED, File, Files, existing, names_of, reading, walk
from scsplice.io._tables.matrix_market import matrix_shape, plain_or_gzipped, read_barcodes

NO_DEDUP, EXACT = "NoDedup", "Exact"
_GENE_FOLDERS = ("Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron")
_UMI_MODES = ("1MM_CR", "1MM_All", "1MM_Directional", "1MM_Directional_UMItools", EXACT, NO_DEDUP)
_READ_MODES = (NO_DEDUP, EXACT)  # Without collapsing, single reads have the counts of `read_star`.
_READS_WITH_DUPLICATES = 100_000  # No real library of so many reads has a UMI of its own for each.


class Matrices(NamedTuple):
    """A folder such as ``SJ/raw``. ``--soloOutFileNames`` can give its files any names."""

    folder: Path
    by_mode: dict[str | None, Path]  # None stands for the only matrix of a run with one mode.
    barcodes: Path
    features: Path  # It may be absent, or a link that dangles.


class Run(NamedTuple):
    """One run, and the matrix to read."""

    name: str
    folder: Path
    junctions: Matrices
    genes: list[Matrices]  # Filtered, then raw, as far as they exist
    called: Path | None
    is_droplet: bool
    mode: str | None = None  # A key of `by_mode`
    is_collapsed: bool = True

    @property
    def matrix(self) -> Path:
        """The junctions' counts."""
        return self.junctions.by_mode[self.mode]


def find_runs(path: Files) -> dict[str, Path]:
    """Return the folders that hold ``SJ/raw``, by name."""

    def below(given: File) -> list[Path]:
        start = existing(given).absolute()
        if not start.is_dir() and not (start := start.parent).match("SJ/raw"):
            raise ValueError(f"{given} is a file. Give the run's Solo.out folder.")
        inside = [start.parent] if start.name == "SJ" else [start.parents[1]] if start.match("SJ/raw") else [start]
        candidates = inside if (inside[0] / "SJ" / "raw").is_dir() else sorted(walk(start))
        if found := [folder for folder in candidates if (folder / "SJ" / "raw").is_dir()]:
            return found
        raise FileNotFoundError(
            f"There is no SJ/raw folder in {start}. Run STARsolo with `--soloFeatures Gene SJ`. A matrix that was "
            "taken out of that folder goes to `sp.io.read_junctions`."
        )

    if isinstance(path, Mapping):
        named = {str(name): below(each) for name, each in path.items()}
        if crowded := [name for name, found in named.items() if len(found) > 1]:
            raise ValueError(f"The folders of {some(crowded)} hold several runs. Give one Solo.out for each name.")
        runs = {name: found[0] for name, found in named.items()}
    else:
        folders = [run for each in ([path] if isinstance(path, str | PathLike) else path) for run in below(each)]
        runs = dict(zip(names_of(folders, r"Solo\.out"), folders, strict=True))
    if not runs:
        raise ValueError("No run was given. Give the path of a Solo.out folder.")
    return runs


def describe(name: str, folder: Path, genes: str | None, dedup: str | None) -> Run:
    """Find a run's files, and choose its matrix."""
    junctions = _matrices(folder / "SJ" / "raw")
    if not junctions.by_mode:
        raise FileNotFoundError(f"{junctions.folder} has no matrix.mtx. Check that the run ended.")
    existing(junctions.barcodes)
    kinds = (
        [existing(folder / genes)] if genes else [folder / each for each in _GENE_FOLDERS if (folder / each).is_dir()]
    )
    kinds.sort(key=lambda kind: not (kind / "filtered").is_dir())
    found = [_matrices(kind / part) for kind in kinds[:1] for part in ("filtered", "raw") if (kind / part).is_dir()]
    called = next((each.barcodes for each in found if each.folder.name == "filtered" and each.barcodes.is_file()), None)
    summary, options = _start(plain_or_gzipped(folder / "SJ" / "Summary.csv")), _options(folder)
    if summary or "soloType" in options:
        is_droplet = "CB+UMI" in summary if summary else options["soloType"] != "SmartSeq"
    else:
        is_droplet = bool(called or re.match(BARCODE, str(read_barcodes(junctions.barcodes)[0])))
    run = Run(name, folder, junctions, found, called, is_droplet)
    for mode in [dedup] if dedup else [None, *(_UMI_MODES if is_droplet else _READ_MODES)]:
        if mode and mode in junctions.by_mode:
            return run._replace(mode=mode, is_collapsed=mode != NO_DEDUP)
        logged = options.get("soloUMIdedup", "1MM_All" if options else mode)
        if None in junctions.by_mode and mode in (None, logged):
            return run._replace(is_collapsed=logged != NO_DEDUP if logged else _shows_collapsing(run, summary))
    present = some(sorted(file.name for file in junctions.folder.iterdir()))
    raise FileNotFoundError(f"{junctions.folder} has no umiDedup-{dedup}.mtx; it has {present}. Check `dedup`.")


def _matrices(folder: Path) -> Matrices:
    files = sorted((file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir()), key=str)
    by_mode: dict[str | None, Path] = {}
    for file in files:
        if ".mtx" in file.suffixes and not file.name.startswith("UniqueAndMult"):
            mode = re.search(rf"umiDedup-(\w+)\.mtx{COMPRESSED}", file.name)
            by_mode.setdefault(mode and mode[1], file)
    if usual := plain_or_gzipped(folder / "matrix.mtx"):
        by_mode[None] = usual
    lists = [file for file in files if ".mtx" not in file.suffixes]
    # Barcodes are one column, and what is left of a link holds a path.
    plain = (file for file in lists if re.match(r"(?!XSym|.*SJ\.out\.tab)[^\t/]+(\n|$)", _start(file, 1000)))
    barcodes = plain_or_gzipped(folder / "barcodes.tsv") or next(plain, folder / "barcodes.tsv")
    others = (file for file in lists if file != barcodes and not file.name.startswith("barcodes.tsv"))
    return Matrices(
        folder, by_mode, barcodes, plain_or_gzipped(folder / "features.tsv") or next(others, folder / "features.tsv")
    )


def _start(path: Path | None, size: int = 1 << 20) -> str:
    """Return the start of a file, or nothing if there is none."""
    if path is None or not path.is_file():
        return ""
    with reading(path, "a file of STARsolo"), pa.input_stream(path) as stream:
        return str(stream.read(size).decode(errors="replace"))


def _own_file(folder: Path, ending: str) -> Path | None:
    """Return the file beside a run whose prefix is that of its folder: all before ``Solo.out``, else the longest."""
    if folder.name.endswith("Solo.out"):
        return plain_or_gzipped(folder.with_name(folder.name.removesuffix("Solo.out") + ending))
    prefixes = (folder.name[:size] for size in range(len(folder.name), -1, -1))
    return next(filter(None, (plain_or_gzipped(folder.with_name(prefix + ending)) for prefix in prefixes)), None)


def _options(folder: Path) -> dict[str, str]:
    """Return the first value of the options that the run's log names."""
    return dict(re.findall(r"\b(solo(?:Type|UMIdedup))[ \t]+(\w+)", _start(_own_file(folder, "Log.out"))))


def _shows_collapsing(run: Run, summary: str) -> bool:
    """Tell, without a log, whether duplicates were collapsed. If not, the run's saturation is exactly 0."""
    if not re.search(r"Sequencing Saturation,0(\.0*)?\s*$", summary, re.MULTILINE):
        return True
    n_reads = re.search(r"Number of Reads,(\d+)", summary)
    is_collapsed = run.is_droplet and not (n_reads and int(n_reads[1]) >= _READS_WITH_DUPLICATES)
    if run.is_droplet:
        logger.warning(
            f"{run.folder} has a sequencing saturation of 0, as `--soloUMIdedup NoDedup` gives, and no Log.out. Its "
            f"counts are taken for {'UMIs' if is_collapsed else 'reads'}; if not, pass `umi={not is_collapsed}`."
        )
    return is_collapsed


def junction_list(run: Run) -> tuple[Path, Introns, np.ndarray]:
    """Return the file with the matrix's rows, its junctions, and their unique reads in the whole run.

    STAR's link to that file may dangle, lead to another run's, or have become a stub when it was copied.
    """
    link, n_rows = run.junctions.features, matrix_shape(run.matrix)[0]
    own = _own_file(run.folder, "SJ.out.tab")
    # An old STAR's link is relative and blind to the prefix.
    is_blind = link.is_symlink() and not link.readlink().is_absolute() and link.resolve().with_name("Solo.out").is_dir()
    sure = [own, *([] if is_blind and run.folder.name != "Solo.out" else [link])] if link.is_symlink() else [link, own]
    listed = [
        file for file in sure if file and (re.match(SJ_ROW, _start(file, 1000).partition("\n")[0]) or file == own)
    ]
    for files in ([file] for file in listed) if listed else [_unclaimed(run.folder)]:
        fitting = []
        for file in files:
            with reading(file, SJ_FILE):
                introns, reads = read_sj(file, ["unique"])
            fitting += [(file, introns, reads)] if len(reads) == n_rows else []
        if len(fitting) == 1:
            if not listed:
                logger.warning(f"{link} leads to no junctions. Taking {fitting[0][0]}, which has the matrix's rows.")
            return fitting[0]
    if listed:
        raise ValueError(
            f"{run.matrix} has {n_rows:,} junctions, but {listed[-1]} has {len(reads):,} rows. One is truncated, or "
            "from another run. Give the files of one run."
        )
    raise FileNotFoundError(
        f"{link} is absent, a dangling link or the stub of one, and no single SJ.out.tab beside {run.folder} has the "
        f"matrix's {n_rows:,} rows. Copy the run's SJ.out.tab to {link}."
    )


def _unclaimed(folder: Path) -> list[Path]:
    """Return the junction files in or beside a run that belong to no other run."""
    claimed = [_own_file(each.parents[1], "SJ.out.tab") for each in folder.parent.glob("*/SJ/raw")]
    return [
        file
        for place in (folder, folder.parent)
        for file in place.glob("*SJ.out.tab*")
        if file not in claimed and file.name[0] != "."
    ]
