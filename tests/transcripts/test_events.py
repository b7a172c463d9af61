from itertools import pairwise

import mudata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from transcript_files import cells_of, models, write, write_as, write_gtf

import scsplice as sp
from scsplice._core.wide_sums import wide_sums
from scsplice.cli import main
from scsplice.cli._inputs import _detect_format

TABLE = models()


@pytest.fixture
def gtf(tmp_path):
    return write_gtf(tmp_path / "genes.gtf", TABLE)


@pytest.fixture
def switched(gtf):
    mdata = sp.io.from_transcripts(cells_of(TABLE, 120, fold=4), gtf)
    sp.pp.find_events(mdata)
    return mdata


def as_short_reads(adata, table):
    """Give each junction a read for every molecule that has it."""
    counts = {}
    for name, row in table.iterrows():
        for before, after in pairwise(row.exons):
            junction = f"chr1:{before[1] + 1}-{after[0] - 1}:{row.strand}"
            counts[junction] = counts.get(junction, 0) + adata.to_df()[name]
    return sp.io.from_junctions(pd.DataFrame(counts))


@given(st.integers(0, 1000), st.integers(1, 200))
def test_wide_sums_equal_the_product(seed, n_rows):
    rng = np.random.default_rng(seed)
    counts, pick = rng.poisson(0.3, (n_rows, 9)).astype(np.int32), (rng.random((9, 7)) < 0.4).astype(np.int32)
    found, expected = wide_sums(sparse.csc_matrix(counts), sparse.csc_matrix(pick)), sparse.csc_matrix(counts @ pick)
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))


@pytest.mark.parametrize(("most", "kind"), [(5, np.int16), (30_000, np.int32)])
def test_large_sums_are_narrow_only_where_they_fit(most, kind, monkeypatch):
    monkeypatch.setattr("scsplice._core.wide_sums._MANY_ENTRIES", 0)
    counts = np.random.default_rng(0).integers(most, size=(40, 3))
    mdata = sp.io.from_transcripts(AnnData(counts, var=pd.DataFrame({"gene_id": "g"}, list("abc"))))
    sp.pp.find_events(mdata)
    assert mdata["splicing"].layers["exclusion"].dtype == kind
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(sp.get.psi(mdata), counts / counts.sum(axis=1, keepdims=True))


def test_each_transcript_stands_against_the_rest_of_its_gene():
    adata = cells_of(TABLE)
    splicing = sp.pp.find_events(sp.io.from_transcripts(adata), copy=True)["splicing"]
    counts, var = adata.to_df(), splicing.var
    assert var["transcript_id"].tolist() == [name for name in TABLE.index if not name.startswith("alone")]
    genes = counts.T.groupby(TABLE["gene_id"]).transform("sum").T
    np.testing.assert_array_equal(splicing.to_df("inclusion"), counts[var["transcript_id"]])
    np.testing.assert_array_equal(splicing.to_df("exclusion"), (genes - counts)[var["transcript_id"]])


@pytest.mark.parametrize("given_late", [False, True])
def test_exons_have_the_ids_and_the_psi_of_short_reads(given_late, gtf):
    adata = cells_of(TABLE)
    long, short = sp.io.from_transcripts(adata, None if given_late else gtf), as_short_reads(adata, TABLE)
    sp.pp.find_events(long, gtf if given_late else None)
    sp.pp.find_events(short, gtf)
    ids, var = short["splicing"].var_names, long["splicing"].var.query("type != 'TX'")
    assert set(var.index) == set(ids)
    assert set(var["type"]) == {"SE", "MXE", "A5SS", "AFE"}
    pd.testing.assert_frame_equal(sp.get.psi(long)[ids], sp.get.psi(short))
    # All of these genes' molecules pass the event, and each counts once.
    molecules = sum(long["splicing"][:, var.index].layers[layer].toarray() for layer in ("inclusion", "exclusion"))
    np.testing.assert_array_equal(molecules, long["rna"].to_df()[var["gene_id"]])
    expected = sp.get.psi(short)
    for data, events in ((short, long["splicing"].var), (long, short["splicing"].var)):
        sp.pp.add_events(data, events, replace=True)
        pd.testing.assert_frame_equal(sp.get.psi(data)[ids], expected)


