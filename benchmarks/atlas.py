"""Atlas scale: `python benchmarks/atlas.py machine` or `... cluster`, optionally with a number of cells."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from harness import megabytes, report, reset_peak, seconds
from scipy import sparse

import scsplice as sp
from scsplice._core.columns import lazy_counts
from scsplice._core.container import new_mudata
from scsplice._events.ids import parse_junctions
from scsplice._events.rows import describe_events

N_EVENTS, N_GROUPS, N_NEIGHBOURS, CHUNK = 20_000, 10, 15, 100
TOOLS = {
    "calculate_qc_metrics": sp.pp.calculate_qc_metrics,
    "filter_reads": sp.tl.filter_reads,
    "modality": lambda data: sp.tl.modality(data, "group"),
    "kruskal": lambda data: sp.tl.kruskal(data, "group"),
    "differential": lambda data: sp.tl.differential(data, "group"),
    "trend": lambda data: sp.tl.trend(data, "time"),
    "autocorrelation": sp.tl.autocorrelation,
    "waypoints": lambda data: sp.tl.waypoints(data, "group"),
}

OPTIONS = {
    "`modality`, anchor": partial(sp.tl.modality, groupby="group", method="anchor"),
    "`modality`, quartiles": partial(sp.tl.modality, groupby="group", method="quartiles"),
    "`autocorrelation`, Geary": partial(sp.tl.autocorrelation, method="geary"),
    "`differential`, with replicates": partial(sp.tl.differential, groupby="group", replicate="donor"),
    "`differential`, with a numeric covariate": partial(sp.tl.differential, groupby="group", covariates="time"),
}
PLOTS = {
    "heatmap": lambda data, event: partial(sp.pl.heatmap, data, groupby="group"),
    "psi_distributions": lambda data, event: partial(sp.pl.psi_distributions, data, groupby="group"),
    "violin": lambda data, event: partial(sp.pl.violin, data, event, "group"),
    "umap": lambda data, event: partial(sp.pl.umap, data, [event, "group"]),
    "sashimi": lambda data, event: partial(sp.pl.sashimi, data, event, "group"),
    "trend": lambda data, event: partial(sp.pl.trend, data, event),
    "modality": lambda data, event: partial(sp.pl.modality, data),
    "waypoints": lambda data, event: partial(sp.pl.waypoints, data),
    "voyages": lambda data, event: partial(sp.pl.voyages, data, "0", "1"),
    "volcano": lambda data, event: partial(sp.pl.volcano, data),
    "qq": lambda data, event: partial(sp.pl.qq, data),
    "binary_share": lambda data, event: partial(sp.pl.binary_share, data),
}


def chunk_of_counts(n_cells, share, seed):
    """Draw `CHUNK` events that are observed in `share` of the cells on average, with a few reads each."""
    rng = np.random.default_rng(seed)
    sizes = np.minimum(rng.gamma(2, share * n_cells / 2, CHUNK), n_cells).astype(int)
    cells = np.concatenate([np.sort(rng.choice(n_cells, size, replace=False, shuffle=False)) for size in sizes])
    reads = rng.geometric(0.3, len(cells))
    inclusion = rng.binomial(reads, rng.beta(*np.repeat(3 * rng.dirichlet([1, 1], CHUNK) + 0.01, sizes, axis=0).T))
    indptr = np.r_[0, np.cumsum(sizes)]
    layers = [
        sparse.csc_matrix((counts, cells, indptr), (n_cells, CHUNK), dtype=np.int32, copy=True)
        for counts in (inclusion, reads - inclusion)
    ]
    for layer in layers:
        layer.eliminate_zeros()
    return layers


def skipped_exons():
    """Describe two events in each gene."""
    at = 1000 * np.arange(N_EVENTS)[:, None, None]
    introns = {"inclusion": at + np.array([(101, 200), (301, 400)]), "exclusion": at + np.array([(101, 400)])}
    var = describe_events("SE", ["chr1"] * N_EVENTS, ["+"] * N_EVENTS, exon=at[:, 0] + np.array([201, 300]), **introns)
    return var.assign(gene_id=[f"G{event // 2}" for event in range(N_EVENTS)])


def make_store(path, n_cells, share):
    """Write an atlas a chunk at a time. Each cell's neighbours lie in its own group, as in a real graph."""
    import dask

    rng = np.random.default_rng()
    obs = pd.DataFrame({"group": rng.integers(N_GROUPS, size=n_cells), "time": rng.random(n_cells)})
    obs["donor"] = rng.integers(12, size=n_cells)
    empty = sparse.csc_matrix((n_cells, N_EVENTS), dtype=np.int32)
    mdata = sp.io.from_counts(empty, empty, obs=obs, var=skipped_exons())
    adata, in_order = mdata["splicing"], np.argsort(obs["group"] + obs["time"]).to_numpy()
    near = (np.arange(n_cells)[:, None] + rng.integers(1, 200, (n_cells, N_NEIGHBOURS * 3 // 4))) % n_cells
    edges = np.repeat(in_order, near.shape[1]), in_order[near.ravel()]
    graph = sparse.csr_matrix((rng.random(near.size, np.float32), edges), (n_cells, n_cells))
    adata.obsp["connectivities"] = graph.maximum(graph.T)
    angle = (obs["group"] + 0.7 * obs["time"]).to_numpy()[:, None] * 2 * np.pi / N_GROUPS
    adata.obsm["X_umap"] = np.hstack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.05, (n_cells, 2))
    chunks = [
        dask.delayed(chunk_of_counts)(n_cells, share, seed) for seed in rng.integers(2**62, size=N_EVENTS // CHUNK)
    ]
    for at, name in enumerate(("inclusion", "exclusion")):
        adata.layers[name] = lazy_counts([chunk[at] for chunk in chunks], n_cells, [CHUNK] * len(chunks))
    sp.io.write_lazy(mdata, path)


def peak_gb():
    return megabytes("VmHWM") * 2**20 / 1e9


def load(path):
    import anndata

    adata = anndata.read_zarr(Path(path) / "mod" / "splicing")
    for name in ("inclusion", "exclusion"):  # Stores have wider indices than the readers make.
        layer = adata.layers[name]
        layer.indices, layer.indptr = layer.indices.astype(np.int32), layer.indptr.astype(np.int32)
    return adata


def time_scanpy(path):
    import scanpy as sc

    adata = load(path)
    adata.X, adata.obs["group"] = adata.layers["inclusion"].astype(np.float32), adata.obs["group"].astype("category")
    for part in (adata[:500, :100].copy(), adata):  # The first compiles.
        wilcoxon = seconds(partial(sc.tl.rank_genes_groups, part, "group", method="wilcoxon"), 1, warm=False)
    adata.X = adata.X.tocsr()
    print(wilcoxon, seconds(lambda: sc.pp.pca(adata), 1, warm=False))


def in_own_process(*arguments):
    """Keep the memory of the set-up and of the peer out of our peak."""
    return subprocess.run([sys.executable, __file__, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def with_molecules(adata):
    """Add Census counts for 10,000 genes, of which a cell shows a tenth."""
    rng, n_genes, per_cell = np.random.default_rng(), N_EVENTS // 2, N_EVENTS // 20
    genes = rng.integers(10, size=(adata.n_obs, per_cell), dtype=np.int32)
    genes += np.arange(0, n_genes, 10, dtype=np.int32)
    molecules = rng.standard_exponential(genes.size, np.float32)
    molecules *= 4
    counts = sparse.csr_matrix((molecules, genes.ravel(), np.arange(adata.n_obs + 1) * per_cell))
    var = pd.DataFrame(index=adata.var["gene_id"].unique().astype(str))
    adata.obs["coverage_rate"] = 0.5
    return new_mudata({"rna": AnnData(obs=adata.obs[[]], var=var, layers={"mrna": counts}), "splicing": adata})


def with_junctions(adata):
    """Add the three junctions of each event. Both junctions of an inclusion get all of its reads."""
    first, second = (parse_junctions(adata.var[f"{name}_junctions"]) for name in ("inclusion", "exclusion"))
    var = pd.concat([first[::2], first[1::2], second], ignore_index=True).rename(index=str)
    counts = sparse.hstack([adata.layers[name] for name in ("inclusion", "inclusion", "exclusion")], format="csc")
    return new_mudata({"junctions": AnnData(counts, obs=adata.obs[[]], var=var), "splicing": adata})


FILTERS = {
    "filter_events": (partial(sp.pp.filter_events, min_share=0.01), lambda adata: adata),
    "filter_molecules": (sp.tl.filter_molecules, with_molecules),
    "filter_junctions": (sp.tl.filter_junctions, with_junctions),
}


def time_filter(path, name):
    (work, prepared), adata = FILTERS[name], load(path)
    work(prepared(adata[:500].copy()))
    data = prepared(adata)
    reset_peak()
    print(seconds(partial(work, data), 1, warm=False), peak_gb())


def pictures(adata, folder):
    """Time plots up to their saved PNG, and the report. The variable SCSPLICE_PICTURES names a folder to keep them."""
    plt.switch_backend("Agg")
    event = adata.var["n_observed"].idxmax()

    def save(name):
        PLOTS[name](adata, event)(show=False).figure.savefig(folder / f"{name}.png")
        plt.close("all")

    for name in PLOTS:
        print(f"| `pl.{name}` | {seconds(partial(save, name), 1):.2g} s |", flush=True)
    elapsed = seconds(partial(sp.report, adata, folder / "report.html", n_top=20), 1, warm=False)
    print(f"| `report`, with 20 pictures | {elapsed:.2g} s |")
    report("Size of that report", (folder / "report.html").stat().st_size / 1e6, "the limit", 10, 1, unit="MB")


def machine(path):
    wilcoxon, pca = map(float, in_own_process("scanpy", path).split())
    adata = load(path)
    small = adata[:, :50].copy()
    for tool in (*TOOLS.values(), partial(sp.tl.pca, n_comps=5)):
        tool(small)
    for name, tool in TOOLS.items():
        report(f"`{name}`", seconds(partial(tool, adata), 1, warm=False), "scanpy's Wilcoxon", wilcoxon, 10)
    for name, tool in TOOLS.items():
        times = {1: [], 2: []}
        for sp.settings.n_jobs in (1, 2) * 3:
            times[sp.settings.n_jobs].append(seconds(partial(tool, adata), 1, warm=False))
        report(f"`{name}`, two threads", min(times[2]), "one thread", min(times[1]), 1.7)
    report("`pca`, 50 components", seconds(partial(sp.tl.pca, adata, 50), 1, warm=False), "scanpy's `pca`", pca, 1)
    with tempfile.TemporaryDirectory() as folder:
        pictures(adata, Path(os.environ.get("SCSPLICE_PICTURES", folder)))
    for name, tool in OPTIONS.items():
        tool(small)
        print(f"| {name} | {seconds(partial(tool, adata), 1, warm=False):.2g} s |", flush=True)
    report("Peak memory", peak_gb(), "the limit", 4, 1, unit="GB")
    del adata
    for name in FILTERS:
        elapsed, peak = map(float, in_own_process("filter", path, name).split())
        report(f"`{name}`", elapsed, "scanpy's Wilcoxon", wilcoxon, 10)
        report(f"`{name}`, peak memory with its input", peak, "the limit", 4, 1, unit="GB")


def cluster(path):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "3GB", "host": "127.0.0.1"}
    with LocalCluster(**options, dashboard_address=None) as workers, Client(workers) as client:
        started, mdata = set(client.nthreads()), sp.io.read_lazy(path)
        for name, tool in TOOLS.items():
            start = time.perf_counter()
            tool(mdata)
            print(f"| `{name}` | {time.perf_counter() - start:.0f} s |", flush=True)
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
        print(
            f"Observations: {mdata['splicing'].var['n_observed'].sum():,}. Workers lost: {len(started - set(peaks))}."
        )
        print(f"Peak memory: client {peak_gb():.1f} GB, largest worker {max(peaks.values()):.1f} GB.")


if __name__ == "__main__":
    job, *rest = sys.argv[1:] or ["machine"]
    if job == "store":
        make_store(rest[0], int(rest[1]), float(rest[2]))
    elif job == "filter":
        time_filter(*rest)
    elif job == "scanpy":
        time_scanpy(rest[0])
    else:
        run, n_cells, share = {"machine": (machine, 100_000, 0.05), "cluster": (cluster, 1_000_000, 0.01)}[job]
        with tempfile.TemporaryDirectory() as folder:
            in_own_process("store", f"{folder}/atlas.zarr", rest[0] if rest else n_cells, share)
            run(f"{folder}/atlas.zarr")
