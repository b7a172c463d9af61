import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from junction_files import SPLICED, write_bam, write_matrix, write_rows, write_sj
from scipy import sparse

import scsplice as sp

BARCODES = ["".join(bases) for bases in np.random.default_rng(0).choice(list("ACGT"), (60, 16))]
# Each cell's count is its own, so that a wrong match shows. The runs share four barcodes.
RUNS = {
    "day0": {barcode: 100 + at for at, barcode in enumerate(BARCODES[:12])},
    "day7": {barcode: 200 + at for at, barcode in enumerate(BARCODES[8:20])},
}
STYLES = {
    "aggr": "{barcode}-{number}",
    "aggr, the other way round": "{barcode}-{other}",
    "Seurat's prefix": "{run}_{barcode}-1",
    "Seurat's prefix of other words": "mouse {other}_{barcode}",
    "Seurat's suffix": "{barcode}-1_{number}",
    "concat": "{barcode}-1-{place}",
    "concat with keys": "{barcode}-{run}",
    "R": "X{number}_{barcode}.1",
    "no separator": "S{number}L{barcode}-1",
    "velocyto": "{run}:{barcode}x",
}


def read(runs=RUNS, suffix=""):
    parts = {
        run: pd.DataFrame({"1:111-210": counts.values()}, [b + suffix for b in counts]) for run, counts in runs.items()
    }
    return sp.concat({run: sp.io.from_junctions(part, umi=True) for run, part in parts.items()}, label="run")


def users(style, runs=RUNS):
    rows = [
        (style.format(barcode=barcode, run=run, place=place, number=place + 1, other=2 - place), run, count)
        for place, (run, counts) in enumerate(runs.items())
        for barcode, count in counts.items()
    ]
    obs = pd.DataFrame(rows, columns=["name", "sample", "count"]).set_index("name").rename_axis(None)
    adata = ad.AnnData(np.ones((len(obs), 3), np.float32), obsm={"X_umap": np.c_[obs["count"], obs["count"]]})
    adata.obs = obs.set_axis(ad.utils.make_index_unique(obs.index))
    return adata[np.random.default_rng(0).permutation(len(obs))].copy()


def check(mdata, adata):
    for part in (mdata, *mdata.mod.values()):
        assert list(part.obs_names) == list(adata.obs_names)
    counts = mdata["junctions"].X
    counts = counts.compute() if hasattr(counts, "dask") else counts
    assert np.ravel(counts.sum(axis=1)).tolist() == adata.obs["count"].tolist()


@pytest.mark.parametrize("suffix", ["", "-1"])
@pytest.mark.parametrize("style", STYLES.values(), ids=list(STYLES))
def test_the_usual_names_find_their_cells(style, suffix):
    adata = users(style)
    for part in (adata, adata[::2], adata[adata.obs["sample"] == "day7"]):
        mdata = read(suffix=suffix)
        sp.pp.attach(mdata, part)
        check(mdata, part)
        pd.testing.assert_frame_equal(mdata["rna"].obs[["count"]], part.obs[["count"]], check_index_type=False)
        np.testing.assert_array_equal(mdata["rna"].obsm["X_umap"], part.obsm["X_umap"])


@pytest.mark.parametrize("style", ["{barcode}", "{barcode}-1"])
def test_names_made_unique_need_the_column_of_samples(style):
    mdata, adata = read(), users(style)
    with pytest.raises(ValueError, match=r"ambiguous.*sample_key"):
        sp.pp.attach(mdata, adata)
    assert "rna" not in mdata.mod
    adata.obs["word"] = adata.obs["sample"].map({"day0": "control", "day7": "treated"})
    for key in ("sample", "word"):
        check(sp.pp.attach(mdata, adata, sample_key=key, copy=True), adata)
    adata.obs["swapped"] = adata.obs["sample"].map({"day0": "day7", "day7": "day0"})
    with pytest.raises(ValueError, match="Check the labels"):
        sp.pp.attach(mdata, adata, sample_key="swapped")


@pytest.mark.parametrize("barcodes", [BARCODES[:12], [f"A{at:02}" for at in range(12)], list(map(str, range(1, 13)))])
def test_plates_with_the_same_barcodes_go_by_name_alone(barcodes):
    plates = {
        run: {barcode: base + at for at, barcode in enumerate(barcodes)} for run, base in (("p", 100), ("q", 200))
    }
    check(sp.pp.attach(read(plates), adata := users("{run}_{barcode}", plates), copy=True), adata)
    with pytest.raises(ValueError, match="ambiguous"):
        sp.pp.attach(read(plates), adata := users("{barcode}-x{number}", plates))
    check(sp.pp.attach(read(plates), adata, sample_key="sample", copy=True), adata)