def test_added_events_leave_the_transcripts_rows(gtf):
    adata = cells_of(TABLE)
    long, short = sp.io.from_transcripts(adata, gtf), as_short_reads(adata, TABLE)
    sp.pp.find_events(short, gtf, method="outrigger", types="SE", pooled=True)
    sp.pp.find_events(long, types="TX")
    before = sp.get.psi(long)
    sp.pp.add_events(long, short["splicing"].var)
    pd.testing.assert_frame_equal(sp.get.psi(long)[before.columns], before)
    skipped = short["splicing"].var.query("gene_id == 'skip_plus'").index
    pd.testing.assert_frame_equal(sp.get.psi(long)[skipped], sp.get.psi(short)[skipped])


def test_a_transcript_that_ends_inside_an_event_says_nothing_of_it(tmp_path):
    table = TABLE.iloc[[0, 1, 0]].set_axis(["with", "without", "cut"])
    table.at["cut", "exons"] = table.at["cut", "exons"][:2]
    adata = cells_of(table)
    mdata = sp.io.from_transcripts(adata, write_gtf(tmp_path / "a.gtf", table))
    sp.pp.find_events(mdata, types="SE")
    counts = [mdata["splicing"].layers[layer].toarray() for layer in ("inclusion", "exclusion")]
    np.testing.assert_array_equal(np.hstack(counts), adata.X[:, :2])


def test_ids_come_from_the_structure_and_novel_from_the_reference(tmp_path, gtf):
    renamed = TABLE.rename(index=str.upper)
    first, second = (
        sp.io.from_transcripts(cells_of(table), path)
        for table, path in ((TABLE, gtf), (renamed, write_gtf(tmp_path / "own.gtf", renamed)))
    )
    sp.pp.find_events(first)
    sp.pp.find_events(second, write_gtf(tmp_path / "reference.gtf", TABLE.drop("skip_plus_t2")))
    assert second["splicing"].var_names.equals(first["splicing"].var_names)
    novel = second["splicing"].var.query("novel")
    assert novel[["type", "gene_id"]].to_numpy().tolist() == [["TX", "skip_plus"], ["SE", "skip_plus"]]


def test_noise_gets_no_row_and_a_rare_cell_types_transcript_does():
    counts = np.zeros((2000, 4), int)
    counts[:, :2], counts[:12, 2], counts[:5, 3] = 4, 6, 1
    mdata = sp.io.from_transcripts(AnnData(counts, var=pd.DataFrame({"gene_id": "g"}, ["a", "b", "rare", "noise"])))
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var["transcript_id"].tolist() == ["a", "b", "rare"]
    assert mdata["splicing"].layers["exclusion"][0, 0] == 11


def test_a_switch_is_one_finding_that_names_its_transcripts(switched):
    sp.tl.differential(switched, "group")
    assert len(sp.get.results(switched, "differential", level="locus")) == 12
    differs = {
        "skip": "exons, coding sequence",
        "exclusive": "exons, coding sequence",
        "promoter": "start, exons, coding sequence",
        "tail": "end",
    }
    for group, up, down in ((None, None, None), ("b", "t1", "t2"), ("a", "t2", "t1")):
        genes = sp.get.results(switched, "differential", group=group, level="gene").set_index("gene_id")
        assert (genes["pval_adj"] < 0.01).all()
        for gene in (f"{shape}_{strand}" for shape in differs for strand in ("plus", "minus")):
            row = genes.loc[gene]
            pair = (up, down) if group else ("t1", "t2") if row["highest"] == "b" else ("t2", "t1")
            assert (row["transcript_up"], row["transcript_down"]) == tuple(f"{gene}_{each}" for each in pair)
            assert row["differs"] == differs[gene.partition("_")[0]]
            assert (row["delta_up"], row["delta_down"]) == pytest.approx((0.3, -0.3), abs=0.12)


def test_switches_follow_a_reference_levels_and_trends(switched):
    obs = switched["splicing"].obs
    obs["kind"], obs["time"] = np.tile(["x", "y"], 60), np.linspace(0, 1, 120)
    sp.tl.differential(switched, "group", reference="a", within="kind")
    sp.tl.trend(switched, "time")
    rows = sp.get.results(switched, "differential", level="gene").query("gene_id == 'tail_minus'")
    assert rows["transcript_up"].str[-2:].tolist() == [{"b": "t1", "a": "t2"}[name] for name in rows["highest"]]
    np.testing.assert_allclose(rows["delta_up"], rows["delta_psi"])
    assert len(rows) == 2
    assert sp.get.results(switched, "trend", level="gene")["transcript_up"].str.endswith("t1").all()


