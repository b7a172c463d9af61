"""Turn BAM records (SAM specification, section 4.2) into columns. This file knows nothing of cells or junctions.

pysam makes a Python object of each record and holds the GIL, which costs several times as much as all the rest.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

NAME = "name"  # Stands for the read's name among tags
NOWHERE = np.empty(0, np.int64)
PAIRED, REVERSE, SECOND_MATE, DUPLICATE = 0x1, 0x10, 0x80, 0x400
_NOT_PRIMARY = 0x4 | 0x100 | 0x800  # Unmapped, secondary, supplementary
_MAPQ_OF_REPEATS = 3  # The most that aligners without NH give a read with several places

# Where a record keeps its fields, counted from its start
_CONTIG, _POSITION, _NAME_SIZE, _MAPQ, _N_OPERATIONS, _FLAG, _N_BASES, _NAME = 4, 8, 12, 13, 16, 18, 20, 36
_MATCH, _DELETION, _INTRON, _SAME, _DIFFERENT = 0, 2, 3, 7, 8  # CIGAR's M, D, N, = and X
_CHARACTER, _FLOAT, _TEXT, _HEX, _ARRAY = b"AfZHB"
_PLUS, _MINUS, _ZERO = b"+-0"
_SIZES = np.zeros(256, np.int64)  # Of a tag's value, by its type
_SIZES[list(b"AcCsSiIf")] = 1, 1, 1, 2, 2, 4, 4, 4


class Segments(NamedTuple):
    """The stretches of the genome that reads cover between their introns, read by read. 1-based and closed."""

    read: np.ndarray
    start: np.ndarray
    end: np.ndarray
    n_aligned: np.ndarray  # Bases, without deletions


class Alignments(NamedTuple):
    """Primary, unique alignments."""

    contig: np.ndarray
    flag: np.ndarray
    strand: np.ndarray  # From XS or ts, as a position in `STRANDS`
    texts: dict[str, pa.Array]  # By tag; empty where a read lacks it
    segments: Segments


def alignments(pieces: Iterable[bytes], tags: Sequence[str], places: np.ndarray = NOWHERE) -> Iterator[Alignments]:
    """Parse the records of a file, whose pieces may end anywhere.

    Only reads that are spliced, or that cover one of the ascending `places` (contig << 32 | position), are kept.
    """
    codes = np.array([int.from_bytes(tag.encode(), "little") for tag in ("NH", "XS", "ts", "CG", *tags)])
    rest = b""
    for piece in pieces:
        data = np.frombuffer(rest + piece, np.uint8)
        records, n_used = _primary_records(data, places)
        rest = data[n_used:].tobytes()
        values = _find_tags(data, records, codes)
        unique, contig, flag, strand = _describe(data, records, *values[:3])
        records, long_cigars, values = records[unique], values[3, unique], values[4:, unique]
        texts = {}
        for tag, starts in zip(tags, values, strict=True):
            parts = _gather(data, records + _NAME, False) if tag == NAME else _gather(data, starts, True)
            texts[tag] = pa.Array.from_buffers(pa.binary(), len(records), [None, *map(pa.py_buffer, parts)])
        segments = Segments(*_segments(data, records, long_cigars))
        yield Alignments(contig[unique], flag[unique], strand[unique], texts, segments)
    if rest:
        raise ValueError("its last record is truncated")


@njit(cache=True, nogil=True)
def _number(data: np.ndarray, at: int, size: int) -> int:
    """Read an unsigned little-endian integer."""
    number = 0
    for byte in range(size):
        number |= int(np.int64(data[at + byte])) << 8 * byte
    return number


@njit(cache=True, nogil=True)
def _cigar(data: np.ndarray, record: int) -> tuple[int, int]:
    """Return where a record's CIGAR starts and stops."""
    start = record + _NAME + _number(data, record + _NAME_SIZE, 1)
    return start, start + 4 * _number(data, record + _N_OPERATIONS, 2)


