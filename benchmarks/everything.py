"""Time every public function and both commands, on a small input and on one ten times larger.

The larger input has ten times the cells or, for the annotators, the events. Each call gets a fresh copy of its input,
and a plot's time includes drawing it. Memory is the peak above the level before the call, as Linux counts it. Memory,
bare pass and peer are for the larger input. Peers that need an environment of their own are in the other scripts.
"""

import argparse
import contextlib
import copyreg
import io
import os
import pickle
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import census
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import readers
from everything_cases import ANNOTATORS, CASES, ONE_SIZE, READERS, THEORY_AND_SIMULATION, function
from everything_inputs import Inputs
from harness import megabytes, reset_peak, seconds
from mudata import MuData
from scipy import io as scipy_io
from scipy import stats

HERE = Path(__file__).parent
MOST_GROWTH = 12  # For ten times the input
REPEATS, ENOUGH_SECONDS = 3, 0.25
COLD = [
    "io.read_star",
    "pp.find_events",
    "pp.calculate_qc_metrics",
    "pp.census",
    "tl.modality",
    "tl.kruskal",
    "tl.differential",
    "tl.trend",
    "tl.autocorrelation",
    "tl.waypoints",
    "tl.pca",
    "tl.psix",
]
FIRST_CALL = """
import pickle, sys, time
import harness
from everything_cases import function
arguments, options = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
function(sys.argv[1])(*arguments, **options)
print(time.perf_counter() - start)
"""
IMPORT = "import time, mudata; start = time.perf_counter(); import scsplice; print(time.perf_counter() - start)"


def row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def once(name, inputs):
    """Return the seconds and the peak megabytes of one call."""
    (arguments, options), work, is_plot = CASES[name](inputs), function(name), name.startswith("pl.")
    before, start = reset_peak(), time.perf_counter()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            if is_plot:
                work(*arguments, **options, show=False)
                plt.gcf().canvas.draw()
            else:
                work(*arguments, **options)
        return time.perf_counter() - start, megabytes("VmHWM") - before
    finally:
        plt.close("all")


def best(name, inputs, repeats):
    """Repeat only the quick calls, where noise matters."""
    runs = []
    while len(runs) < repeats and sum(elapsed for elapsed, _ in runs) < ENOUGH_SECONDS:
        runs.append(once(name, inputs))
    return min(elapsed for elapsed, _ in runs), max(peak for _, peak in runs)


def files_in(argument):
    if isinstance(argument, dict):
        return list(argument.values())
    if not isinstance(argument, Path):
        return []
    return [path for path in (argument, *argument.rglob("*")) if path.is_file()]


def bare_pass(name, inputs):
    """Return the least that a function must do: read its files' bytes, or sum its stored counts once."""
    arguments, _ = CASES[name](inputs)
    if name in READERS or name in ANNOTATORS:
        files = [file for argument in arguments for file in files_in(argument)]
        return (lambda: sum(len(file.read_bytes()) for file in files)) if files else None
    if name in THEORY_AND_SIMULATION or not arguments or not hasattr(arguments[0], "mod"):
        return None
    if name in ("pp.census", "tl.non_de_genes"):
        return arguments[0]["rna"].X.sum
    if name in ("pp.find_events", "pp.add_events", "tl.filter_junctions"):
        return arguments[0]["junctions"].X.data.sum
    layers = inputs.splicing.layers
    return lambda: layers["inclusion"].data.sum() + layers["exclusion"].data.sum()


def scipy_kruskal(on):
    samples = [cells.to_numpy() for _, cells in on.psi.groupby(on.splicing.obs["group"], observed=True)]
    return partial(stats.kruskal, *samples, nan_policy="omit")


def scipy_census(on):
    return partial(census.with_scipy, on.simulated["rna"].to_df().to_numpy(float))


def scanpy_geary(on):
    import scanpy as sc

    data = on.cells("pp.gaussian_neighbors")
    graph = next(part.obsp["connectivities"] for part in (data, *data.mod.values()) if "connectivities" in part.obsp)
    return partial(sc.metrics.gearys_c, graph, on.psi.fillna(on.psi.mean()).fillna(0).to_numpy().T.copy())


def scanpy_pca(on):
    import scanpy as sc

    return partial(sc.pp.pca, on.splicing.layers["inclusion"].astype(np.float32).tocsr(), 20)


def pandas_table(name):
    return "pandas `read_csv`", lambda on: partial(pd.read_table, on.table(name), index_col=0)