def test_numbers_in_names_do_not_outweigh_barcodes():
    numbered = dict(zip("12", RUNS.values(), strict=True))
    for style in ("{barcode}-{place}", "{barcode}-{other}"):
        check(sp.pp.attach(read(numbered), adata := users(style), copy=True), adata)


def test_own_calls_stay_without_reads_and_take_no_other_runs(caplog):
    own = {"day0": RUNS["day0"] | {BARCODES[19]: 0, BARCODES[30]: 0}, "day7": RUNS["day7"]}
    check(sp.pp.attach(read(), adata := users(STYLES["aggr"], own), copy=True), adata)
    assert "2 of the 26 cells of `adata` are missing" in caplog.text


def test_a_sample_that_was_not_read_is_refused():
    three = RUNS | {"day9": dict.fromkeys(BARCODES[19:50], 0)}
    with pytest.raises(ValueError, match=r"lacks the cells '\w+-3'"):
        sp.pp.attach(read(), users(STYLES["aggr"], three))


@given(
    st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1, max_size=3),
    st.sampled_from(list(STYLES.values())),
    st.data(),
)
def test_a_match_is_right_or_refused(places, style, data):
    runs = {f"s{run}": {BARCODES[at]: 100 + 10 * run + at for at in sorted(own)} for run, own in enumerate(places)}
    adata = users(style, runs)
    adata = adata[sorted(data.draw(st.sets(st.integers(0, adata.n_obs - 1), min_size=1)))]
    try:
        check(sp.pp.attach(read(runs), adata, copy=True), adata)
    except ValueError as error:
        assert "ambiguous" in str(error)


def test_a_samples_only_cell_is_found_without_a_separator():
    runs = {"s0": {BARCODES[0]: 100}, "s1": {BARCODES[1]: 110, BARCODES[2]: 111}}
    check(sp.pp.attach(read(runs), adata := users(STYLES["no separator"], runs), copy=True), adata)


@pytest.mark.parametrize("lazy", [False, True])
def test_every_modality_follows_and_can_be_saved(tmp_path, lazy):
    mdata = sp.sim.simulate(n_cells=40, n_genes=60, n_groups=2, rng=0)
    sp.tl.psi(mdata)
    mdata["splicing"].obs["flag"] = True
    mdata["splicing"].obsp["graph"] = sparse.diags(np.arange(40.0)).tocsr()
    mdata.obs["own"], mdata.uns["note"] = np.arange(40.0), "kept"
    before, order = mdata["splicing"].copy(), np.arange(39, 9, -1)
    adata = mdata["rna"][np.append(order, 0)].copy()
    adata.obs_names = [*("x_" + adata.obs_names[:-1]), "x_new"]
    if lazy:
        sp.io.write_lazy(mdata, tmp_path / "in.zarr")
        mdata = sp.io.read_lazy(tmp_path / "in.zarr")
    sp.pp.attach(mdata, adata)
    assert hasattr(mdata["junctions"].X, "dask") == lazy
    sp.tl.differential(mdata, "group")
    mdata.write(tmp_path / "out.h5mu")
    after = mudata.read(tmp_path / "out.h5mu")
    assert list(after.obs_names) == list(after["junctions"].obs_names) == list(adata.obs_names)
    np.testing.assert_array_equal(after.obs["own"], [*order, np.nan])
    assert after.uns["note"] == "kept"
    counts, psi = after["splicing"].layers["inclusion"].toarray(), after["splicing"].layers["psi"]
    np.testing.assert_array_equal(counts[:-1], before.layers["inclusion"].toarray()[order])
    np.testing.assert_array_equal(psi[:-1], before.layers["psi"][order])
    assert not counts[-1].any()
    assert np.isnan(psi[-1]).all()
    np.testing.assert_array_equal(after["splicing"].obsp["graph"].diagonal(), [*order, 0])


