import mudata
import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import scsplice as sp
from scsplice.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:The set_bad function:PendingDeprecationWarning")


def run(mdata, test, **options):
    if test == "autocorrelation":
        obs = mdata["splicing"].obs
        noise = np.random.default_rng(0).normal(0, 0.1, len(obs))
        mdata["splicing"].obsm["X_state"] = np.column_stack([obs["pseudotime"] + (obs["group"] == "1"), noise])
        sp.pp.gaussian_neighbors(mdata, use_rep="X_state", n_neighbors=15)
    getattr(sp.tl, test)(mdata, *{"differential": ["group"], "trend": ["pseudotime"]}.get(test, []), **options)
    return sp.get.results(mdata, test).set_index("event").reindex(mdata["splicing"].var_names)


@pytest.mark.parametrize("test", ["differential", "trend", "autocorrelation"])
@pytest.mark.parametrize(("fold", "share", "kept"), [(1, 1, 0.95), (2, 1, 0.8), (2, 0.3, 0.8)])
def test_pre_mrna_is_not_taken_for_retention(test, fold, share, kept):
    options = {"pre_mrna_fold": fold, "switched_share": share, "trajectory": test == "trend"}
    mdata = sp.sim.simulate_retention(1000, 120, molecules=5, delta_psi=0.15, rng=0, **options)
    table, var = run(mdata, test), mdata["splicing"].var
    null = ~var["changed"] & (var["switched"] | (fold == 1))
    assert (table["pval"][null] < 0.05).mean() <= 0.06
    assert fold == 1 or (table["pval_raw"][null] < 0.05).mean() > 0.5
    raw_hits = var["changed"] & (false_discovery_control(table["pval_raw"]) < 0.05)
    assert raw_hits.sum() > 35
    assert (table["pval_adj"][raw_hits] < 0.05).mean() >= kept
    if test == "differential":
        assert table["delta_psi"][var["changed"]].mean() == pytest.approx(0.135, abs=0.015)
        assert (table["delta_psi_raw"][var["switched"]].mean() > 0.04) == (fold == 2)


@pytest.fixture(scope="module")
def simulated():
    return sp.sim.simulate_retention(600, 60, molecules=3, pre_mrna_fold=2, switched_share=0.5, delta_psi=0.2, rng=1)


def test_designs_are_corrected_too():
    mdata = sp.sim.simulate_retention(1200, 80, molecules=3, pre_mrna_fold=2, delta_psi=0.25, n_donors=8, rng=2)
    changed = mdata["splicing"].var["changed"]
    mdata["splicing"].obs["kind"] = np.where(np.arange(1200) % 12 < 4, "T", "B")
    sp.tl.differential(mdata, "group", reference="0", within="kind", replicate="donor")
    table = sp.get.results(mdata, "differential", group="1")
    is_changed = changed[table["event"]].to_numpy()
    assert (table["pval"][~is_changed] < 0.05).mean() <= 0.06
    assert (table["pval_adj"][is_changed] < 0.05).mean() > 0.7
    assert ((table["delta_low"] < 0) & (table["delta_high"] > 0))[~is_changed].mean() > 0.9
    pooled = run(sp.pp.pool(mdata, "donor"), "differential")
    assert (pooled["pval"][~changed] < 0.05).mean() <= 0.06
    assert (pooled["pval_adj"][changed] < 0.05).mean() > 0.7


def test_filtered_rows_still_have_their_genes_other_introns(simulated):
    whole, mdata = run(simulated.copy(), "differential"), simulated.copy()
    sp.pp.add_events(mdata, mdata["splicing"].var[::6], replace=True)
    some = run(mdata, "differential")
    np.testing.assert_allclose(some["pval"], whole["pval"][some.index], rtol=0.01)


def test_other_tests_leave_retention_out(simulated):
    mdata = simulated.copy()
    sp.tl.kruskal(mdata, "group")
    table = sp.get.results(mdata, "kruskal")
    assert table["pval"].isna().all()
    assert table["untested"].str.contains("pre-mRNA").all()


