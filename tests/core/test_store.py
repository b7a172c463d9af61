import anndata as ad
import mudata as md
import numpy as np
import pandas as pd
import pytest

import scsplice as sp

KEYS = ("modality", "kruskal", "differential", "waypoints")


@pytest.fixture(scope="module")
def analysed():
    """Results for awkward names, with an empty cell, a group of one cell and an event that no cell shows."""
    source = sp.sim.simulate(n_cells=61, n_genes=45, n_groups=2, delta_psi=0.3, rng=0)["splicing"]
    inclusion, exclusion = (source.layers[name].toarray() for name in ("inclusion", "exclusion"))
    for counts in (inclusion, exclusion):
        counts[0], counts[:, 0] = 0, 0
    obs = pd.DataFrame({"kind": ["L2/3"] * 30 + ["a@b %2F"] * 30 + ["alone"]})
    mdata = sp.io.from_counts(inclusion, exclusion, obs=obs, var=source.var)
    for key in KEYS:
        getattr(sp.tl, key)(mdata, "kind")
    return mdata


@pytest.mark.parametrize("suffix", ["h5mu", "h5ad", "zarr"])
def test_results_survive_a_round_trip(analysed, tmp_path, suffix):
    path = tmp_path / f"results.{suffix}"
    if suffix == "h5ad":
        analysed["splicing"].copy().write_h5ad(path)
    else:
        getattr(analysed.copy(), f"write_{suffix}")(path)
    back = {"h5mu": md.read_h5mu, "h5ad": ad.read_h5ad, "zarr": md.read_zarr}[suffix](path)
    for key in KEYS:
        before, after = (sp.get.results(data, key).astype(object) for data in (analysed, back))
        pd.testing.assert_frame_equal(before, after)
    assert set(sp.get.results(back, "modality")["group"]) == {"L2/3", "a@b %2F", "alone"}


@pytest.mark.parametrize("key", KEYS)
def test_untested_events_come_last(analysed, key):
    table = sp.get.results(analysed, key)
    outcome = table[{"modality": "modality", "waypoints": "x"}.get(key, "pval")]
    assert outcome.notna().any()
    assert outcome.isna().is_monotonic_increasing
    assert outcome[table["event"] == analysed["splicing"].var_names[0]].isna().all()
    if outcome.name == "pval":
        assert outcome.dropna().is_monotonic_increasing


def test_results_follow_a_subset_of_events(analysed):
    events = analysed["splicing"].var_names[[9, 3, 5, 1, 20]]
    part = sp.get.results(analysed["splicing"][:, events].copy(), "kruskal")
    whole = sp.get.results(analysed, "kruskal", events=events)
    pd.testing.assert_frame_equal(
        *(table.set_index("event").loc[events, ["statistic", "pval"]] for table in (part, whole))
    )


def test_changed_cells_are_noticed_but_reordered_ones_are_not(analysed):
    sp.get.results(analysed["splicing"][np.arange(61)[::-1]].copy(), "kruskal")
    with pytest.warns(UserWarning, match="cells have changed"):
        sp.get.results(analysed["splicing"][:50].copy(), "kruskal")


def test_a_newer_format_is_refused(analysed):
    adata = analysed["splicing"].copy()
    adata.uns["scsplice"]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade scsplice"):
        sp.get.results(adata, "kruskal")


@pytest.mark.parametrize("with_expression", [False, True])
def test_files_can_be_written_after_every_step(tmp_path, with_expression):
    sp.sim.write_star(sp.sim.simulate(n_cells=10, n_genes=60, rng=0), tmp_path)
    mdata = sp.io.read_star(tmp_path / "star", expression=tmp_path / "tpm.tsv" if with_expression else None)
    for step in (
        lambda: None,
        lambda: sp.pp.find_events(mdata, tmp_path / "genes.gtf", min_reads=3),
        lambda: sp.pp.calculate_qc_metrics(mdata),
        lambda: sp.pp.filter_events(mdata, min_cells=8),
        lambda: sp.pp.find_events(mdata, tmp_path / "genes.gtf", min_reads=1),
    ):
        step()
        mdata.write(tmp_path / "step.h5mu")
        assert md.read_h5mu(tmp_path / "step.h5mu").shape == mdata.shape
