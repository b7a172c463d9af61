"""Time every public function and both commands, on a small input and on one ten times larger; then first calls.

The larger input has ten times the cells or, for the annotators, the events. Each call gets a fresh copy of its input,
and a plot's time includes drawing it. Memory is the peak above the level before the call, as Linux counts it. Memory,
bare pass and peer are for the larger input.
"""

import argparse
import contextlib
import copyreg
import io
import os
import pickle
import re
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from everything_cases import CASES, ONE_SIZE, function
from everything_inputs import Inputs
from everything_peers import PEERS, bare_pass
from harness import megabytes, reset_peak
from mudata import MuData

HERE = Path(__file__).parent
MOST_GROWTH = 12  # For ten times the input
REPEATS, ENOUGH_SECONDS = 3, 1.5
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


def once(name, inputs, *, for_memory=False):
    """Return the seconds of one call or, since starting the peak anew slows it, its peak megabytes."""
    (arguments, options), work, is_plot = CASES[name](inputs), function(name), name.startswith("pl.")
    before, start = reset_peak() if for_memory else 0, time.perf_counter()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            if is_plot:
                work(*arguments, **options, show=False)
                plt.gcf().canvas.draw()
            else:
                work(*arguments, **options)
        return megabytes("VmHWM") - before if for_memory else time.perf_counter() - start
    finally:
        plt.close("all")


def best(name, inputs, repeats):
    """Return the least time and the peak. Only quick calls are repeated, where noise matters."""
    peak, times = once(name, inputs, for_memory=True), []
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        times.append(once(name, inputs))
    return min(times), peak


def warm_row(name, small, large, repeats):
    short, peak = best(name, small, repeats)
    if name in ONE_SIZE:
        peak = once(name, small, for_memory=True)  # The first call compiled and imported.
        return row(f"`{name}`", short, "", "", f"{peak:.0f}", "", "", "")
    long, peak = best(name, large, repeats)
    growth = f"{long / short:.1f}x" + (" BEYOND LINEAR" if long / short > MOST_GROWTH else "")
    bare, against = bare_pass(name, large), ("", "")
    if name in PEERS:
        peer, time_peer = PEERS[name]
        try:
            against = peer, f"{time_peer(large) / long:.3g}x"
        except FileNotFoundError:
            against = peer, "not installed"
    return row(f"`{name}`", short, long, growth, f"{peak:.0f}", f"{long / bare:.3g}x" if bare else "", *against)


def in_fresh_processes(code, *arguments, **options):
    """Return the seconds in a process that must compile, and in the next one, which finds that code on disk."""
    with TemporaryDirectory() as cache:
        environ = os.environ | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", code, *arguments]
        run = partial(subprocess.run, command, cwd=HERE, env=environ, check=True, stdout=subprocess.PIPE, **options)
        return [float(run().stdout.splitlines()[-1]) for _ in range(2)]


def cold_row(name, inputs):
    """Hand the input over ready-made, since making it in the fresh process would compile kernels."""
    copyreg.pickle(MuData, lambda mdata: (MuData, (dict(mdata.mod),)))  # A MuData itself does not unpickle.
    row(f"`{name}`", *in_fresh_processes(FIRST_CALL, name, input=pickle.dumps(CASES[name](inputs))))


def run_script(path):
    print(f"\n## {path.name}\n", flush=True)
    subprocess.run([sys.executable, path], check=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as tl.kruskal, kruskal, tl or 'scsplice run'")
    parser.add_argument("--warm", action="store_true", help="leave out the import, and first calls that must compile")
    parser.add_argument("--lazy", action="store_true", help="keep the cells' counts in a store")
    parser.add_argument("--all", action="store_true", help="then run the other benchmark scripts")
    parser.add_argument("--cells", type=int, default=300, help="cells in the small input (default: %(default)s)")
    parser.add_argument("--genes", type=int, default=1500, help="genes in both inputs (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=REPEATS, help="most timed calls (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=np.random.SeedSequence().entropy % 10**6, help="default: fresh")
    options = parser.parse_args()
    aliases = {name: {name, *re.split(r"[., ]+", name), name.partition(",")[0]} for name in CASES}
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
        small, large = (
            Inputs(Path(folder), factor * options.cells, options.genes, rng, options.lazy) for factor in (1, 10)
        )
        print(f"Seed {options.seed}: {small.n_cells:,} and {large.n_cells:,} cells, {options.genes:,} genes.")
        header("Function", "Small, s", "Large, s", "Growth", "Peak, MB", "Over a bare pass", "Peer", "Speed-up")
        for name in names:
            attempt(name, warm_row, name, small, large, options.repeats)
        if not options.warm:
            header("First call in a process, small input", "After installing, s", "Later, s")
            attempt("import", lambda: row("`import scsplice`, after mudata", *in_fresh_processes(IMPORT)))
            for name in names if options.only else (*COLD, "scsplice demo"):
                attempt(name, cold_row, name, small)
    if options.all:
        for script in sorted(HERE.glob("*.py")):
            if not script.name.startswith(("everything", "harness")):
                attempt(script.name, run_script, script)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