def write_input(reader, folder):
    """Write the runs as a droplet experiment has them: every barcode has a stray read in each."""
    paths = {}
    for run, cells in RUNS.items():
        counts = dict.fromkeys(BARCODES, 1) | cells
        if reader == "read_bam":
            reads = [("r", 0, SPLICED, f"CB:Z:{cell}-1 UB:Z:{umi}") for cell, n in counts.items() for umi in range(n)]
            paths[run] = write_bam(folder / f"{run}.bam", reads)
        elif reader == "read_junctions":
            paths[run] = write_rows(folder / f"{run}.tsv", [("junction", *counts), ("1:111-210", *counts.values())])
        else:
            solo = paths[run] = folder / run / "Solo.out"
            write_sj(folder / run / "SJ.out.tab", [("1", 111, 210, 1, 9999)])
            write_rows(solo / "SJ/raw/barcodes.tsv", zip(counts))
            write_matrix(solo / "SJ/raw/matrix.mtx", (1, 60), [(1, at + 1, n) for at, n in enumerate(counts.values())])
            if reader == "read_starsolo":
                write_rows(solo / "Gene/filtered/barcodes.tsv", zip(cells))
    return paths


@pytest.mark.parametrize("reader", ["read_bam", "read_junctions", "read_starsolo", "read_starsolo, unfiltered"])
def test_cells_means_the_same_in_every_reader(tmp_path, reader):
    paths, read = write_input(reader, tmp_path), getattr(sp.io, reader.partition(",")[0])
    adata = users(STYLES["aggr, the other way round"], RUNS | {"day0": RUNS["day0"] | {BARCODES[40]: 1}})
    adata.write(tmp_path / "cells.h5ad")
    adata.obs_names.to_frame(name="x").reset_index(drop=True).to_csv(tmp_path / "cells.csv")
    by_run = {run: list(adata.obs_names[adata.obs["sample"] == run]) for run in RUNS}
    for cells in (adata, adata.obs_names, tmp_path / "cells.h5ad", tmp_path / "cells.csv"):
        check(mdata := read(paths, cells=cells), adata)
    assert list(mdata["junctions"].obs["run"]) == list(adata.obs["sample"])
    check(read(paths, cells=adata, store=tmp_path / "store.zarr"), adata)
    check(read(paths, cells=by_run), adata[[*by_run["day0"], *by_run["day7"]]])
    # Bare barcodes are kept in the runs in which they are cells.
    totals = read(paths, cells=BARCODES[:20])["junctions"].to_df().sum(axis=1).to_dict()
    assert totals == {f"{cell}-{run}": count for run, cells in RUNS.items() for cell, count in cells.items()}
    with pytest.raises(ValueError, match="ambiguous"):
        read(paths, cells=[BARCODES[40]])
    with pytest.raises(ValueError, match="none of the cells"):
        read(paths, cells=["TTTTTTTTTTTTTTTT"])


def test_cells_chooses_among_files(tmp_path):
    for at, name in enumerate(["A1", "A1_b", "A10", "B-1"]):
        write_sj(tmp_path / f"{name}.SJ.out.tab", [("1", 100 + at, 200, 1, at + 1)])
    adata = sp.io.read_star(tmp_path, cells=["p_B-1", "p_A10", "p_A1", "p_C3"])["junctions"]
    assert adata.to_df().sum(axis=1).to_dict() == {"p_B-1": 4, "p_A10": 3, "p_A1": 1, "p_C3": 0}
    assert adata.n_vars == 3


@pytest.mark.parametrize("kind", ["tpm", "some genes", "gaps", "transcripts"])
def test_the_users_values_stay_as_they_are(kind):
    mdata = sp.sim.simulate(n_cells=30, n_genes=60, rng=0)
    adata = ad.AnnData(
        mdata["rna"].to_df().iloc[:, : 20 if kind == "some genes" else None].to_numpy(copy=True), mdata["rna"].obs[[]]
    )
    if kind == "gaps":
        adata.X[0, 0] = np.nan
    if kind == "transcripts":
        adata.var["gene_id"] = "one"
    sp.pp.attach(mdata, adata)
    np.testing.assert_array_equal(mdata["rna"].X, adata.X)
    assert ("tpm" in mdata["rna"].layers) == (kind in ("tpm", "transcripts"))


def test_backed_files(tmp_path):
    read().write(tmp_path / "in.h5mu")
    (adata := users(STYLES["aggr"])).write(tmp_path / "own.h5ad")
    mdata = mudata.read_h5mu(tmp_path / "in.h5mu", backed="r")
    sp.pp.attach(mdata, ad.read_h5ad(tmp_path / "own.h5ad", backed="r"))
    check(mdata, adata)
    mdata.write(tmp_path / "out.h5mu")
    check(mudata.read_h5mu(tmp_path / "out.h5mu"), adata)
