"""Violins, embeddings, and the contract that all plots of events keep."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from plotted_cells import event_of, gene_cells

import scsplice as sp
from scsplice._core.container import set_modality
from scsplice.pl._canvas import canvas
from scsplice.pl._colors import MISSING, group_colors
from scsplice.pl._labels import event_labels

HOSTILE = r"$\nope$"
PLOTS = {
    "heatmap": lambda data, name, **options: sp.pl.heatmap(data, name, groupby="group", **options),
    "distributions": lambda data, name, **options: sp.pl.psi_distributions(data, name, groupby="group", **options),
    "violin": lambda data, name, **options: sp.pl.violin(data, name, "group", **options),
    "umap": lambda data, name, **options: sp.pl.umap(data, name, **options),
    "sashimi": lambda data, name, **options: sp.pl.sashimi(data, name, "group", **options),
    "waypoints": lambda data, name, **options: sp.pl.waypoints(data, events=name, **options),
    "voyages": lambda data, name, **options: sp.pl.voyages(data, HOSTILE, "_b", events=name, **options),
    "modality": lambda data, name, **options: sp.pl.modality(data, events=name, **options),
}


@pytest.fixture(scope="module")
def analysed():
    mdata = gene_cells(groups=(HOSTILE, "_b"), gene=HOSTILE + "Nrxn1")
    sp.tl.filter_reads(mdata)
    sp.tl.waypoints(mdata, "group", min_cells=1, mask="enough_reads")
    sp.tl.modality(mdata, "group", method="anchor", min_cells=1, mask="enough_reads")
    return mdata


@pytest.mark.parametrize("plot", PLOTS)
def test_contract(analysed, plot):
    with pytest.raises(KeyError, match=r"Did you mean .*Nrxn1"):
        PLOTS[plot](analysed, HOSTILE + "Nrxm1")
    assert not plt.get_fignums()
    figure, ax = plt.subplots()
    assert PLOTS[plot](analysed, HOSTILE + "Nrxn1", mask="enough_reads", ax=ax) is ax
    assert plt.get_fignums() == [figure.number]
    figure.draw_without_rendering()  # Fails if a name is taken for mathematics.


def test_canvas_keeps_matplotlibs_own_mathematics():
    with canvas(None, False) as ax:
        ax.set(xscale="log", xlim=(1, 1e5), title=HOSTILE)
        ax.get_xticklabels()
    ax.figure.draw_without_rendering()
    assert all(label.get_parse_math() for label in ax.get_xticklabels())


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:scanpy")
def test_group_colors_are_scanpys():
    import scanpy as sc

    adata = gene_cells(groups=[str(number) for number in range(12)])["splicing"]
    before = group_colors(adata, "group")
    sc.pl.umap(adata, color="group", show=False)
    assert list(before.values()) == [to_hex(color) for color in adata.uns["group_colors"]]
    adata.uns["group_colors"] = adata.uns["group_colors"][::-1]
    assert list(group_colors(adata, "group").values()) == list(adata.uns["group_colors"])


def test_each_event_has_one_label_of_its_own():
    labels = {
        "SE:chr1:5-9:+": ("A", "A SE chr1:5-9"),
        "SE:chr1:5-9:+:-3:20": ("A", "A SE chr1:5-9 -3:20"),
        "SE:chr1:5-9:-": (None, "SE chr1:5-9:-"),
        "A5SS:chr1:9-9:+": ("A", "A A5SS chr1:9"),
        "JUNC:chr1:5-9:+:start": ("A", "A JUNC chr1:5-9 start"),
        "JUNC:chr1:5-9:+:end": ("A", "A JUNC chr1:5-9 end"),
        "RI:chr1:5-9:+": ("A", "A RI chr1:5-9"),
        "TX:chr1:5-9:+:0badcafe": ("A", "A AT1"),
        "A_2": ("A", "A_2 SE chr1:7-123456789"),
        "x": ("A", "A x SE chr1:7-123456789"),
        "w": (None, "w"),
    }
    genes, expected = map(list, zip(*labels.values(), strict=True))
    var = pd.DataFrame({"gene_name": genes, "type": "SE", "chrom": "chr1", "exon_end": 123456789}, index=list(labels))
    var["exon_start"], var["transcript_id"] = [7] * 10 + [None], [None] * 7 + ["AT1"] + [None] * 3
    mdata = sp.io.from_psi(np.random.default_rng(0).random((30, 11)), var=var)
    adata = mdata["splicing"]
    assert event_labels(adata, range(11)) == expected == [event_labels(adata, [at])[0] for at in range(11)]
    assert event_labels(adata, []) == []
    assert sp.get.psi(mdata, events=expected).columns.tolist() == list(labels)
    adata.obs["group"] = ["a", "b"] * 15
    with pytest.warns(UserWarning, match="no guard"):
        sp.tl.kruskal(mdata, "group")
    assert sp.get.results(mdata, "kruskal").set_index("event")["label"][list(labels)].tolist() == expected


def test_violin_shows_observed_cells_only():
    obs = pd.DataFrame({"group": ["a"] * 7 + ["b", "c"]})
    values = [0, 0.2, 0.4, 0.9, 1, 1, np.nan, np.nan, 0.3]
    ax = sp.pl.violin(sp.io.from_psi(np.array([values]).T, obs=obs), "event_0", "group")
    dots = [each.get_offsets() for each in ax.collections if isinstance(each, PathCollection)]
    assert [each[:, 1].tolist() for each in dots] == [values[:6], [0.3]]
    assert [set(each[:, 0].round()) for each in dots] == [{0}, {2}]
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([3.5 / 6, 0.3])
    assert [text.get_text() for text in ax.texts] == ["n=6", "no data", "n=0", "n=1"]
    outline = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    assert (outline.min(), outline.max()) == (0, 1)


def test_embedding_aligns_cells_by_name_and_greys_the_missing():
    mdata = gene_cells()
    event, cells = event_of(mdata, "SE"), mdata["splicing"].obs_names
    rna = AnnData(obs=pd.DataFrame(index=cells), obsm={"X_umap": np.column_stack([np.arange(60.0)] * 2)})
    set_modality(mdata, "rna", rna[:4:-1].copy())
    missing, observed = sp.pl.umap(mdata, event).collections
    psi = sp.get.psi(mdata, event)[event].to_numpy()
    placed = ~np.ma.getmaskarray(observed.get_offsets())[:, 0]
    at = observed.get_offsets()[placed, 0].astype(int)
    np.testing.assert_array_equal(observed.get_array()[placed], psi[at])
    assert set(at) == set(np.flatnonzero(~np.isnan(psi))) - set(range(5))
    assert observed.get_clim() == (0, 1)
    assert to_hex(missing.get_facecolor()[0]) == MISSING
    assert len(missing.get_offsets()) == np.isnan(psi).sum()


def test_embedding_draws_a_panel_per_event_and_column():
    titles = [panel.get_title() for panel in sp.pl.umap(gene_cells(), ["group", "Nrxn1", "time"]).child_axes]
    assert (titles[0], titles[2], titles[-1], len(titles)) == (
        "group",
        "Nrxn1 SE chr1:8001-8060 -2880:11999",
        "time",
        8,
    )


def test_embedding_of_a_layer():
    mdata = gene_cells()
    event = event_of(mdata, "SE")
    with pytest.raises(ValueError, match=r"sp\.tl\.smooth"):
        sp.pl.umap(mdata, event, layer="psi_smooth")
    with pytest.raises(ValueError, match="sparse"):
        sp.pl.umap(mdata, event, layer="inclusion")
    mdata["splicing"].layers["psi_smooth"] = np.tile(np.arange(6) / 10, (60, 1))
    assert sp.pl.umap(mdata, event, layer="psi_smooth").collections[1].get_array().tolist() == [0.1] * 60
    sp.tl.filter_reads(mdata)
    masked = sp.pl.umap(mdata, event, layer="psi_smooth", mask="enough_reads").collections[1]
    assert len(masked.get_array()) == mdata["splicing"].layers["enough_reads"][:, 1].sum()


def test_event_seen_in_no_cell():
    mdata = sp.io.from_counts([[0, 1]] * 3, [[0, 1]] * 3, obs=pd.DataFrame({"group": list("aab")}))
    mdata["splicing"].obsm["X_umap"] = np.eye(3)
    for plot in ("heatmap", "distributions", "violin", "umap"):
        ax = PLOTS[plot](mdata, "event_0")
        ax.figure.draw_without_rendering()
        assert "no data" in [text.get_text() for text in ax.findobj(plt.Text)]
