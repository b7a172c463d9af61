"""List the junction reads of BAM files.

pysam holds the GIL, so files are spread over processes, which run this file as a script. It imports nothing of ours:
it then starts at once, and unlike `multiprocessing` needs no main guard in the user's script.
"""

import pickle
import re
import sys
from array import array
from functools import lru_cache
from typing import Any

_SKIPPED = 0x4 | 0x100 | 0x800  # Unmapped, secondary, supplementary
_PAIRED, _DUPLICATE = 0x1, 0x400
_STRANDS = {"+": 1, "-": 2}
_NO_VALUE = ("", "-")


def junction_reads(
    path: str, cell_tag: str | None, umi_tag: str | None, min_anchor: int, duplicates: bool, threads: int
) -> dict[str, Any]:
    """Return a row for each read and junction: its `cell`, its `junction`, and the `molecule` that it stands for."""
    import pysam

    skipped = _SKIPPED | (0 if duplicates else _DUPLICATE)
    junctions: dict[tuple[int, int, int, int], int] = {}
    cells: dict[str, int] = {}
    cell_of, junction_of, molecule_of = array("i"), array("i"), array("q")
    cell = untagged = 0
    # htslib drops unspliced records before they become Python objects. A longer filter costs more than it saves.
    options: list[Any] = [b"filter=ncigar > 2"]  # pysam takes bytes here, whatever its annotations say.
    with pysam.AlignmentFile(path, format_options=options, threads=threads) as reads:
        for molecule, read in enumerate(reads):
            if (flag := read.flag) & skipped or not (introns := _introns(read.cigarstring, min_anchor)):
                continue
            try:
                if read.get_tag("NH") != 1:
                    continue
            except KeyError:  # Aligners that leave out NH give a read with several places a MAPQ of at most 3.
                if read.mapping_quality <= 3:
                    continue
            if cell_tag or umi_tag:
                try:
                    barcode, umi = cell_tag and read.get_tag(cell_tag), umi_tag and read.get_tag(umi_tag)
                except KeyError:
                    barcode = ""
                if barcode in _NO_VALUE or umi in _NO_VALUE:
                    untagged += 1
                    continue
                cell = cells.setdefault(str(barcode), len(cells))
            if umi_tag:
                molecule = hash(umi)
            elif flag & _PAIRED:
                molecule = hash(read.query_name)
            strand = _STRANDS.get(read.get_tag("XS"), 0) if read.has_tag("XS") else 0  # type: ignore[arg-type]
            contig, position = read.reference_id, read.reference_start
            for start, end in introns:
                junction_of.append(
                    junctions.setdefault((contig, position + start, position + end, strand), len(junctions))
                )
                cell_of.append(cell)
                molecule_of.append(molecule)
        contigs = reads.references
    places = array("q", [number for junction in junctions for number in junction])
    rows = {"cell": cell_of, "junction": junction_of, "molecule": molecule_of}
    return rows | {"contigs": contigs, "places": places, "cells": list(cells), "untagged": untagged}


@lru_cache(maxsize=1 << 18)
def _introns(cigar: str, min_anchor: int) -> list[tuple[int, int]]:
    """Return the first and last base of each intron, counting the alignment's first base as 1."""
    introns, anchors, position = [], [0], 0
    for digits, operation in re.findall(r"(\d+)([MDN=X])", cigar) if "N" in cigar else ():
        length = int(digits)
        if operation == "N" and length:
            introns.append((position + 1, position + length))
            anchors.append(0)
        elif operation != "D":
            anchors[-1] += length
        position += length
    return [intron for at, intron in enumerate(introns) if anchors[at] >= min_anchor <= anchors[at + 1]]


def each_file(paths: list[str], options: tuple[Any, ...]) -> list[dict[str, Any] | str]:
    """Return each file's junction reads, or what is wrong with it."""
    results: list[dict[str, Any] | str] = []
    for path in paths:
        try:
            results.append(junction_reads(path, *options))
        except (OSError, ValueError) as error:
            return [*results, str(error)]
    return results


if __name__ == "__main__":
    pickle.dump(each_file(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
