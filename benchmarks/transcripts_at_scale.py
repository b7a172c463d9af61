"""From a Matrix Market file of transcripts to results by gene, beside scipy's reading of that file.

The arguments are the cells (50,000 by default) and a folder that keeps the file between runs. With `even` after them
all transcripts are equally common, which is the worst case; with `lazy` the counts go through a store.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from harness import megabytes, report, reset_peak, seconds
from pyarrow import csv
from scipy.io import mmread
from scipy.optimize import brentq

import scsplice as sp

N_TRANSCRIPTS, OBSERVED = 100_000, 0.02


def transcript_means(rng, even):
    """Return genes of five transcripts on average, and means that are as unequal as in real cells."""
    if even:
        return np.arange(N_TRANSCRIPTS) // 5, np.full(N_TRANSCRIPTS, -np.log(1 - OBSERVED))
    gene = np.cumsum(rng.random(N_TRANSCRIPTS) < 1 / 5)
    means = rng.lognormal(0, 2, gene.max() + 1)[gene] * rng.gamma(0.4, size=N_TRANSCRIPTS)
    return gene, means * brentq(lambda scale: -np.expm1(-scale * means).mean() - OBSERVED, 1e-9, 1e3)


def write_matrix(folder, n_cells, even):
    """Write cell after cell, as the tools do, in blocks that each draw their molecules at once."""
    rng = np.random.default_rng(0)
    gene, means = transcript_means(rng, even)
    folder.mkdir(parents=True)
    (folder / "barcodes.tsv").write_text("".join(f"cell_{cell}\n" for cell in range(n_cells)))
    rows = "".join(f"T{at}\tG{own}\n" for at, own in enumerate(gene))
    (folder / "features.tsv").write_text(f"transcript_id\tgene_id\n{rows}")
    with (folder / "matrix.mtx").open("wb") as file:
        header, size = "%%MatrixMarket matrix coordinate integer general\n{} {} {:<12}\n", 0
        file.write(header.format(N_TRANSCRIPTS, n_cells, size).encode())
        for first in range(0, n_cells, 500):
            n_block = min(500, n_cells - first)
            transcript = np.repeat(np.arange(N_TRANSCRIPTS), rng.poisson(means * n_block))
            entry, count = np.unique(
                rng.integers(n_block, size=len(transcript)) * N_TRANSCRIPTS + transcript, return_counts=True
            )
            table = pa.table([entry % N_TRANSCRIPTS + 1, entry // N_TRANSCRIPTS + first + 1, count], list("abc"))
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter=" "))
            size += len(entry)
        file.seek(0)
        file.write(header.format(N_TRANSCRIPTS, n_cells, size).encode())


def analyse(folder, store=None):
    """Return the MuData, and the clock's and the processor's time after each step."""
    times = {"start": (time.perf_counter(), time.process_time())}

    def done(step):
        times[step] = time.perf_counter(), time.process_time()

    mdata = sp.io.read_transcripts(folder, umi=True, store=store)
    done("read_transcripts")
    sp.pp.find_events(mdata)
    done("find_events")
    mdata["splicing"].obs["group"] = np.where(np.arange(mdata.n_obs) % 2, "a", "b")
    sp.tl.differential(mdata, "group")
    done("differential")
    sp.get.results(mdata, "differential", level="gene")
    done("results")
    return mdata, times


def main(n_cells, scratch, kept, options):
    folder = kept / f"{n_cells}_{'even' if 'even' in options else 'uneven'}"
    if not folder.exists():
        write_matrix(folder, n_cells, "even" in options)
    write_matrix(scratch / "small", 200, even=False)
    analyse(scratch / "small")  # Compiles the kernels
    with patch("scsplice._core.wide_sums._MANY_ENTRIES", 0):  # And those of large results
        analyse(scratch / "small")
    reset_peak()
    mdata, times = analyse(folder, scratch / "store.zarr" if "lazy" in options else None)
    peak, spent = megabytes("VmHWM") * 2**20 / 1e9, np.diff(list(times.values()), axis=0)
    for step, (wall, processor) in zip(list(times)[1:], spent, strict=True):
        print(f"{step}: {wall:.1f} s, {processor:.1f} s of processor")
    print(f"{mdata['splicing'].n_vars:,} rows; peak memory {peak:.2f} GB, against a limit of 6")
    del mdata
    start = time.process_time()
    reading = seconds(lambda: mmread(folder / "matrix.mtx", spmatrix=True), repeats=1, warm=False)
    print(f"mmread: {time.process_time() - start:.1f} s of processor")
    report(f"{n_cells:,} cells to results by gene", spent[:, 0].sum(), "scipy's mmread", reading, 0.25)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        arguments = sys.argv[1:] + ["50000", temporary][len(sys.argv) - 1 :]
        main(int(arguments[0]), Path(temporary), Path(arguments[1]), arguments[2:])