@pytest.mark.parametrize("umi", [True, False])
def test_only_an_introns_own_scatter_is_bimodal(umi):
    mdata = sp.sim.simulate_retention(300, 30, molecules=10, pre_mrna=0.5, scatter=0.9, umi=umi, rng=0)
    sp.tl.modality(mdata)
    assert not sp.get.results(mdata, "modality")["modality"].isin(["bimodal"]).any()

    mdata = sp.sim.simulate_retention(300, 30, molecules=10, umi=umi, rng=0)
    adata, own = mdata["splicing"], slice(None, None, 6)
    inclusion, exclusion = (adata.layers[name].toarray() for name in ("inclusion", "exclusion"))
    depth, retains = exclusion[:, own] + inclusion[:, own] // 2, np.random.default_rng(0).random((300, 30)) < 0.5
    inclusion[:, own], exclusion[:, own] = 2 * depth * retains, depth * ~retains
    adata.layers.update(inclusion=inclusion, exclusion=exclusion)
    sp.tl.modality(mdata)
    labels = sp.get.results(mdata, "modality").set_index("event")["modality"][adata.var_names[own]]
    assert (labels == "bimodal").mean() > 0.8


@pytest.mark.parametrize("n_donors", [None, 6])
def test_exons_are_judged_as_without_retention(n_donors):
    exons = sp.sim.simulate(n_cells=120, n_genes=60, n_groups=2, n_donors=n_donors, delta_psi=0.3, rng=0)["splicing"]
    introns = sp.sim.simulate_retention(120, 20, pre_mrna_fold=2, umi=False, rng=0)["splicing"]
    names = ("inclusion", "exclusion")
    var = pd.concat([introns.var, exons.var])[["type", "gene_id", "n_inclusion_junctions", "n_exclusion_junctions"]]
    layers = {name: np.hstack([each.layers[name].toarray() for each in (introns, exons)]) for name in names}
    both = type(exons)(obs=exons.obs.copy(), var=var, layers=layers, uns={"umi": False})
    alone = both[:, exons.var_names].copy()
    for adata in (both, alone):
        sp.tl.differential(adata, "group")
        sp.tl.modality(adata)
    for key, column in (("differential", "pval"), ("modality", "p_bimodal")):
        first, second = (sp.get.results(each, key).set_index("event")[column] for each in (alone, both))
        np.testing.assert_allclose(first, second[first.index], rtol=1e-4)


def same_counts(first, second):
    first, second = first["splicing"], second["splicing"]
    assert first.var_names.equals(second.var_names)
    for name in ("inclusion", "exclusion"):
        one, other = (sp._core.columns.in_memory(each.layers[name]) for each in (first, second))
        assert (one != other).nnz == 0


def test_rows_survive_concat_pool_attach_and_files(simulated, tmp_path):
    halves = [simulated[own].copy() for own in (slice(300), slice(300, None))]
    sp.pp.add_events(halves[1], halves[1]["splicing"].var[:10], replace=True)
    joined = sp.concat(halves)
    same_counts(joined, simulated)
    assert (joined["boundaries"].X != simulated["boundaries"].X).nnz == 0

    pooled = sp.pp.pool(simulated, "group")
    anew = pooled.copy()
    sp.pp.find_events(anew, min_cells=1)
    same_counts(pooled, anew)
    shares = simulated["splicing"].obs.groupby("group", observed=True)["pre_mrna_share"].mean()
    np.testing.assert_allclose(pooled["splicing"].obs["pre_mrna_share"], shares, atol=0.005)

    attached = simulated.copy()
    sp.pp.attach(attached, type(simulated["splicing"])(obs=simulated["splicing"].obs[::-1][[]]))
    expected = run(simulated.copy(), "differential")["pval"]
    np.testing.assert_allclose(run(attached, "differential")["pval"], expected, rtol=1e-3)
    attached.write(tmp_path / "cells.h5mu")
    np.testing.assert_allclose(run(mudata.read(tmp_path / "cells.h5mu"), "differential")["pval"], expected, rtol=1e-3)


