"""Markers, and the figures and files that show them."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plotted_cells import EVENTS, gene_cells

import scsplice as sp
from scsplice._math.margins import margins

# Psi in the groups a, b, c and d
TRUTH = {
    "a_up": [0.8, 0.2, 0.2, 0.2],
    "a_twin": [0.6, 0.2, 0.2, 0.2],
    "a_weak": [0.5, 0.2, 0.2, 0.2],
    "b_down": [0.9, 0.4, 0.9, 0.9],
    "c_and_d": [0.1, 0.1, 0.9, 0.9],
    "d_up": [0.3, 0.3, 0.3, 0.9],
    "c_small": [0.5, 0.5, 0.57, 0.5],
    **{f"flat{number}": [0.5] * 4 for number in range(8)},
}


def planted(names="abcd", n_each=60):
    rng, group = np.random.default_rng(0), np.repeat(range(len(names)), n_each)
    psi = pd.DataFrame(TRUTH).iloc[group % 4].set_axis([f"cell{at}" for at in range(len(group))])
    inclusion = psi * 0 + rng.binomial(20, psi)
    var = pd.DataFrame({"locus": [name.replace("twin", "up") for name in TRUTH]}, index=list(TRUTH))
    var = var.assign(n_inclusion_junctions=1, n_exclusion_junctions=1)
    obs = pd.DataFrame({"group": pd.Categorical.from_codes(group, list(names))}, index=psi.index)
    obs["half"] = ["x", "y"] * (len(obs) // 2)
    return sp.io.from_counts(inclusion, 20 - inclusion, obs=obs, var=var)


@pytest.fixture(scope="module")
def tested():
    mdata = planted()
    sp.tl.differential(mdata, "group")
    return mdata


def texts(labels):
    return [label.get_text() for label in labels]


@given(
    arrays(float, st.tuples(st.just(3), st.integers(1, 24)), elements=st.sampled_from([0, 0.2, 0.5, 0.7, 1, np.nan]))
)
def test_margins_equal_a_plain_loop(means):
    for sign in (1, -1):
        for (row, column), found in np.ndenumerate(margins(means, np.array(sign))):
            gaps = np.sort(sign * (means[row, column] - np.delete(means[row], column)))
            gaps = gaps[np.isfinite(gaps)]
            np.testing.assert_allclose(found, gaps[len(gaps) // 10] if len(gaps) else np.nan)


def test_markers_are_the_planted_events_one_to_a_locus(tested):
    table = sp.get.markers(tested)
    assert table[["group", "event"]].to_numpy().tolist() == [
        ["a", "a_up"],
        ["a", "a_weak"],
        ["b", "b_down"],
        ["d", "d_up"],
    ]
    np.testing.assert_allclose(table["margin"], [0.6, 0.3, 0.5, 0.6], atol=0.06)
    assert sp.get.markers(tested, n=1)["event"].tolist() == ["a_up", "b_down", "d_up"]
    assert sp.get.markers(tested, min_delta=1).empty
    with pytest.raises(ValueError, match="`n` must be"):
        sp.get.markers(tested, n=0)


def test_markers_within_levels_and_against_a_reference():
    mdata = planted()
    sp.tl.differential(mdata, "group", within="half", reference="c")
    table = sp.get.markers(mdata, n=1)
    assert table["within"].tolist() == list("xxxyyy")
    assert table["event"].tolist() == ["a_up", "b_down", "d_up"] * 2


def test_chens_groups_have_markers_of_their_own(chen):
    chen = chen["splicing"][:, ::5].copy()
    sp.tl.differential(chen, "cluster", replicate=None)
    table = sp.get.markers(chen, n=3)
    assert table["event"].is_unique
    assert table["group"].nunique() == 5
    means = sp.get.psi(chen, table["event"]).groupby(chen.obs["cluster"], observed=True)
    means = means.mean().where(means.count() >= 10)
    for row in table.itertuples():
        assert (np.sign(row.delta_psi) * means[row.event]).idxmax() == row.group


def test_dots_show_psi_cells_and_what_is_missing():
    psi = pd.DataFrame({"e": [0.2] * 30 + [0.0] * 3 + [np.nan] * 37})
    obs = pd.DataFrame({"group": ["a"] * 30 + ["b"] * 30 + ["c"] * 10})
    dots, crosses = sp.pl.dotplot(sp.io.from_psi(psi.to_numpy(), obs=obs), "event_0", groupby="group").collections
    np.testing.assert_allclose(dots.get_array(), [0.2, 0])
    assert dots.get_sizes()[0] > 3 * dots.get_sizes()[1]
    assert crosses.get_offsets().tolist() == [[0, 2]]


def test_default_events_cover_every_group(tested):
    shown = texts(sp.pl.dotplot(tested, groupby="group").get_xticklabels())
    assert shown[:3] == ["a_up", "a_weak", "b_down"]
    assert shown[-1] == "d_up"
    assert {"a_up", "b_down", "d_up"} <= set(
        texts(sp.pl.heatmap(tested, groupby="group", n_events=4).get_yticklabels())
    )
    ranked = planted()
    sp.tl.kruskal(ranked, "group")
    assert {"a_up", "b_down", "d_up"} <= set(
        texts(sp.pl.heatmap(ranked, groupby="group", n_events=4).get_yticklabels())
    )


def test_heatmap_of_means(tested):
    image = sp.pl.heatmap(tested, list(TRUTH), groupby="group", means=True).images[0].get_array()
    np.testing.assert_allclose(image, list(TRUTH.values()), atol=0.05)
    with pytest.raises(ValueError, match="Give `groupby`"):
        sp.pl.heatmap(tested, means=True)


@pytest.mark.parametrize(("reference", "contrast", "sign"), [(None, "b minus a", -1), ("b", "a minus b", 1)])
def test_volcano_of_two_groups_is_signed(reference, contrast, sign):
    mdata = planted("ab")
    sp.tl.differential(mdata, "group", reference=reference)
    ax = sp.pl.volcano(mdata)
    assert contrast in ax.get_xlabel()
    assert {text.get_text(): text.xy[0] for text in ax.texts}["a_up"] == pytest.approx(0.6 * sign, abs=0.05)


@pytest.mark.parametrize("plot", ["dotplot", "heatmap", "violin", "embedding"])
def test_forty_long_names_stay_whole(plot):
    names = [f"{number:02} {'alveolar cell ' * 6}"[:75] for number in range(40)]
    adata = planted(names, 4)["splicing"]
    adata = adata[np.r_[:20, 20:160:4]].copy()  # Some groups are small.
    adata.obsm["X_map"] = np.random.default_rng(0).random((adata.n_obs, 2))
    if plot == "embedding":
        ax = sp.pl.embedding(adata, "map", ["group", "a_up"])
    else:
        ax = getattr(sp.pl, plot)(adata, "a_up", groupby="group")
    ax.figure.canvas.draw()
    labels = ax.child_axes[0].get_legend().get_texts() if plot == "embedding" else ax.get_xticklabels()
    labels = ax.get_yticklabels() if plot == "dotplot" else labels
    assert texts(labels) == names
    boxes = [label.get_window_extent() for label in labels]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert max(box.count_overlaps(boxes) for box in boxes) == 1
    assert not any(panel.bbox.count_overlaps(boxes) for panel in ax.child_axes or [ax])
    assert min(ax.bbox.size / ax.figure.dpi) > 1.4


def test_spatial_coordinates_keep_their_aspect():
    adata = planted()["splicing"]
    adata.obsm["spatial"] = np.random.default_rng(0).random((adata.n_obs, 2)) * [5, 1]
    ax = sp.pl.embedding(adata, "spatial", "a_up")
    ax.figure.canvas.draw()
    assert np.ptp(np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)) == pytest.approx(0, abs=1e-6)


def test_sashimi_of_a_region_has_the_junctions_within_it():
    mdata = gene_cells()
    junctions = mdata["junctions"]
    inside = junctions[:, (junctions.var["start"] >= 5000) & (junctions.var["end"] <= 20100)]
    ax = sp.pl.sashimi(mdata, "1:5,000-20,100")
    assert inside.n_vars == 3
    assert {text for text in texts(ax.texts) if "n=" not in text} == {f"{n:,}" for n in np.ravel(inside.X.sum(axis=0))}
    with pytest.raises(ValueError, match="No junction lies wholly within"):
        sp.pl.sashimi(mdata, "chr1:5000-20100:-")


def test_hits_as_bed(tmp_path):
    mdata = gene_cells()
    sp.tl.differential(mdata, "group")
    table = sp.get.results(mdata, "differential", group=["a", "c"])
    sp.io.write_table(table, tmp_path / "hits.bed")
    bed = pd.read_csv(tmp_path / "hits.bed", sep="\t", header=None)
    assert bed[[1, 2]].to_numpy().tolist() == [[start - 1, end] for (start, end), *_ in EVENTS.values()]
    first = table.drop_duplicates("event").sort_values("exon_start")
    assert bed[3].tolist() == first["label"].str.replace(" ", "_").tolist()
    assert (bed[8] == "197,58,50").tolist() == (first["delta_psi"] > 0).tolist()
    sp.io.write_table(pd.DataFrame({"event": ["TX:chr1:5-90:-:0badcafe"], "chrom": "1"}), tmp_path / "hits.bed")
    assert (tmp_path / "hits.bed").read_text().startswith("1\t4\t90\t")
    sp.io.write_table(table[:0], tmp_path / "hits.bed")
    assert not (tmp_path / "hits.bed").read_text()


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize(("name", "reader"), [("a.csv", "read.csv"), ("a.tsv", "read.delim")])
def test_tables_open_in_r(tmp_path, name, reader):
    groups = ["3' end #1", 'T, "é"']
    sp.io.write_table(pd.DataFrame({"group": groups, "novel": [True, None], "p": [1e-300, np.nan]}), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"\xef\xbb\xbf")  # Which Excel needs for the accent
    code = f't <- {reader}("{name}"); cat(names(t), sapply(t, class), t$group, t$p, sep="|")'
    command = ["env", "LC_ALL=C.UTF-8", "Rscript", "-e", code]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True).stdout
    assert found.split("|") == ["group", "novel", "p", "character", "logical", "numeric", *groups, "1e-300", "NA"]