PEERS = {
    "io.read_bam": ("pysam loop", lambda on: partial(readers.pysam_loop, on.bams.values())),
    "io.read_cells": pandas_table("cells"),
    "io.read_events": pandas_table("events"),
    "io.read_expression": ("pandas `read_csv`", lambda on: partial(pd.read_table, on.star / "tpm.tsv", index_col=0)),
    "io.read_junctions": pandas_table("junctions"),
    "io.read_psi": pandas_table("psi"),
    "io.read_star": (
        "pandas loop and merge",
        lambda on: partial(readers.pandas_loop, files_in(on.star / "star")),
    ),
    "io.read_starsolo": ("`mmread` to CSR", lambda on: lambda: scipy_io.mmread(on.solo / "raw/matrix.mtx").tocsr()),
    "pp.census": ("scipy `gaussian_kde`", scipy_census),
    "tl.autocorrelation": ("scanpy `gearys_c`", scanpy_geary),
    "tl.differential": ("scipy `kruskal`", scipy_kruskal),
    "tl.kruskal": ("scipy `kruskal`", scipy_kruskal),
    "tl.pca": ("scanpy `pca`", scanpy_pca),
}


def warm_row(name, small, large, repeats):
    once(name, small)  # Compiles and imports.
    short, peak = best(name, small, repeats)
    if name in ONE_SIZE:
        return row(f"`{name}`", short, "", "", f"{peak:.0f}", "", "", "", "")
    long, peak = best(name, large, repeats)
    growth = f"{long / short:.1f}x" + (" BEYOND LINEAR" if long / short > MOST_GROWTH else "")
    bare, against = bare_pass(name, large), ("", "", "")
    if name in PEERS:
        peer, make = PEERS[name]
        make(small)()
        theirs = seconds(make(large), 1, warm=False)
        against = peer, theirs, f"{theirs / long:.3g}x"
    return row(f"`{name}`", short, long, growth, f"{peak:.0f}", seconds(bare) if bare else "", *against)


def in_fresh_process(code, *arguments, **options):
    with TemporaryDirectory() as cache:
        environ = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, cwd=HERE, env=environ, check=True, stdout=subprocess.PIPE, **options)
    return float(done.stdout.splitlines()[-1])


def cold_row(name, inputs):
    """Hand the input over ready-made, since making it in the fresh process would compile kernels."""
    copyreg.pickle(MuData, lambda mdata: (MuData, (dict(mdata.mod),)))  # A MuData itself does not unpickle.
    row(f"`{name}`", in_fresh_process(FIRST_CALL, name, input=pickle.dumps(CASES[name](inputs))))


def run_script(path):
    print(f"\n## {path.name}\n", flush=True)
    subprocess.run([sys.executable, path], check=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as tl.kruskal, kruskal, tl or 'scsplice run'")
    parser.add_argument("--cold", action="store_true", help="also time the import, and first calls that must compile")
    parser.add_argument("--all", action="store_true", help="then run the other benchmark scripts")
    parser.add_argument("--cells", type=int, default=200, help="cells in the small input (default: %(default)s)")
    parser.add_argument("--genes", type=int, default=600, help="genes in both inputs (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=REPEATS, help="most timed calls (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=np.random.SeedSequence().entropy % 10**6, help="default: fresh")
    options = parser.parse_args()
    aliases = {name: {name, *name.replace(" ", ".").split(".")} for name in CASES}
    if unknown := set(options.only or ()).difference(*aliases.values()):
        parser.error(f"no case is named {', '.join(sorted(unknown))}")
    return options, sorted(name for name in CASES if not options.only or aliases[name] & set(options.only))


def main():
    (options, names), failed = parse_arguments(), []
    plt.switch_backend("Agg")

    def attempt(name, work, *arguments):
        try:
            work(*arguments)
        except (Exception, SystemExit) as error:
            failed.append(name)
            row(f"`{name}`", f"FAILED: {type(error).__name__}")
            traceback.print_exc()

    with TemporaryDirectory() as folder:
        rng = np.random.default_rng(options.seed)
        small, large = (Inputs(Path(folder), factor * options.cells, options.genes, rng) for factor in (1, 10))
        print(f"Seed {options.seed}: {small.n_cells:,} and {large.n_cells:,} cells, {options.genes:,} genes.")
        header("Function", "Small, s", "Large, s", "Growth", "Peak, MB", "Bare pass, s", "Peer", "Peer, s", "Speed-up")
        for name in names:
            attempt(name, warm_row, name, small, large, options.repeats)
        if options.cold:
            header("First call in a fresh process, nothing compiled", "Small, s")
            attempt("import", lambda: row("`import scsplice`, after mudata", in_fresh_process(IMPORT)))
            for name in names if options.only else (*COLD, "scsplice demo"):
                attempt(name, cold_row, name, small)
    if options.all:
        for script in sorted(HERE.glob("*.py")):
            if not script.name.startswith(("everything", "harness")):
                attempt(script.name, run_script, script)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