def test_an_experiment_without_boundaries_is_missing_and_not_spliced(simulated):
    halves = [simulated[own].copy() for own in (slice(300), slice(300, None))]
    joined = sp.concat([halves[0], mudata.MuData({"junctions": halves[1]["junctions"]})])
    psi = sp.get.psi(joined)
    assert psi[300:].isna().all(axis=None)
    pd.testing.assert_frame_equal(psi[:300], sp.get.psi(halves[0]))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    mdata = sp.sim.simulate_retention(200, 12, molecules=2, pre_mrna_fold=2, delta_psi=0.5, rng=3)
    sp.sim.write_bam(mdata, folder := tmp_path_factory.mktemp("retention"))
    return mdata, folder


@pytest.mark.parametrize("lazy", [False, True])
def test_alignments_give_the_simulated_counts(files, tmp_path, lazy):
    truth, folder = files
    options = {"cells": list(truth.obs_names), "store": tmp_path / "cells.zarr" if lazy else None}
    mdata = sp.io.read_bam(folder / "reads.bam", annotation=folder / "genes.gtf", retention=True, **options)
    sp.pp.find_events(mdata, folder / "genes.gtf")
    same_counts(mdata, truth)
    sp.io.read_cells(folder / "cells.tsv", mdata)
    np.testing.assert_allclose(*(each["splicing"].obs["pre_mrna_share"] for each in (mdata, truth)))
    np.testing.assert_allclose(*(run(each, "differential")["pval"] for each in (mdata, truth.copy())), rtol=1e-3)


def test_the_sashimi_plot_has_each_boundarys_count(files):
    mdata = files[0]
    event = mdata["splicing"].var.iloc[3]
    spliced = mdata["junctions"][:, event["exclusion_junctions"]].X.sum()
    sides = np.ravel(mdata["boundaries"][:, event["inclusion_junctions"].split(",")].X.sum(axis=0))
    texts = {text.get_text() for text in sp.pl.sashimi(mdata, event.name, show=False).texts}
    assert texts >= {str(count) for count in (spliced, *sides)}
    texts = {text.get_text() for text in sp.pl.sashimi(mdata["splicing"], event.name, show=False).texts}
    assert texts >= {str(spliced), f"{sides.sum()} in total"}
    assert str(spliced) in {text.get_text() for text in sp.pl.sashimi(mdata, event["gene_name"], show=False).texts}


def test_the_command_does_it_all(files, tmp_path, capsys):
    truth, folder = files
    options = ["--retention", "--cells", folder / "cells.tsv", "--groupby", "group", "--out", tmp_path / "out"]
    assert main(list(map(str, ["run", folder / "reads.bam", *options])))
    assert "--retention needs BAM files and a --gtf" in capsys.readouterr().err
    assert not main(list(map(str, ["run", folder / "reads.bam", "--gtf", folder / "genes.gtf", *options])))
    table = pd.read_csv(tmp_path / "out/tables/differential.tsv", sep="\t")
    assert set(table["event"][table["pval_adj"] < 0.05]) == set(truth["splicing"].var.query("changed").index)
    assert (tmp_path / "out/figures/pre_mrna.png").exists()
    assert "The share of pre-mRNA differs by group" in (tmp_path / "out/report.html").read_text()


def test_the_report_is_silent_where_pre_mrna_is_the_same(tmp_path):
    mdata = sp.sim.simulate_retention(200, 12, rng=0)
    sp.tl.differential(mdata, "group")
    sp.report(mdata, tmp_path / "report.html", n_top=0)
    assert "pre-mRNA differs" not in (tmp_path / "report.html").read_text()
