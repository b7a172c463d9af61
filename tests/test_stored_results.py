"""A file of format version 1 stays usable."""

from pathlib import Path

import h5py
import mudata
import numpy as np
import pytest

import scsplice as sp

FILE = Path(__file__).parent / "stored" / "version_1.h5mu"
# For each result, a field of its table and the column in the file that holds it.
FIELDS = {
    "modality": ("L2/3", "p_bimodal", "p_bimodal@L2%2F3"),
    "anchor": ("L5", "lnK_middle", "lnK_middle@L5"),
    "waypoints": ("L2/3", "x", "x@L2%2F3"),
    "differential": ("L2/3", "delta_psi", "delta_psi@L2%2F3"),
    "modules": (None, "module", "module"),
    **dict.fromkeys(("kruskal", "trend", "autocorrelation", "geary", "psix"), (None, "pval", "pval")),
}


@pytest.fixture
def stored():
    return mudata.read_h5mu(FILE)


def test_opens_whole(stored):
    with h5py.File(FILE) as file:
        for name, modality in file["mod"].items():
            for slot in ("layers", "obsm", "varm", "obsp", "uns"):
                assert set(modality.get(slot, ())) == set(getattr(stored[name], slot)) - {None}
        np.testing.assert_array_equal(sp.get.psi(stored), file["mod/splicing/layers/psi"][:])


@pytest.mark.parametrize("key", FIELDS)
def test_results_are_the_stored_values(stored, key):
    group, field, column = FIELDS[key]
    found = sp.get.results(stored, key, group=group).set_index("event").loc[stored["splicing"].var_names, field]
    assert found.notna().any()
    with h5py.File(FILE) as file:
        np.testing.assert_array_equal(found, file[f"mod/splicing/varm/{key}/{column}"][:])


def test_other_getters_work(stored):
    for key in ("binary_share", "compare_bulk", "charge", "correlated_genes"):
        assert len(sp.get.results(stored, key)) >= 90
    assert sp.get.switches(stored, "L2/3", "L5").to_numpy().sum() > 30
    assert sp.get.voyages(stored, "L2/3", "L5")["magnitude"].max() > 0.2
    assert sp.get.technical(stored)["coverage_rate"] > 0


def test_plots_and_the_report_draw(stored, tmp_path):
    event = sp.get.results(stored, "trend")["event"].iloc[0]
    drawn = [
        sp.pl.volcano(stored, "L5"),
        sp.pl.voyages(stored, "L2/3", "L5"),
        sp.pl.heatmap(stored, groupby="group", mask="enough_reads"),
        *(plot(stored) for plot in (sp.pl.modality, sp.pl.modules, sp.pl.waypoints, sp.pl.census, sp.pl.binary_share)),
        *(plot(stored, event) for plot in (sp.pl.trend, sp.pl.sampling, sp.pl.sashimi, sp.pl.violin)),
    ]
    assert all(ax.has_data() or ax.child_axes for ax in drawn)
    sp.report(stored, tmp_path / "report.html", n_top=1)
    assert event in (tmp_path / "report.html").read_text("utf-8")


def test_newer_format_is_refused(stored):
    stored["splicing"].uns["scsplice"]["format_version"] = 3
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade scsplice"):
        sp.get.results(stored, "kruskal")


@pytest.fixture
def old_umis():
    return mudata.read_h5mu(FILE.with_name("version_1_umis.h5mu"))


def test_old_umis_are_recounted_and_their_results_flagged(old_umis, caplog):
    counts, var, pvals = (
        old_umis["junctions"].to_df(),
        old_umis["splicing"].var,
        old_umis["splicing"].varm["differential"]["pval"],
    )
    included, skipped = (
        np.column_stack([counts[ids.split(",")].mean(axis=1) for ids in var[f"{side}_junctions"]])
        for side in ("inclusion", "exclusion")
    )
    expected = included / np.where(included + skipped > 0, included + skipped, np.nan)
    assert not np.allclose(old_umis["splicing"].layers["psi"], expected, equal_nan=True)
    np.testing.assert_allclose(sp.get.psi(old_umis), expected)
    np.testing.assert_allclose(old_umis["splicing"].layers["psi"], expected)
    np.testing.assert_array_equal(sp.get.results(old_umis, "differential").set_index("event")["pval"][var.index], pvals)
    assert "'differential' was computed from UMI counts that an earlier scsplice biased" in caplog.text
    sp.tl.differential(old_umis, "group", min_cells=3)
    caplog.clear()
    assert sp.get.results(old_umis, "differential", level="locus")["pval"].notna().any()
    assert not caplog.text


@pytest.mark.parametrize("lost", ["all", "some"])
def test_old_umis_without_their_junctions_say_what_to_run(old_umis, lost, caplog):
    old_umis.mod["junctions"] = old_umis["junctions"][:, ::2].copy()
    data = old_umis["splicing"] if lost == "all" else old_umis
    assert sp.get.results(data, "differential")["pval"].notna().any()
    assert "earlier scsplice biased" in caplog.text
    with pytest.raises(ValueError, match=r"read them again and run `sp\.pp\.find_events`"):
        sp.tl.kruskal(data, "group")


@pytest.mark.parametrize(("name", "kind"), [("retention", "RI"), ("transcripts", "TX")])
def test_version_2_opens_whole(name, kind, tmp_path):
    mdata = mudata.read_h5mu(FILE.with_name(f"version_2_{name}.h5mu"))
    adata = mdata["splicing"]
    assert adata.uns["umi"]
    assert kind in set(adata.var["type"])
    np.testing.assert_allclose(sp.get.psi(mdata), adata.layers["psi"], rtol=1e-6)
    odd = sp.get.results(mdata, "within", group="1").query("within == 'odd'").set_index("event")
    np.testing.assert_array_equal(odd["pval"][adata.var_names], adata.varm["within"]["pval@1@odd"])
    sp.report(mdata, tmp_path / "report.html")
    sp.tl.differential(mdata, "group", key_added="again")
    np.testing.assert_array_equal(adata.varm["again"]["n_cells"], adata.varm["differential"]["n_cells"])
