import anndata as ad
import numpy as np
import pandas as pd
import pytest
from junction_cells import AFTER, BEFORE, SKIP, cells_with, dense

import scsplice as sp

COUNTS = {BEFORE: [10, 0, 1, 9], AFTER: [0, 10, 1, 9], SKIP: [10, 1, 2, 9]}


def test_molecules_are_summed_by_several_columns_matched_by_name(tmp_path):
    obs = pd.DataFrame({"cluster": [1, 0, 0]}, index=["c2", "c1", "c0"])
    rna = ad.AnnData(np.array([[1.0], [2], [4]]), obs=obs)
    mdata = cells_with(COUNTS, umi=True, obs={"sex": list("ffmm"), "age": [1, 2, 3, 4]}, rna=rna)
    mdata.obs["donor"] = "L2/3"
    before = sp.pp.pool(mdata, ["cluster", "donor"])
    assert before["junctions"].X.toarray().tolist() == [[10, 10, 11], [1, 1, 2]]
    sp.pp.find_events(mdata)
    pooled = sp.pp.pool(mdata, ["cluster", "donor"])
    assert dense(pooled, "inclusion") == [[20, 2]]
    assert pooled["splicing"].uns["umi"]
    assert pooled["rna"].X.tolist() == [[6], [1]]
    expected = {"cluster": ["0", "1"], "donor": ["L2/3"] * 2, "sex": ["f", "m"], "n_cells": [2, 1]}
    assert pooled["splicing"].obs.to_dict("list") == expected
    pooled.write(tmp_path / "pools.h5mu")


def test_tpm_is_averaged_and_molecules_weigh_the_coverage_rate():
    obs = pd.DataFrame({"total_mrna": [10, 30, 900.0], "census_outlier": [False, False, True]}, index=list("abc"))
    rna = ad.AnnData(np.array([[2.0], [4], [6]]), obs=obs, layers={"mrna": obs[["total_mrna"]].to_numpy()})
    cells = pd.DataFrame({"group": "g", "coverage_rate": [1, 5, 0.01]}, index=obs.index)
    pooled = sp.pp.pool(sp.io.from_counts([[1]] * 3, [[1]] * 3, obs=cells, expression=rna), "group")
    assert pooled["rna"].X.item() == pytest.approx(4)
    assert pooled["rna"].obs["total_mrna"].item() == pytest.approx(60)
    assert pooled["splicing"].obs["coverage_rate"].item() == pytest.approx(4)


def test_psi_alone_is_refused():
    with pytest.raises(ValueError, match="needs read counts"):
        sp.pp.pool(sp.io.from_psi([[0.5]], obs=pd.DataFrame({"group": ["a"]})), "group")