@pytest.mark.parametrize("strand", ["plus", "minus"])
def test_the_plot_runs_from_5_to_3_and_shows_the_shares(strand, switched):
    ax = sp.pl.transcripts(switched, f"promoter_{strand}", "group")
    drawing, usage = ax.child_axes
    names = [label.get_text() for label in drawing.get_yticklabels()]
    exons = np.array(TABLE.loc[names[0], "exons"])
    drawn = [(bar.get_x() + 0.5, bar.get_x() + bar.get_width() - 0.5) for bar in drawing.containers[0]]
    np.testing.assert_array_equal(drawn, exons)
    across = drawing.transData.transform([(base, 0) for base in exons.ravel()])[:, 0]
    assert (np.diff(across) > 0).all() if strand == "plus" else (np.diff(across) < 0).all()
    drawn_introns, real_introns = (np.abs(np.diff(each))[1::2].sum() / np.ptp(each) for each in (across, exons.ravel()))
    assert drawn_introns < 0.6 < 0.8 < real_introns
    sums = switched["transcripts"].to_df()[names].groupby(switched["transcripts"].obs["group"], observed=True).sum()
    for bars, (_, counts) in zip(usage.containers, sums.iterrows(), strict=True):
        shares = counts / counts.sum()
        np.testing.assert_allclose(bars[0].get_xdata().astype(float), shares, atol=0.02)
        widths = [np.ptp(segment[:, 0]) for segment in bars[2][0].get_segments()]
        np.testing.assert_allclose(widths, 3.92 * np.sqrt(shares * (1 - shares) / counts.sum()), rtol=0.3)


def test_splice_sites_are_checked_along_whole_transcripts(switched, tmp_path):
    bases = np.full(320_000, "C")
    for row in TABLE.drop("skip_plus_t1").itertuples():
        for before, after in pairwise(row.exons):
            bases[[before[1], before[1] + 1, after[0] - 3, after[0] - 2]] = list(
                "GTAG" if row.strand == "+" else "CTAC"
            )
    sp.pp.validate_splice_sites(switched, write(tmp_path / "genome.fa", ">chr1\n" + "".join(bases)))
    sp.pp.annotate_gc(switched, tmp_path / "genome.fa")
    invalid = switched["splicing"].var.query("not valid_splice_sites")
    assert invalid[["type", "gene_id"]].to_numpy().tolist() == [["TX", "skip_plus"], ["SE", "skip_plus"]]


def test_results_survive_files_pools_and_lazy_stores(switched, tmp_path):
    def by_gene(data):
        sp.tl.differential(data, "group")
        return sp.get.results(data, "differential", level="gene").to_csv()

    switched.write(tmp_path / "all.h5mu")
    sp.io.write_lazy(switched, tmp_path / "all.zarr")
    expected = by_gene(switched)
    for data in (mudata.read(tmp_path / "all.h5mu"), sp.io.read_lazy(tmp_path / "all.zarr")):
        sp.pp.find_events(data)
        assert by_gene(data) == expected
    pooled = sp.pp.pool(switched, "group")
    stored = pooled["splicing"].to_df("exclusion")
    sp.pp.find_events(pooled)
    pd.testing.assert_frame_equal(pooled["splicing"].to_df("exclusion"), stored)


@pytest.mark.parametrize("tool", ["isoquant", "wf-single-cell", "pigeon", "salmon", "table"])
def test_the_command_knows_transcripts_by_their_files(tool, tmp_path):
    write_as(tool, tmp_path, adata := cells_of(TABLE), TABLE)
    adata.var.join(adata.to_df().T).rename_axis("transcript_id").to_csv(tmp_path / "counts.csv")
    assert _detect_format([tmp_path / "counts.csv" if tool == "table" else tmp_path]) == "transcripts"


@pytest.mark.parametrize("tool", ["flames", "oarfish"])
def test_the_command_writes_the_switch_table(tool, tmp_path, gtf):
    adata = cells_of(TABLE, fold=4)
    write_as(tool, tmp_path / "in", adata, TABLE)
    adata.obs.to_csv(tmp_path / "cells.csv")
    arguments = [tmp_path / "in", "--gtf", gtf, "--cells", tmp_path / "cells.csv", "--groupby", "group"]
    assert main(["run", *map(str, arguments), "--out", str(tmp_path / "out")]) == 0
    genes = pd.read_csv(tmp_path / "out/tables/differential_by_gene.tsv", sep="\t", index_col="gene_id")
    assert genes.loc["tail_plus", "differs"] == "end"
    assert (tmp_path / "out/figures/differential_best.png").exists()
