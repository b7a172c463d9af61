import base64
import copy
import gzip
import json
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


def unpacked(page, name):
    return json.loads(gzip.decompress(base64.b64decode(re.search(f'data-{name}="(.*?)"', page)[1])))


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
    assert page.count("<figure") == 1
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


def test_the_first_screen_says_what_changed_and_the_methods_name_no_folder(page_of, tmp_path):
    simulated = sp.sim.simulate(n_cells=120, n_genes=60, n_groups=2, n_donors=8, delta_psi=0.4, rng=0)
    sp.sim.write_star(simulated, tmp_path / "files")
    mdata = sp.io.read_star(tmp_path / "files" / "star")
    sp.pp.find_events(mdata, tmp_path / "files" / "genes.gtf")
    sp.io.read_cells(tmp_path / "files" / "cells.tsv", mdata)
    sp.tl.differential(mdata, "group", replicate="donor", min_cells=7)
    page = page_of(mdata)
    first_screen = " ".join(re.sub("<.*?>", "", page.partition('id="changed"')[2].partition("</section>")[0]).split())
    genes = sp.get.results(mdata, "differential", level="gene")
    assert f"{(genes['pval_adj'] < 0.05).sum()} of {genes['pval'].count()} tested genes" in first_screen
    for words in ("cells are simulated", "differ by group (0, 1)", "samples in donor", genes["gene_name"][0]):
        assert words in first_screen
    for words in ("genes.gtf", "F test", "at least 7", "Simes 1986"):
        assert words in figure(page, "paragraph")
    assert tmp_path.name not in page
    assert "cells are simulated" not in page_of(gene_cells())


def test_changed_cells_and_lost_columns_are_named(page_of):
    mdata = gene_cells()
    sp.tl.kruskal(mdata, "group")
    adata = mdata["splicing"][:50].copy()
    del adata.obs["group"]
    with pytest.warns(UserWarning, match="cells have changed"):
        page = page_of(adata, n_top=1)
    assert "since these steps ran: kruskal" in page
    assert "now missing" in unpacked(page, "pictures")[0]["note"]


def test_page_stays_small_with_many_events(page_of):
    rng, n_events, names = np.random.default_rng(0), 20_000, [f"Cell type {number}" for number in range(30)]
    start = rng.choice(10**8, n_events, replace=False)
    var = pd.DataFrame({"type": "SE", "chrom": "chr12", "exon_start": start, "exon_end": start + 120})
    var = var.assign(gene_name=[f"Gene{at // 3}" for at in range(n_events)]).set_axis([f"SE:{at}" for at in start])
    adata = sp.io.from_psi(np.zeros((30, n_events)), obs=pd.DataFrame({"group": names}), var=var)["splicing"]

    def fields(*means):
        counts = {"n_cells": rng.integers(5000, size=n_events), "pval": 1e-3 * rng.random(n_events)}
        return counts | {"pval_adj": counts["pval"]} | {name: rng.random(n_events) for name in means}

    by_group = {name: fields("psi", "psi_low", "psi_high") for name in names}
    overall = fields("delta_psi", "delta_low", "delta_high", "psi_highest", "psi_lowest")
    overall |= {end: pd.Categorical(rng.choice(names, n_events)) for end in ("highest", "lowest")}
    options = {"params": {"groupby": "group"}, "rank_by": ["pval"], "overall": overall, "by_group": by_group}
    store.write(adata, "differential", tool="differential", **options)
    page = page_of(adata)
    assert len(page.encode()) < 10e6
    assert len(unpacked(page, "rows")["events"]["id"]) == len(unpacked(page, "pictures")[0]["pictures"]) == n_events
    assert re.search(r"hits_by_group.tsv \(best [\d,]+ of 600,000 rows", page)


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
