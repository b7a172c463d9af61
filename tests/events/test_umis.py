"""UMI counts give the same Psi at every depth, however molecules fall on the junctions."""

import numpy as np
import pytest
from spliced_cells import GENE, cassette_umis

import scsplice as sp


@pytest.mark.parametrize(("both", "left"), [(0, 0.5), (0, 0.85), (0.5, 0.5), (1, 0.5)])
def test_expression_is_not_taken_for_splicing(both, left):
    rng = np.random.default_rng(0)
    psi = rng.uniform(0.2, 0.8, 3000)
    mdata = cassette_umis(rng, psi, n_cells=400, molecules=0.4, fold=8, both=both, left=left, concentration=3)
    sp.pp.find_events(mdata)
    sp.pp.calculate_qc_metrics(mdata)
    sp.tl.differential(mdata, "group")
    var, table = mdata["splicing"].var, sp.get.results(mdata, "differential", group="1")
    assert (table["pval"].dropna() < 0.05).mean() <= 0.06
    assert abs(table["delta_psi"].mean()) < 0.005
    assert abs((var["mean_psi"] - psi[var["exon_start"] // GENE - 1]).mean()) < 0.005
    assert var["seen_twice"].mean() == pytest.approx(both, abs=0.06)


@pytest.mark.parametrize("both", [0, 0.5, 1])
def test_modality_knows_how_many_molecules_there_are(both):
    called = {}
    for concentration in (20, 0.3):
        mdata = cassette_umis(
            np.random.default_rng(1),
            np.full(200, 0.5),
            n_cells=300,
            molecules=1.5,
            both=both,
            concentration=concentration,
        )
        sp.pp.find_events(mdata)
        sp.tl.modality(mdata)
        called[concentration] = (sp.get.results(mdata, "modality")["modality"] == "bimodal").mean()
    assert called[20] <= 0.01
    assert called[0.3] >= 0.9
    sampled = sp.get.sampling(mdata, mdata["splicing"].var_names[0])
    assert sampled["expected"].sum() == pytest.approx(sampled["observed"].sum())


@pytest.mark.parametrize("seen_twice", [0, 0.6, 1])
def test_simulated_molecules_may_be_seen_on_one_junction(seen_twice):
    mdata = sp.sim.simulate(n_cells=300, n_genes=150, umi=True, seen_twice=seen_twice, rng=0)
    truth, ids = mdata["splicing"].var["true_mean_psi"], mdata["splicing"].var_names
    counts, molecules = mdata["junctions"].X, mdata["splicing"].layers["true_molecules"]
    assert counts[:, ::5].sum() / molecules.sum() == pytest.approx(0.1, rel=0.02)
    sp.pp.find_events(mdata)
    sp.pp.calculate_qc_metrics(mdata)
    var = mdata["splicing"].var.query("type == 'SE'")
    assert var.index.isin(ids).all()
    assert var["seen_twice"].median() == pytest.approx(seen_twice, abs=0.06)
    assert abs((var["mean_psi"] - truth[var.index]).mean()) < 0.01
