"""One indexed droplet BAM file, read by this code and by an earlier release: `tagged_bam.py OLD_CHECKOUT`.

The file is the real 10x one, repeated under new UMIs. Its larger twin has ten reads for each of those.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pysam
from harness import SHARED, report

N_COPIES = 25
SOURCE = SHARED / "formats/bam_10x"
MEASURED = """
import logging, sys, time
import scsplice as sp
logging.disable(logging.WARNING)
sp.settings.n_jobs = 2
def megabytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) / 1024
def read(path):
    start = time.perf_counter()
    total = sp.io.read_bam(path, cells=sys.argv[3], duplicates=True)["junctions"].X.sum()
    return time.perf_counter() - start, total
read(sys.argv[2])
idle, (seconds, total) = megabytes("VmRSS"), read(sys.argv[1])
peak = megabytes("VmHWM") - idle
print(min(seconds, read(sys.argv[1])[0]), peak, total)
"""


def write_run(path, n_copies=N_COPIES):
    with pysam.AlignmentFile(SOURCE / "neuron_1k.bam") as real, pysam.AlignmentFile(path, "wb", template=real) as out:
        for read in real:
            umi = read.get_tag("UB") if read.has_tag("UB") else None
            for copy in range(n_copies):
                if umi:
                    read.set_tag("UB", umi + "".join("ACGT"[copy >> shift & 3] for shift in (0, 2, 4, 6)))
                out.write(read)
    pysam.index(str(path))
    return path


def measured(checkout, path):
    """Return the seconds, the peak memory above that of the idle process, and the total count."""
    command = [sys.executable, "-c", MEASURED, path, SOURCE / "neuron_1k.bam", SOURCE / "barcodes.tsv.gz"]
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "src"))}
    return list(map(float, subprocess.check_output(command, env=environment, text=True).split()))


if __name__ == "__main__":
    checkouts = Path(__file__).parents[1], sys.argv[1]
    with TemporaryDirectory() as folder:
        usual, deep = write_run(Path(folder, "usual.bam")), Path(folder, "deep.bam")
        pysam.cat("-o", str(deep), *[str(usual)] * 10)
        for name, path in ((f"{int(pysam.view('-c', str(usual))):,} reads", usual), ("ten times the reads", deep)):
            ours, theirs = (measured(checkout, path) for checkout in checkouts)
            assert ours[2] == theirs[2], "The releases count different molecules."
            report(f"`read_bam`, one tagged file, {name}", ours[0], "earlier release", theirs[0], 2)
            print(f"Peak memory above the idle process: {ours[1]:.0f} MB against {theirs[1]:.0f} MB.")