@njit(cache=True, nogil=True)
def _tags(data: np.ndarray, record: int) -> tuple[int, int]:
    """Return where a record's tags start and stop. The latter is the record's end."""
    n_bases = _number(data, record + _N_BASES, 4)
    return _cigar(data, record)[1] + (n_bases + 1) // 2 + n_bases, record + 4 + _number(data, record, 4)


@njit(cache=True, nogil=True)
def _primary_records(data: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, int]:
    """Return where the wanted records start, and where the last whole record ends."""
    records, n, record, ahead = np.empty(len(data) // _NAME, np.int64), 0, 0, 0
    while record + _NAME <= len(data):
        tags, end = _tags(data, record)
        if tags > end:
            raise ValueError("a record is damaged")
        if end > len(data):
            break
        start, stop = _cigar(data, record)
        is_wanted, reach = False, 0
        for at in range(start, stop, 4):
            is_wanted |= data[at] & 15 == _INTRON
        if len(places) and not is_wanted:
            for at in range(start, stop, 4):
                reach += _number(data, at, 4) >> 4  # With clips and insertions, which at worst let a read through
            first = _number(data, record + _CONTIG, 4) << 32 | _number(data, record + _POSITION, 4)
            if not (0 < ahead < len(places) and places[ahead - 1] < first <= places[ahead]):  # Rare in a sorted file
                ahead = int(np.searchsorted(places, first))
            is_wanted = ahead < len(places) and places[ahead] <= first + reach
        if is_wanted and not _number(data, record + _FLAG, 2) & _NOT_PRIMARY:
            records[n] = record
            n += 1
        record = end
    return records[:n], record


@njit(cache=True, nogil=True)
def _text_end(data: np.ndarray, start: int) -> int:
    at = np.uint64(start)  # Unsigned, it needs no check for a negative index.
    while at < len(data) and data[at]:
        at += np.uint64(1)
    return int(np.int64(at))


@njit(cache=True, nogil=True)
def _find_tags(data: np.ndarray, records: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return where each tag's value starts in each record, or 0. The byte before a value is its type."""
    values = np.zeros((len(codes), len(records)), np.int64)
    for row, record in enumerate(records):
        at, end = _tags(data, record)
        while at + 3 < end:
            code, kind, value = _number(data, at, 2), data[at + 2], at + 3
            for tag in range(len(codes)):
                if codes[tag] == code:
                    values[tag, row] = value
            if kind in (_TEXT, _HEX):
                at = _text_end(data, value) + 1
            elif kind == _ARRAY and value + 5 <= end:
                at = value + 5 + _SIZES[data[value]] * _number(data, value + 1, 4)
            elif _SIZES[kind]:
                at = value + _SIZES[kind]
            else:
                break
        if at != end:
            raise ValueError("a record's tags are damaged")
    return values


@njit(cache=True, nogil=True)
def _describe(
    data: np.ndarray, records: np.ndarray, nh: np.ndarray, xs: np.ndarray, ts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return whether each record is unique, and its contig, flag and strand."""
    unique = np.empty(len(records), np.bool_)
    contig, flag, strand = np.zeros((3, len(records)), np.int64)
    for row, record in enumerate(records):
        if nh[row]:
            unique[row] = _number(data, nh[row], _SIZES[data[nh[row] - 1]]) == 1
        else:
            unique[row] = data[record + _MAPQ] > _MAPQ_OF_REPEATS
        contig[row], flag[row] = _number(data, record + _CONTIG, 4), _number(data, record + _FLAG, 2)
        if xs[row] and data[xs[row] - 1] in (_CHARACTER, _TEXT):  # Some aligners keep a score in XS.
            strand[row] = (data[xs[row]] == _PLUS) + 2 * (data[xs[row]] == _MINUS)
        elif ts[row] and data[ts[row] - 1] == _CHARACTER and data[ts[row]] in (_PLUS, _MINUS):
            strand[row] = 1 + ((data[ts[row]] == _MINUS) != (flag[row] & REVERSE > 0))  # ts is relative to the read.
    return unique, contig, flag, strand


@njit(cache=True, nogil=True)
def _gather(data: np.ndarray, values: np.ndarray, are_tags: bool) -> tuple[np.ndarray, np.ndarray]:
    """Copy values as text, laid out as in Arrow: where each starts, and all their characters."""
    starts, text, n = np.zeros(len(values) + 1, np.int32), np.empty(len(data), np.uint8), 0
    for row, value in enumerate(values):
        kind = data[value - 1] if are_tags else _TEXT
        if value and kind in (_TEXT, _HEX, _CHARACTER):
            for at in range(value, value + 1 if kind == _CHARACTER else _text_end(data, value)):
                text[n] = data[at]
                n += 1
        elif value and kind not in (_FLOAT, _ARRAY):
            number, first = _number(data, value, _SIZES[kind]), n
            while number or n == first:  # The last digit comes first.
                text[n], number, n = _ZERO + number % 10, number // 10, n + 1
            for step in range((n - first) // 2):
                text[first + step], text[n - 1 - step] = text[n - 1 - step], text[first + step]
        starts[row + 1] = n
    return starts, text[:n].copy()


@njit(cache=True, nogil=True)
def _whole_cigar(data: np.ndarray, record: int, tag: int) -> tuple[int, int]:
    """Follow the CG tag, an array that holds a CIGAR of over 65,535 operations."""
    if tag and data[tag - 1] == _ARRAY and _SIZES[data[tag]] == 4:
        return tag + 5, tag + 5 + 4 * _number(data, tag + 1, 4)
    return _cigar(data, record)


@njit(cache=True, nogil=True)
def _segments(data: np.ndarray, records: np.ndarray, long_cigars: np.ndarray) -> np.ndarray:
    """Return the columns of `Segments`."""
    most = 0
    for row, record in enumerate(records):
        first, stop = _whole_cigar(data, record, long_cigars[row])
        most += (stop - first) // 4 + 1
    segments, n = np.empty((4, most), np.int64), 0
    for row, record in enumerate(records):
        end = _number(data, record + _POSITION, 4)
        start, n_aligned = end + 1, 0
        first, stop = _whole_cigar(data, record, long_cigars[row])
        for at in range(first, stop + 4, 4):
            # An intron ends a segment, so one more ends the last.
            operation, length = (data[at] & 15, _number(data, at, 4) >> 4) if at < stop else (np.int64(_INTRON), 1)
            if operation == _INTRON and length:
                segments[0, n], segments[1, n], segments[2, n], segments[3, n] = row, start, end, n_aligned
                start, end, n_aligned, n = end + length + 1, end + length, 0, n + 1
            elif operation == _DELETION:
                end += length
            elif operation in (_MATCH, _SAME, _DIFFERENT):
                end, n_aligned = end + length, n_aligned + length
    return segments[:, :n]


def digests(texts: pa.Array) -> np.ndarray:
    """Return a 64-bit number for each text, which is 0 for ``""`` and ``"-"``: the ways to write no value."""
    _, starts, characters = texts.buffers()
    return _digests(np.frombuffer(starts, np.int32)[: len(texts) + 1], np.frombuffer(characters, np.uint8))


@njit(cache=True, nogil=True)
def _digests(starts: np.ndarray, characters: np.ndarray) -> np.ndarray:
    found = np.zeros(len(starts) - 1, np.uint64)
    for row in range(len(found)):
        start, stop = starts[row], starts[row + 1]
        if stop - start > 1 or (stop > start and characters[start] != _MINUS):
            digest = np.uint64(0xCBF29CE484222325)  # FNV-1a
            for at in range(start, stop):
                digest = (digest ^ np.uint64(characters[at])) * np.uint64(0x100000001B3)
            found[row] = digest
    return found.view(np.int64)
