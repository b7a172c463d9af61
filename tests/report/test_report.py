import copy
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from plotted_cells import gene_cells

import scsplice as sp
from scsplice._core import store
from scsplice._report._verdict import measure_support, verdict


@pytest.fixture
def page_of(tmp_path):
    def write(data, **options):
        sp.report(data, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


def figure(page, name):
    return re.search(f'id="{name}">(.*?)<', page)[1]


def test_figures_match_a_count_by_hand(page_of):
    inclusion = np.array([[2, 3, 0]] * 6 + [[0, 3, 0]] * 5 + [[0, 0, 1]])
    exclusion = np.array([[2, 0, 0]] * 6 + [[1, 0, 0]] * 5 + [[0, 0, 1]])
    page = page_of(sp.io.from_counts(inclusion, exclusion, umi=True))
    assert [figure(page, name) for name in ("molecules", "binary", "testable")] == ["3.0", "70%", "1"]
    assert page.count("Not run") == 3


@pytest.mark.parametrize(
    ("molecules", "words"), [(2, "not reading single"), (3, "well-covered events."), (10, "events, single cells")]
)
def test_verdict_follows_molecules(molecules, words):
    ones = np.ones((12, 2))
    assert words in verdict(measure_support(sp.io.from_counts(ones, (molecules - 1) * ones, umi=True)))[0]


def test_molecules_without_a_read_do_not_improve_the_verdict(chen):
    support = measure_support(chen)
    reads = (chen["splicing"].layers["inclusion"] + chen["splicing"].layers["exclusion"]).data
    assert support.median_sequenced <= 1.01 * np.median(reads)
    assert support.median_sequenced < support.median_molecules
    assert "single cells" not in verdict(support)[0]


def test_psi_alone_and_empty_data(page_of):
    source = gene_cells()
    mdata = sp.io.from_psi(sp.get.psi(source), obs=source["splicing"].obs)
    with pytest.warns(UserWarning):
        sp.tl.kruskal(mdata, "group")
    page = page_of(mdata, n_top=1)
    assert figure(page, "molecules") == "unknown"
    assert "not guarded" in page
    assert page.count("<img") == 1
    assert "cannot support" in page_of(sp.io.from_counts(np.zeros((3, 2)), np.zeros((3, 2))))


def test_report_changes_nothing(page_of):
    mdata = gene_cells()
    sp.tl.kruskal(mdata, "group", min_cells=7)
    adata = mdata["splicing"]
    obs, var, uns = adata.obs.copy(), adata.var.copy(), copy.deepcopy(dict(adata.uns))
    page = page_of(mdata, n_top=1)
    pd.testing.assert_frame_equal(adata.obs, obs)
    pd.testing.assert_frame_equal(adata.var, var)
    assert dict(adata.uns) == uns
    assert not plt.get_fignums()
    assert "min_cells=7" in page
    assert "sp.tl.kruskal" not in page.partition('id="not-run"')[2]
    assert "sp.tl.trend" in page.partition('id="not-run"')[2]


def test_trend_is_drawn_in_bins_and_many_groups_are_thinned(page_of):
    mdata = gene_cells(n_cells=240, groups=[str(number) for number in range(12)])
    sp.tl.kruskal(mdata, "group")
    assert "Only the 8 groups" in page_of(mdata, n_top=1)
    del mdata["splicing"].varm["kruskal"]
    sp.tl.trend(mdata, "time")
    assert "binned by time" in page_of(mdata, n_top=1)


def test_changed_cells_and_lost_columns_are_named(page_of):
    mdata = gene_cells()
    sp.tl.kruskal(mdata, "group")
    adata = mdata["splicing"][:50].copy()
    del adata.obs["group"]
    with pytest.warns(UserWarning, match="cells have changed"):
        page = page_of(adata, n_top=1)
    assert "since these steps ran: kruskal" in page
    assert "now missing" in page


def test_page_stays_small_with_many_events(page_of):
    n_events = 30_000
    var = pd.DataFrame(index=[f"MXE:chr12:{number}0000-{number}0120:+:-900:730:850:1900" for number in range(n_events)])
    var = var.assign(gene_name="ENSMUSG00000000001", type="MXE", chrom="chr12", exon_start=10**8, exon_end=10**8)
    adata = sp.io.from_psi(np.zeros((2, n_events)), var=var)["splicing"]
    fields = dict.fromkeys(["pval", "pval_adj", "delta_psi", "delta_low", "delta_high"], np.linspace(0, 1, n_events))
    for key in "abc":
        store.write(adata, key, tool="differential", params={}, rank_by=["pval"], overall=fields)
    page = page_of(adata, n_top=0)
    assert "The best 3,333 are listed" in page
    assert len(page) < 5e6  # The other half is for pictures.


def test_failed_write_keeps_the_earlier_report(page_of, tmp_path, monkeypatch):
    mdata = sp.io.from_psi([[0.5]])
    earlier = page_of(mdata)

    def fill_disk(path, text, **options):
        path.write_bytes(text[:50].encode())
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_disk)
    with pytest.raises(OSError, match="No space"):
        page_of(mdata, title="New")
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [earlier]


def test_bad_paths_are_refused(tmp_path):
    mdata = sp.io.from_psi([[0.5]])
    with pytest.raises(ValueError, match="HTML"):
        sp.report(mdata, tmp_path / "cells.h5mu")
    with pytest.raises(FileNotFoundError, match="folder"):
        sp.report(mdata, tmp_path / "absent" / "report.html")
