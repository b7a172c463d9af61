"""A store that is damaged, deleted or rewritten is never read as data, and a sound one comes back whole."""

import os
import shutil

import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsplice as sp


def made(seed=0):
    inclusion, exclusion = np.random.default_rng(seed).poisson(2, (2, 30, 8))
    obs = pd.DataFrame({"group": list("ab") * 15}, index=[f"c{at}" for at in range(30)])
    return sp.io.from_counts(inclusion, exclusion, obs=obs)


@pytest.fixture(params=["write_lazy", "write_zarr"])
def write(request):
    """The second has no checksums, like the stores of the first release."""
    return sp.io.write_lazy if request.param == "write_lazy" else lambda mdata, path: mdata.write_zarr(path)


def chunk(store, array):
    return next(path for path in (store / "mod/splicing" / array).rglob("0") if path.is_file())


def psi(store):
    return sp.get.psi(sp.io.read_lazy(store))


@pytest.mark.parametrize(
    "array", [*(f"layers/exclusion/{name}" for name in ("data", "indices", "indptr")), "obs/_index"]
)
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, path.stat().st_size - 5)])
def test_a_lost_or_cut_chunk(tmp_path, write, array, harm):
    write(made(), store := tmp_path / "a.zarr")
    harm(chunk(store, array))
    with pytest.raises(ValueError, match=r"a\.zarr is damaged"):
        psi(store)


@pytest.mark.parametrize("array", ["layers/inclusion/data", "obs/group/codes"])
def test_a_changed_byte(tmp_path, array):
    sp.io.write_lazy(made(), store := tmp_path / "a.zarr")
    content = bytearray(chunk(store, array).read_bytes())
    content[-1] ^= 1
    chunk(store, array).write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.zarr is damaged"):
        psi(store)


def test_a_store_that_is_deleted_or_rewritten_while_open(tmp_path, write):
    write(made(), store := tmp_path / "a.zarr")
    lazy = sp.io.read_lazy(store)
    sp.get.psi(lazy)
    shutil.rmtree(store)
    with pytest.raises(FileNotFoundError, match=r"a\.zarr was deleted"):
        sp.get.psi(lazy)
    write(made()[::-1].copy(), store)
    with pytest.raises(ValueError, match=r"a\.zarr is damaged, or was changed"):
        sp.get.psi(lazy)


def test_chunks_of_zeros_and_copies_are_sound(tmp_path, write):
    mdata = sp.io.from_counts([[1, 2], [0, 0]], [[0, 0], [0, 0]])  # Every row index is 0, so zarr writes none.
    write(mdata, tmp_path / "a.zarr")
    shutil.copytree(tmp_path / "a.zarr", tmp_path / "b.zarr", copy_function=shutil.copy)
    np.testing.assert_array_equal(psi(tmp_path / "b.zarr"), [[1, 1], [np.nan, np.nan]])


def test_a_table_of_psi(tmp_path, write):
    values = np.random.default_rng(0).random((5, 4))
    write(sp.io.from_psi(values), tmp_path / "a.zarr")
    np.testing.assert_array_equal(psi(tmp_path / "a.zarr"), values)


def test_the_mudatas_own_annotation_comes_back(tmp_path, write):
    mdata, rng = made(), np.random.default_rng(0)
    mdata.obs["joint"], mdata.var["weight"], mdata.uns["note"] = np.arange(30), np.arange(8.0), "x"
    mdata.obsm["X_umap"], mdata.varm["loadings"] = rng.random((30, 2)), rng.random((8, 3))
    mdata.obsp["graph"], mdata.varp["graph"] = (sparse.csr_matrix(rng.random((n, n))) for n in (30, 8))
    write(mdata, tmp_path / "a.zarr")
    for found in (sp.io.read_lazy(tmp_path / "a.zarr"), mudata.read_zarr(tmp_path / "a.zarr")):
        assert (found.obs["joint"].tolist(), found.var["weight"].tolist()) == (list(range(30)), list(range(8)))
        assert found.uns["note"] == "x"
        np.testing.assert_array_equal(found.obsm["X_umap"], mdata.obsm["X_umap"])
        np.testing.assert_array_equal(found.varm["loadings"], mdata.varm["loadings"])
        for part in ("obsp", "varp"):
            np.testing.assert_array_equal(
                getattr(found, part)["graph"].toarray(), getattr(mdata, part)["graph"].toarray()
            )
