"""What the user filtered out neither comes back nor counts as zero."""

import mudata
import numpy as np
import pandas as pd
import pytest
from junction_cells import AFTER, BEFORE, CASSETTE, SKIP, cells_with, dense, write_gtf
from spliced_cells import tandem_exons

import scsplice as sp


@pytest.fixture
def found():
    mdata = tandem_exons(np.random.default_rng(0), 5, n_cells=60)
    sp.pp.find_events(mdata)
    return mdata


def without(mdata, *names):
    mdata = mdata.copy()
    mdata.mod["junctions"] = mdata["junctions"][:, ~mdata["junctions"].var_names.isin(names)].copy()
    mdata.update()
    return mdata


LOST = "chr1:102100-105999:+"  # Leaves the first gene's first exon, and passes over its second.


def test_added_events_leave_earlier_counts_alone(found):
    mdata = without(found, LOST)
    sp.pp.add_events(mdata, mdata["splicing"].var.head(3))
    pd.testing.assert_frame_equal(sp.get.psi(mdata), sp.get.psi(found))


@pytest.mark.parametrize("step", ["find_events", "add_events"])
def test_events_that_need_a_removed_junction_are_left_out(found, step, caplog):
    mdata = without(found, LOST)
    if step == "find_events":
        sp.pp.find_events(mdata)
    else:
        sp.pp.add_events(mdata, found["splicing"].var, replace=True)
    psi = sp.get.psi(mdata).filter(like="SE:")
    pd.testing.assert_frame_equal(psi, sp.get.psi(found).iloc[:, 2:])
    assert "need junctions that were filtered out" in caplog.text


def test_a_filter_straight_after_reading_is_noticed(tmp_path):
    other = {name.replace("chr1", "chr2"): [5] for name in (BEFORE, AFTER, SKIP)}
    pd.DataFrame({BEFORE: [5], AFTER: [5], SKIP: [5], **other}, ["c"]).T.rename_axis("junction").to_csv(
        tmp_path / "j.csv"
    )
    mdata = without(sp.io.read_junctions(tmp_path / "j.csv"), AFTER)
    sp.pp.find_events(mdata, write_gtf(tmp_path / "genes.gtf", CASSETTE))
    assert "SE:chr1:301-500:+" not in mdata["splicing"].var_names
    assert not mdata["splicing"].var["inclusion_junctions"].str.contains(AFTER, regex=False).any()


def test_concat_keeps_counts_and_leaves_the_uncountable_missing(found):
    filtered, bare = without(found, LOST), without(found, LOST)
    del bare.mod["splicing"]
    joined = sp.concat({"a": filtered, "b": found, "c": bare})
    first, second, third = np.split(sp.get.psi(joined).to_numpy(), 3)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(third[:, 2:], second[:, 2:])
    assert np.isnan(third[:, :2]).all()
    assert LOST not in joined["junctions"].var_names


def test_concat_counts_the_junctions_that_only_one_experiment_has():
    first = cells_with({BEFORE: [10], AFTER: [10], SKIP: [10]})
    second = cells_with({BEFORE: [10], "chr1:501-1200:+": [10], "chr1:101-1200:+": [30]})
    sp.pp.find_events(first)
    assert sp.get.psi(sp.concat([first, second]))["SE:chr1:301-500:+"].tolist() == [0.5, 0.25]
    sp.pp.find_events(second)
    assert sp.get.psi(sp.concat([first, second])).to_dict("list") == {"SE:chr1:301-500:+": [0.5, 0.25]}


@pytest.mark.parametrize("modality", ["splicing", "junctions"])
def test_removed_cells_stay_out(found, modality):
    expected = sp.get.psi(found)[:40]
    found.mod[modality] = found[modality][:40].copy()
    found.update()
    added = sp.pp.add_events(found, found["splicing"].var.head(3), copy=True)
    for mdata in (sp.pp.find_events(found, copy=True), added, sp.concat([found])):
        pd.testing.assert_frame_equal(sp.get.psi(mdata), expected)


def test_another_tools_row_for_the_same_junctions_is_not_added_again(tmp_path):
    mdata = cells_with({name[:-1] + ".": [10] for name in (BEFORE, AFTER, SKIP)})
    sp.pp.find_events(mdata)
    (tmp_path / "SE.ioe").write_text("event_id\nG;SE:chr1:100-301:500-801:+\n")
    sp.pp.add_events(mdata, tmp_path / "SE.ioe")
    assert mdata["splicing"].var["gene_id"].to_dict() == {"SE:chr1:301-500:.": "G"}
    assert dense(mdata, "inclusion") == [[20]]


@pytest.mark.parametrize("merge", [None, "same"])
def test_counts_that_lost_their_unit_are_refused(found, merge):
    joined = mudata.concat([found[:30].copy(), found[30:].copy()], merge=merge)
    for step in (sp.get.psi, sp.pp.find_events):
        with pytest.raises(ValueError, match=r"join experiments with `sp\.concat`"):
            step(joined)


def test_lazy_stores_give_the_same_counts(tmp_path):
    mdata = sp.sim.simulate(n_cells=60, n_genes=30, umi=True, rng=0)
    mdata.mod["splicing"] = mdata["splicing"][10:].copy()
    mdata.update()
    sp.io.write_lazy(mdata, tmp_path / "store")
    lazy, every = sp.io.read_lazy(tmp_path / "store"), mdata["splicing"].var
    for each in (mdata, lazy):
        sp.pp.find_events(each)
        sp.pp.add_events(each, every)
    assert hasattr(lazy["splicing"].layers["inclusion"], "dask")
    pd.testing.assert_frame_equal(sp.get.psi(lazy), sp.get.psi(mdata))
    np.testing.assert_allclose(lazy["splicing"].var["seen_twice"], mdata["splicing"].var["seen_twice"])
