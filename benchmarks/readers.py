"""The readers against their peers, and at ten times the size.

The files are made from the real ones, in a temporary folder that needs about 2 GB.
"""

import gzip
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from harness import SHARED, report, run_peer, seconds
from scipy.io import mmwrite

import scsplice as sp

N_CELLS = 488
LINEAR = 1 / 1.2  # Ten times the size may cost twelve times as much.
MEASURED = """
import logging, sys, time
import scsplice
logging.disable(logging.WARNING)
def megabytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) / 1024
def read(folder):
    start = time.perf_counter()
    {call}
    return time.perf_counter() - start
read(sys.argv[2])
idle, first = megabytes("VmRSS"), read(sys.argv[1])
peak = megabytes("VmHWM")
print(min(first, read(sys.argv[1])), peak, peak - idle)
"""
OTHER_SCSPLICE = MEASURED.format(call="scsplice.io.read_starsolo(folder, 'run')")


def pandas_loop(files):
    tables = []
    for cell, file in enumerate(files):
        table = pd.read_csv(file, sep="\t", header=None, usecols=[0, 1, 2, 3, 6], dtype={0: str})
        tables.append(table[table[6] > 0].assign(cell=cell))
    rows = pd.concat(tables, ignore_index=True)
    junctions = rows[[0, 1, 2, 3]].drop_duplicates().reset_index(drop=True).reset_index()
    return rows.merge(junctions, on=[0, 1, 2, 3])


def pysam_loop(files):
    counts = Counter()
    for cell, file in enumerate(files):
        with pysam.AlignmentFile(file) as reads:
            seen = set()
            for read in reads:
                if read.flag & 0xD04 or read.get_tag("NH") != 1:
                    continue
                position = read.reference_start
                for operation, length in read.cigartuples:
                    if operation == 3:
                        seen.add((read.query_name, read.reference_name, position + 1, position + length))
                    if operation in (0, 2, 3, 7, 8):
                        position += length
        counts.update((cell, *row[1:]) for row in seen)
    return counts


def cycled(files, n_cells):
    return {f"cell{cell}": files[cell % len(files)] for cell in range(n_cells)}


def write_solo(folder, junctions):
    """Write the cells as a droplet run, scattered over a whitelist of 737,280 barcodes."""
    raw, filtered = folder / "Solo.out/SJ/raw", folder / "Solo.out/Gene/filtered"
    raw.mkdir(parents=True), filtered.mkdir(parents=True)
    whitelist = np.array(list("ACGT"))[np.arange(737_280)[:, None] >> 2 * np.arange(16)[::-1] & 3].view("U16").ravel()
    chosen = np.sort(np.random.default_rng(0).choice(len(whitelist), junctions.n_obs, replace=False))
    (raw / "barcodes.tsv").write_text("\n".join(whitelist) + "\n")
    (filtered / "barcodes.tsv").write_text("\n".join(whitelist[chosen]) + "\n")
    var = junctions.var
    table = var[["chrom", "start", "end"]].assign(strand=var["strand"].cat.codes, a=1, b=1, c=9, d=0, e=30)
    table.to_csv(folder / "SJ.out.tab", sep="\t", header=False, index=False)
    (raw / "features.tsv").symlink_to(folder / "SJ.out.tab")
    entries = junctions.X.tocsr().tocoo()
    entries = type(entries)((entries.data, (entries.col, chosen[entries.row])), (len(var), len(whitelist)))
    mmwrite(raw / "matrix.mtx", entries, symmetry="general")
    return folder / "Solo.out/SJ"


def star(folder):
    sources = []
    for packed in sorted((SHARED / "star_sj").glob("*.tab.gz")):
        sources.append(folder / packed.stem)
        sources[-1].write_bytes(gzip.decompress(packed.read_bytes()))
    files, more = cycled(sources, N_CELLS), cycled(sources, 10 * N_CELLS)
    assert sp.io.read_star(files)["junctions"].X.sum() == pandas_loop(files.values())[6].sum()
    ours, theirs = seconds(lambda: sp.io.read_star(files)), seconds(lambda: pandas_loop(files.values()), warm=False)
    report(f"`read_star`, {N_CELLS} files", ours, "pandas loop and merge", theirs, 2)
    larger = seconds(lambda: sp.io.read_star(more), repeats=1, warm=False)
    report("`read_star`, ten times the files", larger, "ten times the above", 10 * ours, LINEAR)
    return sources


def starsolo(folder, sources):
    tiny, usual, large = (
        write_solo(folder / f"run{at}", sp.io.read_star(cycled(sources, n_cells))["junctions"])
        for at, n_cells in enumerate((1, N_CELLS, 10 * N_CELLS))
    )
    code = MEASURED.format(call="scsplice.io.read_starsolo(folder, expression=False)")
    ours, larger = (run_peer(Path(sys.prefix), code, run, tiny) for run in (usual, large))
    theirs = run_peer("other_scsplice", OTHER_SCSPLICE, usual, tiny)
    measures = (("time", 2, "s"), ("peak memory", 3, "MB"), ("memory above the idle process", 3, "MB"))
    for at, (what, target, unit) in enumerate(measures):
        report(f"`read_starsolo`, {N_CELLS} cells, {what}", ours[at], "PyPI's scsplice", theirs[at], target, unit)
        report(f"Ten times the cells, {what}", larger[at], "ten times the above", 10 * ours[at], LINEAR, unit)


def write_bam(merged):
    """Make a file of a cell's size: BRIE's cells hold only 50 genes each, so all of them make one."""
    pysam.cat("-o", str(merged), *map(str, sorted((SHARED / "formats/brie/bam").glob("*.bam"))))
    return merged


def bam(folder):
    merged, n_files = write_bam(folder / "merged.bam"), N_CELLS // 30
    files, more = cycled([merged], n_files), cycled([merged], 10 * n_files)
    assert sp.io.read_bam(files)["junctions"].X.sum() == pysam_loop(files.values()).total()
    ours, theirs = seconds(lambda: sp.io.read_bam(files)), seconds(lambda: pysam_loop(files.values()), warm=False)
    report(f"`read_bam`, {n_files} files", ours, "pysam loop", theirs, 2)
    larger = seconds(lambda: sp.io.read_bam(more), repeats=1, warm=False)
    report("`read_bam`, ten times the files", larger, "ten times the above", 10 * ours, LINEAR)


if __name__ == "__main__":
    sp.settings.n_jobs = 2
    with tempfile.TemporaryDirectory() as name:
        starsolo(Path(name), star(Path(name)))
        bam(Path(name))
