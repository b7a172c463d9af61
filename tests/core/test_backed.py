"""Files that are opened with `backed=` give the results of data in memory, and stay as they were."""

import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest

import scsplice as sp
from scsplice._core.columns import take


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    mdata = sp.sim.simulate(n_cells=60, n_genes=60, n_groups=2, rng=0)
    mdata.obsm["X_umap"] = np.arange(120.0).reshape(60, 2)
    mdata.write(path := tmp_path_factory.mktemp("backed") / "a.h5mu")
    return path


def events(mdata, folder):
    sp.pp.find_events(mdata)
    return sp.get.psi(mdata)


def copied(mdata, folder):
    copy = sp.pp.census(mdata, layer=None, copy=True)
    assert not copy.isbacked
    return pd.DataFrame(copy.obsm["X_umap"]).assign(reads=copy["junctions"].X.sum(), tpm=copy["rna"].X.sum())


def pooled(mdata, folder):
    return sp.pp.pool(mdata, "group")["junctions"].to_df()


def stored(mdata, folder):
    sp.io.write_lazy(mdata, folder / "a.zarr")
    return pd.DataFrame(sp.io.read_lazy(folder / "a.zarr")["junctions"].X.compute().toarray())


def columns(mdata, folder):
    return pd.DataFrame(take(mdata["junctions"].X, np.array([7, 2, 7, 30])).toarray())


def expression(mdata, folder):
    return sp.io.read_expression(mdata["rna"]).to_df("tpm")


@pytest.mark.parametrize("step", [events, copied, pooled, stored, columns, expression])
def test_a_backed_file_gives_the_same(path, tmp_path_factory, step):
    before, expected = path.read_bytes(), step(mudata.read_h5mu(path), tmp_path_factory.mktemp("memory"))
    backed = mudata.read_h5mu(path, backed=True)
    try:
        pd.testing.assert_frame_equal(step(backed, tmp_path_factory.mktemp("backed")), expected)
        assert backed["rna"].isbacked
    finally:
        backed.file.close()
    assert path.read_bytes() == before


def test_a_backed_splicing_alone(path, tmp_path):
    (adata := mudata.read_h5mu(path)["splicing"]).write(tmp_path / "a.h5ad")
    backed = ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    pd.testing.assert_frame_equal(sp.get.psi(sp.tl.filter_reads(backed, copy=True)), sp.get.psi(adata))
    backed.file.close()
