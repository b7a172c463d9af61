"""What `everything.py` sets beside each function: its fastest peer, and a bare pass. Both return seconds."""

from functools import partial
from pathlib import Path

import census
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import readers
import tools
from everything_cases import ANNOTATORS, CASES, READERS, THEORY_AND_SIMULATION
from harness import run_peer, seconds, table_of
from mudata import MuData
from scipy import io as scipy_io
from scipy import stats

BONVOYAGE = """
import sys, time
import bonvoyage, pandas as pd
groups = [pd.read_csv(path, index_col=0) for path in sys.argv[1:]]
start = time.perf_counter()
for psi in groups:
    bonvoyage.Waypoints().fit_transform(psi.dropna(axis=1, thresh=10))
print(time.perf_counter() - start)
"""
MARVEL_PSI = """
import sys, time
import marvel_py, pandas as pd
junctions, events, empty = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2]), pd.DataFrame()
cells = pd.DataFrame({"sample.id": junctions.columns[1:]})
plate = marvel_py.MarvelPlate(cells, junctions, None, {"SE": events}, empty, empty)
start = time.perf_counter()
plate.compute_psi("SE", coverage_threshold=1)
elapsed = time.perf_counter() - start
assert len(plate.psi["SE"]) > len(events) / 2
print(elapsed)
"""
# These read stored results, or a single event, and make no pass over the counts.
NO_PASS = ("get.", "io.from_exons", "io.write_proteins", "pp.gaussian_neighbors", "tl.burst_regression")


def timed(work, *arguments, **options):
    return seconds(partial(work, *arguments, **options), 2, warm=False)


def files_in(argument):
    if isinstance(argument, dict):
        return [path for path in argument.values() if isinstance(path, Path)]
    if not isinstance(argument, Path):
        return []
    return [path for path in (argument, *argument.rglob("*")) if path.is_file()]


def saved(on, table, **options):
    table.to_csv(path := on.new_path(".csv"), **options)
    return path


def by_group(on, table):
    return [cells for _, cells in table.groupby(on.splicing.obs["group"], observed=True)]


def scipy_kruskal(on, table=None):
    samples = [cells.to_numpy() for cells in by_group(on, on.psi if table is None else table)]
    return timed(stats.kruskal, *samples, nan_policy="omit")


def scanpy_geary(on):
    import scanpy as sc

    graph = on.cells("pp.gaussian_neighbors")["rna"].obsp["connectivities"]
    return timed(sc.metrics.gearys_c, graph, on.psi.fillna(on.psi.mean()).fillna(0).to_numpy().T.copy())


def scanpy_pca(on):
    import scanpy as sc

    return timed(sc.pp.pca, on.splicing.layers["inclusion"].astype(np.float32).tocsr(), 20)


def marvel_modality(on):
    return sum(run_peer("marvel", tools.MARVEL, saved(on, psi.T))[0] for psi in by_group(on, on.psi))


def marvel_psi(on):
    """MARVEL names an event by its three exons, from 5' to 3', and an intron by its first and last base."""
    junctions, var = on.simulated["junctions"], on.splicing.var
    names = [f"{row.chrom}:{row.start}:{row.end}" for row in junctions.var.itertuples()]
    ids = [
        f":{strand}@".join(f"{chrom}:{start}:{end}" for start, end in exons[1:4][:: -1 if strand == "-" else 1])
        for chrom, strand, exons in zip(
            var["chrom"], var["strand"], on.splicing.varm["true_exons"].reshape(-1, 5, 2), strict=True
        )
    ]
    counts = saved(on, table_of(junctions).T.set_axis(names), index_label="coord.intron")
    events = pd.DataFrame({"tran_id": ids, "gene_id": "g", "gene_short_name": "g", "gene_type": "protein_coding"})
    return run_peer("marvel", MARVEL_PSI, counts, saved(on, events, index=False))[0]


def other_scsplice(on):
    return run_peer("other_scsplice", readers.OTHER_SCSPLICE, on.solo, on.solo)[0]


def pandas_matrix(path_of):
    return "pandas `read_csv`", lambda on: timed(pd.read_table, path_of(on), index_col=0)


def pandas_rsem():
    def read(files):
        return pd.concat([pd.read_table(file, usecols=["gene_id", "TPM"], index_col=0) for file in files], axis=1)

    return "pandas loop", lambda on: timed(read, on.rsem.values())


PEERS = {
    "io.read_bam": ("pysam loop", lambda on: timed(readers.pysam_loop, on.bams.values())),
    "io.read_expression": pandas_matrix(lambda on: on.star / "tpm.tsv"),
    "io.read_expression, RSEM": pandas_rsem(),
    "io.read_junctions": pandas_matrix(lambda on: on.table("junctions")),
    "io.read_psi": pandas_matrix(lambda on: on.table("psi")),
    "io.read_star": ("pandas loop and merge", lambda on: timed(readers.pandas_loop, files_in(on.star / "star"))),
    "io.read_starsolo": ("PyPI's scsplice", other_scsplice),
    "pp.add_events": ("marvel-python `compute_psi`", marvel_psi),
    "pp.census": ("scipy `gaussian_kde`", lambda on: timed(census.with_scipy, on.tpm.to_numpy(float))),
    "tl.autocorrelation": ("scanpy `gearys_c`", scanpy_geary),
    "tl.differential": ("scipy `kruskal`", scipy_kruskal),
    "tl.kruskal": ("scipy `kruskal`", scipy_kruskal),
    "tl.modality": ("marvel-python", marvel_modality),
    "tl.modality, anchor": ("marvel-python", marvel_modality),
    "tl.non_de_genes": ("scipy `kruskal`", lambda on: scipy_kruskal(on, on.tpm)),
    "tl.pca": ("scanpy `pca`", scanpy_pca),
    "tl.waypoints": (
        "bonvoyage",
        lambda on: run_peer("outrigger", BONVOYAGE, *(saved(on, psi) for psi in by_group(on, on.psi)))[0],
    ),
}


def empty_figure():
    plt.subplots(layout="constrained")[0].canvas.draw()
    plt.close("all")


def bare_pass(name, on):
    """Time the least that a function must do, on one thread. Return None where that has no meaning."""
    arguments, _ = CASES[name](on)
    if name.startswith("pl."):
        return seconds(empty_figure)
    if name == "io.read_starsolo":
        return timed(lambda: scipy_io.mmread(on.solo / "raw/matrix.mtx").tocsr())
    if name in ("io.read_cells", "io.read_events"):
        return timed(pd.read_table, arguments[0])
    if name == "io.write_table":
        return timed(arguments[0].to_csv, on.new_path(".csv"))
    if name == "io.write_lazy":
        return timed(lambda: arguments[0].write_zarr(on.new_path(".zarr")))
    if name in READERS or name in ANNOTATORS:
        files = [file for argument in arguments for file in files_in(argument)]
        return timed(lambda: sum(len(file.read_bytes()) for file in files)) if files else None
    if name in THEORY_AND_SIMULATION or (name.startswith(NO_PASS) and name != "get.psi"):
        return None
    if name in ("pp.census", "tl.non_de_genes", "tl.kmeans_outliers"):
        return timed(np.log, on.simulated["rna"].X.data)
    if arguments and isinstance(arguments[0], MuData):
        return timed(on.splicing.layers["inclusion"].__add__, on.splicing.layers["exclusion"])
    return None
