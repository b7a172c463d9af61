"""Lazy stores give the results of data in memory, on threads and on a real cluster."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import scsplice as sp
from scsplice.io import _lazy
from scsplice.io._junctions import build

KEYS = ("modality", "kruskal", "differential", "trend", "autocorrelation", "geary", "waypoints", "psix")


def analyse(mdata):
    sp.pp.calculate_qc_metrics(mdata)
    sp.tl.filter_reads(mdata, min_reads=2)
    sp.tl.filter_junctions(mdata, min_reads=2)
    sp.tl.modality(mdata, "group")
    sp.tl.kruskal(mdata, "group", mask="enough_reads")
    sp.tl.differential(mdata, "group")
    sp.tl.trend(mdata, "pseudotime")
    sp.tl.autocorrelation(mdata)
    sp.tl.autocorrelation(mdata, method="geary", n_permutations=20, key_added="geary")
    sp.tl.waypoints(mdata, "group", mask="compatible")
    sp.tl.psix(mdata, n_neighbors=20, n_permutations=100)
    return mdata


def assert_same(found, expected):
    for key in KEYS:
        # Under pandas 3, a store gives labels back as str, not as objects.
        first, second = (each["splicing"].varm[key] for each in (found, expected))
        as_text = dict.fromkeys(second.select_dtypes("category"), object)
        pd.testing.assert_frame_equal(first.astype(as_text), second.astype(as_text), check_index_type=False)
    for axis in ("obs", "var"):
        first, second = (getattr(each["splicing"], axis).select_dtypes("number") for each in (found, expected))
        np.testing.assert_allclose(first, second[first.columns])


@pytest.fixture(scope="module")
def cells():
    mdata = sp.sim.simulate(n_cells=120, n_genes=90, n_groups=2, delta_psi=0.3, rng=0)
    mdata["rna"].obsm["X_pca"] = mdata["splicing"].obs[["pseudotime"]].to_numpy()
    sp.pp.gaussian_neighbors(mdata, n_neighbors=10)
    return mdata


@pytest.fixture(scope="module")
def expected(cells):
    return analyse(cells.copy())


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(_lazy, "CHUNK_ENTRIES", 1000)


@pytest.fixture
def lazy(cells, tmp_path):
    sp.io.write_lazy(cells.copy(), tmp_path / "cells.zarr")
    mdata = sp.io.read_lazy(tmp_path / "cells.zarr")
    assert mdata["splicing"].layers["inclusion"].numblocks[1] > 2
    return mdata


def test_threads_give_the_same_results(lazy, expected, tmp_path):
    assert_same(analyse(lazy), expected)
    events = lazy["splicing"].var_names[[80, 2, 40, 3]]
    np.testing.assert_array_equal(sp.get.psi(lazy, events), sp.get.psi(expected, events))
    sp.io.write_lazy(lazy, tmp_path / "results.zarr")
    assert_same(sp.io.read_lazy(tmp_path / "results.zarr"), expected)


def test_a_cluster_gives_the_same_results_also_when_a_worker_dies(lazy, expected):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        victim, pid = next(iter(client.run(os.getpid).items()))
        interrupted = []

        def kill_at_work():
            deadline = time.monotonic() + 120
            while not interrupted and time.monotonic() < deadline:
                worker = cluster.scheduler.workers[victim]
                if worker.has_what and any(
                    task.key.startswith("call") for task in list(worker.processing) if isinstance(task.key, str)
                ):
                    os.kill(pid, signal.SIGKILL)
                    interrupted.append(True)
                time.sleep(0.001)

        killer = threading.Thread(target=kill_at_work)
        killer.start()
        analyse(lazy)
        killer.join()
        assert interrupted
        assert victim not in cluster.scheduler.workers
    assert_same(lazy, expected)


def test_rows_first_layers_and_subsets_work(cells, tmp_path):
    adata = cells["splicing"].copy()
    adata.layers.update({name: adata.layers[name].tocsr() for name in ("inclusion", "exclusion")})
    adata.write_zarr(tmp_path / "rows.zarr")
    lazy = sp.io.read_lazy(tmp_path / "rows.zarr")
    np.testing.assert_array_equal(sp.get.psi(lazy), sp.get.psi(adata))
    keep = np.arange(120) % 3 > 0
    np.testing.assert_array_equal(sp.get.psi(lazy[keep].copy()), sp.get.psi(adata[keep]))


def test_events_are_found_and_filtered_without_loading_the_cells(lazy, cells):
    in_memory = cells.copy()
    for mdata in (lazy, in_memory):
        sp.pp.find_events(mdata)
        sp.pp.filter_events(mdata, min_cells=60)
        sp.pp.census(mdata)
        sp.pp.coverage_rate(mdata)
        sp.tl.filter_molecules(mdata, min_molecules=2)
    assert hasattr(lazy["splicing"].layers["inclusion"], "dask")
    assert 0 < lazy["splicing"].n_vars == in_memory["splicing"].n_vars < 90
    np.testing.assert_array_equal(sp.get.psi(lazy, mask="reliable"), sp.get.psi(in_memory, mask="reliable"))


def test_wrong_paths_are_refused(cells, tmp_path):
    with pytest.raises(FileExistsError, match="exists already"):
        sp.io.write_lazy(cells, tmp_path)
    with pytest.raises(ValueError, match="no zarr store"):
        sp.io.read_lazy(tmp_path)
    with pytest.raises(FileNotFoundError, match="no store"):
        sp.io.read_lazy(tmp_path / "absent.zarr")


def test_readers_write_a_store_a_few_cells_at_a_time(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_ENTRIES_HELD", 2000)
    sp.sim.write_star(cells, tmp_path / "files")
    found = []
    for store in (None, tmp_path / "junctions.zarr"):
        found.append(sp.io.read_star(tmp_path / "files/star", expression=tmp_path / "files/tpm.tsv", store=store))
        sp.pp.find_events(found[-1], tmp_path / "files/genes.gtf")
    sp.io.write_lazy(found[1], tmp_path / "events.zarr")
    lazy = sp.io.read_lazy(tmp_path / "events.zarr")
    assert lazy["junctions"].X.numblocks[1] > 2
    np.testing.assert_array_equal(lazy["junctions"].X.compute().toarray(), found[0]["junctions"].X.toarray())
    assert list(lazy["splicing"].var_names) == list(found[0]["splicing"].var_names)
    np.testing.assert_array_equal(sp.get.psi(lazy), sp.get.psi(found[0]))
    assert {path.name for path in tmp_path.iterdir()} == {"files", "junctions.zarr", "events.zarr"}
