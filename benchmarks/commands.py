"""The commands and `find_events` against an earlier checkout's, and `scsplice run` at ten times the cells.

Usage: commands.py demo EARLIER_SRC | events EARLIER_SRC | droplets [CELLS]
"""

import compileall
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import SHARED, report, seconds
from scipy import sparse
from scipy.io import mmwrite

OURS = Path(__file__).parents[1] / "src"
N_GENES, N_TYPES = 2000, 12
FIND_EVENTS = """
import sys, harness, scsplice as sp
cells = sp.io.read_star(sys.argv[1])
print(harness.seconds(lambda: sp.pp.find_events(cells.copy(), *sys.argv[2:])) - harness.seconds(cells.copy))
"""


def python(source, *arguments, **variables):
    environ = os.environ | {"PYTHONPATH": f"{source}{os.pathsep}{Path(__file__).parent}"} | variables
    return subprocess.run([sys.executable, *map(str, arguments)], env=environ, check=True, capture_output=True).stdout


def command(source, *arguments, **variables):
    return seconds(lambda: python(source, "-m", "scsplice", *arguments, **variables), repeats=1, warm=False)


def demo(folder, earlier):
    for source in (OURS, earlier):
        compileall.compile_dir(source, quiet=1)  # As an install does
    times = [
        [command(source, "demo", "--out", folder / f"{at}{run}", NUMBA_CACHE_DIR=str(folder / str(at))) for run in "ab"]
        for at, source in enumerate((OURS, earlier))
    ]
    for name, ours, theirs in zip(("first", "second"), *times, strict=True):
        report(f"A {name} `scsplice demo`", ours, "the earlier code", theirs, 1 / 0.6)


def events(_, earlier):
    for name, annotation in (("without", []), ("with", [SHARED / "annotation/GRCh38.gtf.gz"])):
        ours, theirs = (
            float(python(each, "-c", FIND_EVENTS, SHARED / "star_sj", *annotation)) for each in (OURS, earlier)
        )
        report(f"`find_events` on real cells, {name} a GTF", ours, "the earlier code", theirs, 1)


def write_droplets(folder, n_cells, rng):
    """Write a STARsolo run with 200 UMIs a cell in genes, and 60 on the junctions of a cassette exon in each."""
    kind, shares = (
        rng.integers(N_TYPES, size=n_cells),
        rng.lognormal(size=N_GENES) * rng.lognormal(size=(N_TYPES, N_GENES)),
    )
    psi = np.where(rng.random((N_TYPES, N_GENES)) < 0.02, 0.9, rng.uniform(0.1, 0.5, N_GENES))
    genes = np.empty((n_cells, 200), int)
    for each, own in enumerate(shares):
        genes[kind == each] = rng.choice(N_GENES, ((kind == each).sum(), 200), p=own / own.sum())
    spliced = genes[:, :60]
    included = psi[kind[:, None], spliced]
    junctions = 3 * spliced + np.where(
        rng.random(spliced.shape) < 2 * included / (1 + included), rng.integers(2, size=spliced.shape), 2
    )
    origin = np.repeat(10_000 * np.arange(1, N_GENES + 1), 3)
    introns = pd.DataFrame({"chrom": "chr1", "start": origin + np.tile([1, 1100, 1], N_GENES)})
    introns = introns.assign(end=origin + np.tile([999, 1999, 1999], N_GENES), **dict.fromkeys("abcdef", 1))
    names = pd.DataFrame({"id": [f"G{at}" for at in range(N_GENES)]}).assign(
        name=lambda x: x["id"], kind="Gene Expression"
    )
    barcodes = ["".join("ACGT"[cell >> 2 * at & 3] for at in range(16)) for cell in range(n_cells)]
    for part, rows, features in (("Gene/filtered", genes, names), ("SJ/raw", junctions, introns)):
        (path := folder / "Solo.out" / part).mkdir(parents=True)
        entries = np.ones(rows.size, np.int32), (rows.ravel(), np.repeat(np.arange(n_cells), rows.shape[1]))
        mmwrite(path / "matrix.mtx", sparse.csc_matrix(entries, shape=(len(features), n_cells)))
        features.to_csv(path / "features.tsv", sep="\t", header=False, index=False)
        (path / "barcodes.tsv").write_text("\n".join(barcodes) + "\n")
    return folder


def droplets(folder, n_cells=200_000):
    rng, times = np.random.default_rng(), []
    for at, size in enumerate((500, int(n_cells) // 10, int(n_cells))):  # The first compiles.
        times.append(command(OURS, "run", write_droplets(folder / str(at), size, rng), "--out", folder / f"out{at}"))
    report(f"`scsplice run`, {size:,} droplet cells", times[2], "ten runs of a tenth", 10 * times[1], 1 / 1.2)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        {"demo": demo, "events": events, "droplets": droplets}[sys.argv[1]](Path(scratch), *sys.argv[2:])
