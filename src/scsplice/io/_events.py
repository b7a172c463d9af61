"""Read the event definitions of rMATS, SUPPA, MISO and BRIE."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.container import storable
from scsplice._core.messages import logger, some
from scsplice._events.retention import is_intron
from scsplice._events.rows import (
    exclusive_exon_rows,
    retained_intron_rows,
    rival_intron_rows,
    skipped_exon_rows,
    stack_events,
)
from scsplice.io._annotation import read_annotation
from scsplice.io._paths import existing
from scsplice.io._tables.headers import plain_header
from scsplice.io._tables.numbers import MISSING
from scsplice.io._tables.read import NoRowsError, read_table

_IN_FOLDER = ("fromGTF.*", "*.MATS.*", "*.ioe*", "*.gff*")
_RETAINED = "intron retention events, which junctions cannot measure (see `retention=True` in `sp.io.read_bam`)"
_UNPAIRED = "events that are not two isoforms with rival junctions"
_RMATS_EXONS = {
    "SE": ["exonStart_0base", "exonEnd"],
    "MXE": ["1stExonStart_0base", "1stExonEnd", "2ndExonStart_0base", "2ndExonEnd"],
}
_RMATS_SITES = ["longExonStart_0base", "longExonEnd", "shortES", "shortEE", "flankingES", "flankingEE"]
_OTHER_HEADERS = ["ID", "GeneID", "geneSymbol", "chr", "strand", "upstreamEE", "downstreamES", "riExonStart_0base"]
_HEADERS = {
    plain_header(name): name for name in chain(*_RMATS_EXONS.values(), _RMATS_SITES, _OTHER_HEADERS, ["event_id"])
}
_SUPPA_ID = r"^(?P<gene_id>.*);(?P<kind>SE|MX|A5|A3|AF|AL|RI):(?P<chrom>[^:]+):(?P<sites>[\d:-]+):(?P<strand>[+-])$"
# Where SUPPA's numbers belong, by how its id separates them. They are the ends of exons.
_SUPPA_LAYOUTS = {"SE": "-:-", "MX": "-:-:-:-", "A5": "-:-", "A3": "-:-", "RI": ":-:"}
_SUPPA_TERMINALS = {":-::-": [1, 2, 4, 5, 0, 1], "-::-:": [0, 1, 3, 4, 4, 5]}


def read_events(path: str | PathLike[str] | Iterable[str | PathLike[str]], *, retention: bool = False) -> pd.DataFrame:
    """Read event definitions, for :func:`scsplice.pp.add_events`.

    Rows that differ only in the outer ends of their flanking exons become one event.

    Parameters
    ----------
    path
        A file, a folder or a list: rMATS tables (``fromGTF.*.txt`` or ``*.MATS.*.txt``), SUPPA ``.ioe`` files with
        strict boundaries, or the GFF3 files of MISO and BRIE.
    retention
        Keep retained introns, for data from ``read_bam(retention=True)``. Otherwise a message counts them.

    Returns
    -------
    A row per event, indexed by its id, with the columns of the `var` of `splicing`. `source_id` is the event's name in
    the file. Inclusion is the 5' exon of an MXE, the longer exon of an A5SS or A3SS and the distal exon of an AFE or
    ALE, whichever isoform the file lists first.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame({"event_id": ["G1;SE:2:100-200:300-400:+"]}).to_csv(f"{folder}/SE.ioe", index=False)
    ...     sp.io.read_events(folder).index.tolist()
    ['SE:chr2:200-300:+:-99:199']
    """
    files = [file for each in ([path] if isinstance(path, str | PathLike) else path) for file in _files(Path(each))]
    left_out = Counter({_RETAINED: 0})
    tables = [table for file in files for table in _read_file(file, left_out) if len(table)]
    if not retention:
        left_out[_RETAINED] = sum(len(table) for table in tables if is_intron(table).any())
        tables = [table for table in tables if not is_intron(table).any()]
    omissions = " and ".join(f"{count:,} {what}" for what, count in left_out.items() if count)
    if not tables:
        found = f"only {omissions}" if omissions else "no events"
        raise ValueError(f"{some(files)}: found {found}. Give files of skipped exons or alternative splice sites.")
    if omissions:
        logger.warning(f"Left out {omissions}.")
    return storable(stack_events(tables))


def _files(path: Path) -> list[Path]:
    path = path.expanduser()
    if existing(path).is_file():
        return [path]
    # rMATS lists each event in several tables, so the first kind of file that is present is enough.
    for pattern in _IN_FOLDER:
        if files := sorted(file for file in path.iterdir() if file.match(pattern) and file.name[0] != "."):
            return files
    raise FileNotFoundError(f"There is no event file at {path}. Give a file, or a folder with {some(_IN_FOLDER)}.")


def _read_file(path: Path, left_out: Counter[str]) -> list[pd.DataFrame]:
    if {".gff", ".gff3", ".gtf"} & set(path.suffixes):
        return _read_miso(path, left_out)
    try:
        table = read_table(path)
    except NoRowsError:  # rMATS writes a table for each kind of event, even where it found none.
        return []
    table.columns = pd.Index([_HEADERS.get(plain_header(name), name) for name in table.columns])
    table = table.loc[:, ~table.columns.duplicated()].astype(object)
    table = table.mask(table.isin(MISSING))
    if "event_id" in table:
        return _read_suppa(table["event_id"], path)
    return [_read_rmats(table, path)]


def _check_rows(names: pd.Series, good: np.ndarray | pd.Series, path: Path, fault: str) -> None:
    if not np.all(good):
        raise ValueError(
            f"{path} has {fault} in the events {some(names[~good], 3)}. It may be cut short or edited: "
            "give it as its tool wrote it."
        )


def _read_rmats(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    kind = next((kind for kind, columns in _RMATS_EXONS.items() if columns[0] in table), None)
    columns = _RMATS_SITES if kind is None else ["upstreamEE", *_RMATS_EXONS[kind], "downstreamES"]
    if "riExonStart_0base" in table:
        kind, columns = "RI", ["upstreamEE", "downstreamES"]
    if absent := [name for name in ("chr", "strand", *columns) if name not in table]:
        raise ValueError(
            f"{path} is not a table of rMATS or SUPPA: it has the columns {some(table)}, and lacks `event_id` or "
            f"{some(absent)}. For MISO or BRIE, give a file whose name ends in .gff3."
        )
    names = {"chr": "chrom", "strand": "strand", "GeneID": keys.GENE_ID, "geneSymbol": keys.GENE_NAME}
    places = table.reindex(columns=list(names)).rename(columns=names).assign(source_id=table.get("ID", table.index))
    numbers = table[columns].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    whole = ((numbers >= 0) & (numbers == np.rint(numbers)) & (numbers < 2**36)).all(axis=1)
    whole &= (places["strand"].isin(["+", "-"]) & places["chrom"].notna()).to_numpy()
    _check_rows(places["source_id"], whole, path, "missing or malformed coordinates")
    # Starts are 0-based and ends 1-based, so adding 1 to an exon's end also gives the start of the next intron.
    sites = numbers.astype(np.int64)
    if kind == "RI":
        _check_rows(places["source_id"], sites[:, 0] < sites[:, 1], path, "exons out of order")
        return retained_intron_rows(places, sites + np.array([1, 0]))
    if kind is not None:
        sites += [1, *[1, 0] * (len(columns) // 2 - 1), 0]
        inside = (sites[:, 1:-1] > sites[:, :1]) & (sites[:, 1:-1] < sites[:, -1:])
        _check_rows(places["source_id"], inside.all(axis=1), path, "exons out of order")
        return (skipped_exon_rows if kind == "SE" else exclusive_exon_rows)(places, sites)
    flank_is_right = (sites[:, 4] > sites[:, 0])[:, None]
    introns = np.where(flank_is_right, sites[:, [1, 4, 3, 4]], sites[:, [5, 0, 5, 2]]).reshape(-1, 2, 2)
    introns[:, :, 0] += 1
    rivals = (introns[:, :, 0] <= introns[:, :, 1]).all(axis=1) & (introns[:, 0] != introns[:, 1]).any(axis=1)
    _check_rows(places["source_id"], rivals, path, "exons out of order")
    return rival_intron_rows(places, introns, sites[:, :2] + np.array([1, 0]), terminal=False)


def _read_suppa(ids: pd.Series, path: Path) -> list[pd.DataFrame]:
    ids = ids[ids != "event_id"]  # Files are often joined with their headers.
    events = ids.str.extract(_SUPPA_ID).assign(source_id=ids)
    events[keys.GENE_NAME] = None
    layouts, kinds = events["sites"].str.replace(r"\d+", "", regex=True), events.pop("kind")
    terminal = kinds.isin(["AF", "AL"]) & layouts.isin(list(_SUPPA_TERMINALS))
    known = terminal | (layouts == kinds.map(_SUPPA_LAYOUTS)).fillna(False)
    _check_rows(ids, known.astype(bool), path, "ids that are not those of SUPPA with strict boundaries")
    tables = []
    for (kind, layout), places in events.groupby([kinds, layouts]):
        ends = np.array(":".join(places.pop("sites")).replace("-", ":").split(":"), np.int64).reshape(len(places), -1)
        if kind == "SE":
            tables.append(skipped_exon_rows(places, ends + np.array([1, 0, 0, -1])))
        elif kind == "RI":
            tables.append(retained_intron_rows(places, ends[:, 1:3] + np.array([1, -1])))
        elif kind == "MX":
            tables.append(exclusive_exon_rows(places, ends[:, [0, 1, 2, 5, 6, 7]] + np.array([1, 0, 0, 0, 0, -1])))
        elif kind in ("AF", "AL"):
            ends = ends[:, _SUPPA_TERMINALS[layout]]
            tables.append(rival_intron_rows(places, _between(ends[:, :4]), ends[:, 4:], terminal=True))
        else:
            # The id lacks the exon's other end, so the stretch that only the longer form has stands for it.
            introns = _between(ends)
            starts, stops = np.sort(introns, axis=1).transpose(2, 0, 1)
            extra = np.where(starts[:, :1] < starts[:, 1:], starts - np.array([0, 1]), stops + np.array([1, 0]))
            tables.append(rival_intron_rows(places, introns, extra, terminal=False))
    return tables


def _between(exon_ends: np.ndarray) -> np.ndarray:
    return exon_ends.reshape(-1, 2, 2) + np.array([1, -1])


def _read_miso(path: Path, left_out: Counter[str]) -> list[pd.DataFrame]:
    # The coordinates inside MISO's ids may be those of an older assembly, so only the rows are trusted.
    rows = read_annotation(path).sort_values("start", kind="stable")
    loci: defaultdict[str, defaultdict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for locus, transcript, start, end in rows[["locus", "transcript_id", "start", "end"]].to_numpy().tolist():
        loci[locus][transcript].append((start, end))
    shapes: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for locus, isoforms in loci.items():
        shape, sites = _shape(list(isoforms.values()))
        shapes[shape][locus] = sites
    if sum(len(isoforms) == 2 for isoforms in loci.values()) <= len(loci) / 2:
        raise ValueError(
            f"{path} is not an event file of MISO or BRIE, in which each gene row has two isoforms. "
            "Give an ordinary annotation to `sp.pp.find_events`."
        )
    left_out[_UNPAIRED] += len(shapes.pop(_UNPAIRED, ()))

    described = rows.drop_duplicates("locus")[["locus", "chrom", "strand", keys.GENE_ID, keys.GENE_NAME]].astype(object)
    described = described.set_index("locus")
    for key in (keys.GENE_ID, keys.GENE_NAME):  # MISO fills both with the event's coordinates.
        described[key] = described[key].mask(described[key].astype(str).str.contains(r":\d+[:|-]", na=False))
    tables = []
    for shape, found in shapes.items():
        places, numbers = described.loc[list(found)].assign(source_id=list(found)), np.array(list(found.values()))
        if shape == "RI":
            tables.append(retained_intron_rows(places, numbers))
        elif shape in ("SE", "MXE"):
            tables.append((skipped_exon_rows if shape == "SE" else exclusive_exon_rows)(places, numbers))
        else:
            introns, exon = numbers[:, :4].reshape(-1, 2, 2), numbers[:, 4:]
            tables.append(rival_intron_rows(places, introns, exon, terminal=shape == "terminal"))
    return tables


def _shape(isoforms: list[list[tuple[int, int]]]) -> tuple[str, list[int]]:
    """Tell from the sorted exons of an event's isoforms what kind it is, and give its coordinates."""
    if len(isoforms) != 2:
        return _UNPAIRED, []
    first, second = ({(a[1] + 1, b[0] - 1) for a, b in pairwise(exons) if a[1] + 1 < b[0]} for exons in isoforms)
    match sorted([sorted(first - second), sorted(second - first)], key=len):
        case [[], [intron]] if any(start < intron[0] <= end for start, end in isoforms[intron in first]):
            return "RI", list(intron)
        case [[skip], [before, after]] if skip == (before[0], after[1]):
            return "SE", [skip[0], before[1] + 1, after[0] - 1, skip[1]]
        case [[(left, a), (b, right)], [(also_left, c), (d, also_right)]] if (left, right) == (
            also_left,
            also_right,
        ) and (b <= c + 1 or d <= a + 1):
            return "MXE", [left, a + 1, b - 1, c + 1, d - 1, right]
        case [[one], [other]] if one[0] == other[0] or one[1] == other[1]:
            short, long = sorted([one, other], key=lambda intron: intron[1] - intron[0])
            side = int(one[0] == other[0])  # The end of the introns that differs
            near, far = (_exon_beside(intron, side, isoforms[intron in second]) for intron in (short, long))
            overlap = near[0] <= far[1] and far[0] <= near[1]
            return ("site", [*one, *other, *near]) if overlap else ("terminal", [*one, *other, *far])
    return _UNPAIRED, []


def _exon_beside(intron: tuple[int, int], side: int, exons: list[tuple[int, int]]) -> tuple[int, int]:
    """Return the exon on the left (0) or right (1) of an intron, joining the rows that abut."""
    joined = exons[:1]
    for start, end in exons[1:]:
        joined.append((joined.pop()[0] if start <= joined[-1][1] + 1 else start, end))
    return next(exon for exon in joined if exon[1 - side] == intron[side] + 2 * side - 1)
