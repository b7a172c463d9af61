"""Time our code beside a peer's, in one run."""

import ctypes
import logging
import os
import subprocess
import time
import warnings
from pathlib import Path

import pandas as pd
from scipy import sparse

import scsplice as sp

SHARED = Path(os.environ.get("SCSPLICE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEERS = Path(os.environ.get("SCSPLICE_PEERS", Path(__file__).parents[1] / ".venv-peers"))

sp.settings.progress = False
sp.settings.dataset_dir = SHARED / "downloads"
logging.disable(logging.WARNING)
warnings.simplefilter("ignore")


def table_of(adata):
    """Return `X` as a dense table, which `to_df` does not."""
    return pd.DataFrame(sparse.csr_matrix(adata.X).toarray(), adata.obs_names, adata.var_names)


def seconds(work, repeats=3, warm=True):
    """Return the best wall time of `work()`, after one call that compiles it."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def reset_peak():
    """Hand freed memory back, so that the next call cannot reuse it unseen, and start the peak anew."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return megabytes("VmRSS")


def run_peer(environment, code, *arguments):
    """Run code in one of the environments that `install_peers.sh` makes; return the numbers on its last line."""
    command = [PEERS / environment / "bin" / "python", "-c", code, *map(str, arguments)]
    environ = os.environ | {"MPLBACKEND": "Agg"}
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environ).stdout
    return [float(word) for word in output.splitlines()[-1].split()]


def report(step, ours, peer, theirs, target, unit="s"):
    """Print a Markdown table row. `target` is the least ratio of theirs to ours that we aim for."""
    verdict = "met" if theirs / ours >= target else "MISSED"
    cells = [step, f"{ours:.3g} {unit}", peer, f"{theirs:.3g} {unit}", f"{theirs / ours:.3g}x", f"{target:g}x", verdict]
    print("|", " | ".join(cells), "|", flush=True)
