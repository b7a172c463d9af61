import re
from itertools import permutations

import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from junction_cells import AFTER, BEFORE, CASSETTE, SKIP, cells_with, dense, introns_of, write_gtf

import scsplice as sp


@pytest.fixture
def gtf(tmp_path):
    return write_gtf(tmp_path / "genes.gtf", CASSETTE)


def test_tasic_events_psi_and_cases_equal_outriggers(shared):
    folder = shared / "outrigger/tasic2016"
    mdata = sp.io.read_star(folder / "sj", multimapped=True)
    sp.pp.find_events(mdata, folder / "annotation.gtf", method="outrigger")
    sp.tl.filter_junctions(mdata, cases=True)
    adata, psi = mdata["splicing"], sp.get.psi(mdata, mask="compatible")
    ids = {(row.exclusion_junctions, row.inclusion_junctions): row.Index for row in adata.var.itertuples()}
    cases = pd.DataFrame(adata.layers["compatible_case"].toarray(), adata.obs_names, adata.var_names)

    def our_id(theirs):
        return ids[tuple(",".join(sorted(re.findall(r"junction:([^@]+)", half))) for half in theirs.split("|"))]

    for kind, number in (("SE", 45), ("MXE", 23)):
        expected = pd.read_csv(folder / f"expected_all264/{kind.lower()}_psi.tsv.gz", sep="\t", index_col=0)
        assert (adata.var["type"] == kind).sum() == expected.shape[1] == number
        np.testing.assert_allclose(psi.loc[expected.index, expected.columns.map(our_id)], expected, atol=1e-12)
        table = pd.read_csv(folder / f"expected_all264/{kind.lower()}_cases.tsv.gz", sep="\t", dtype={"case": str})
        table = table[table.filter(like="isoform").sum(axis=1) > 0]
        found = cases.to_numpy()[
            cases.index.get_indexer(table["cell"]), cases.columns.get_indexer(table["event_id"].map(our_id))
        ]
        assert found.tolist() == table["case"].str.rstrip("ab").astype(int).tolist()


@pytest.mark.parametrize("method", ["exons", "outrigger"])
@pytest.mark.parametrize("strand", "+-")
def test_each_type_and_its_inclusion(tmp_path, strand, method):
    isoforms = {
        "SE": [[(1, 200), (401, 600), (901, 1100)], [(1, 200), (901, 1100)]],
        "MXE": [[(1, 200), (401, 600), (1301, 1500)], [(1, 200), (801, 1000), (1301, 1500)]],
        "A5SS": [[(1, 400), (901, 1100)], [(1, 200), (901, 1100)]],
        "A3SS": [[(1, 200), (701, 1100)], [(1, 200), (901, 1100)]],
        "AFE": [[(1, 200), (901, 1100)], [(401, 600), (901, 1100)]],
        "ALE": [[(1, 200), (901, 1100)], [(1, 200), (401, 600)]],
    }
    place = (lambda exon: exon) if strand == "+" else (lambda exon: (2000 - exon[1], 2000 - exon[0]))
    included, excluded = (
        [(kind, kind, strand, list(map(place, pair[at]))) for kind, pair in isoforms.items()] for at in (0, 1)
    )
    mdata = cells_with(introns_of(included, [30]) | introns_of(excluded, [10]))
    sp.pp.find_events(mdata, write_gtf(tmp_path / "genes.gtf", included + excluded), method=method)
    var = mdata["splicing"].var
    assert var["type"].tolist() == var["gene_id"].tolist() == list(isoforms)
    exons = [(401, 600), (401, 600), (1, 400), (701, 1100), (1, 200), (901, 1100)]
    assert list(zip(var["exon_start"], var["exon_end"], strict=True)) == list(map(place, exons))
    assert (sp.get.psi(mdata) == 0.75).all(axis=None)


@settings(max_examples=20, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda link: link[0] < link[1]), min_size=1))
def test_trios_equal_a_search_over_all_exons(tmp_path_factory, links):
    links = links | {(0, 1), (1, 2), (0, 2)}
    exons = [(1000 * at + 1, 1000 * at + 200) for at in range(6)]
    gtf = write_gtf(tmp_path_factory.mktemp("gtf") / "genes.gtf", [("G", "1", "+", exons)])
    mdata = cells_with(introns_of([("G", "1", "+", [exons[a], exons[b]]) for a, b in links]))
    sp.pp.find_events(mdata, gtf, method="outrigger")
    n_skipped = sum({(a, b), (b, c), (a, c)} <= links for a, b, c in permutations(range(6), 3))
    n_exclusive = sum({(a, b), (a, c), (b, d), (c, d)} <= links and b < c for a, b, c, d in permutations(range(6), 4))
    assert mdata["splicing"].var["type"].tolist() == ["SE"] * n_skipped + ["MXE"] * n_exclusive


def test_without_annotation_long_exons_are_found_and_two_exons_are_not_one():
    both_skipped = [
        ("G", "2", "+", [(1, 100), (301, 400), (501, 600), (901, 999)]),
        ("G", "2", "+", [(1, 100), (901, 999)]),
    ]
    mdata = cells_with(introns_of(CASSETTE + both_skipped) | {"2:401-500:+": [5]})
    sp.pp.find_events(mdata, method="outrigger")
    assert mdata["splicing"].var_names.tolist() == ["SE:chr1:301-500:+:-200:499"]
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var_names.tolist() == ["SE:chr1:301-500:+", "SE:chr2:301-400:+", "SE:chr2:501-600:+"]
    with pytest.raises(ValueError, match="AFE events need an annotation"):
        sp.pp.find_events(mdata, types="AFE")


@pytest.mark.parametrize("annotated", [True, False])
def test_reads_of_unknown_strand_count_once_and_the_other_strand_not_at_all(gtf, annotated):
    counts = {BEFORE: [6, 0], "chr1:101-300:.": [6, 1], "chr1:501-800:.": [10, 0], SKIP: [10, 0]}
    mdata = cells_with(counts | ({"chr1:101-800:-": [50, 50]} if annotated else {}))
    sp.pp.find_events(mdata, gtf if annotated else None)
    assert (dense(mdata, "inclusion"), dense(mdata, "exclusion")) == ([[22, 1]], [[10, 0]])


def test_unstranded_junctions_without_chr_take_the_annotations_strand(gtf):
    mdata = cells_with({name[3:-1] + ".": [10] for name in (BEFORE, AFTER, SKIP)})
    sp.pp.find_events(mdata, gtf)
    assert mdata["splicing"].var[["strand", "gene_name"]].to_numpy().tolist() == [["+", "g"]]
    assert dense(mdata, "inclusion") == [[20]]


def test_umis_are_pooled_for_min_reads_and_summed_like_reads(gtf):
    counts = {BEFORE: [1, 2] * 5, AFTER: [1, 1] * 5, SKIP: [1, 1] * 5}
    mdata = cells_with(counts, umi=True)
    sp.pp.find_events(mdata, gtf, min_reads=10)
    assert dense(mdata, "inclusion") == [[2, 3] * 5]
    assert sp.get.psi(mdata).iloc[0, 0] == 0.5
    with pytest.raises(ValueError, match="0 of 3 junctions have min_reads=10"):
        sp.pp.find_events(cells_with(counts), gtf, min_reads=10)


def test_constitutive_junctions_are_in_every_coding_isoform_seen_or_not(gtf):
    with gtf.open("a") as file:
        for span in ("801\t1000", "1601\t1800"):
            file.write(f'chr1\t.\texon\t{span}\t.\t+\t.\tgene_id "G"; transcript_id "n"; transcript_type "lncRNA";\n')
    mdata = cells_with({BEFORE: [10], AFTER: [10], SKIP: [10], "chr1:1001-1200:+": [1], "chr1:5000-6000:+": [1]})
    sp.pp.find_events(mdata, gtf)
    var = mdata["junctions"].var
    assert var["constitutive"].tolist() == [False, False, False, True, False]
    assert var["n_constitutive"].tolist() == [2, 2, 2, 2, 0]
    assert var["gene_id"].notna().tolist() == [True] * 4 + [False]


@pytest.mark.parametrize(("chrom", "shift", "message"), [("chr1", 7, "another genome"), ("2L", 0, "'2L'.*'chr1'")])
def test_another_genomes_annotation_is_refused_and_changes_nothing(tmp_path, chrom, shift, message):
    moved = [(gene, chrom, strand, [(a + shift, b + shift) for a, b in exons]) for gene, _, strand, exons in CASSETTE]
    mdata = cells_with(introns_of(CASSETTE))
    with pytest.raises(ValueError, match=message):
        sp.pp.find_events(mdata, write_gtf(tmp_path / "other.gtf", moved))
    assert list(mdata.mod) == ["junctions"]
    assert "gene_id" not in mdata["junctions"].var


@pytest.mark.parametrize("annotated", [True, False])
def test_a_second_run_keeps_cell_annotation_and_survives_h5mu(gtf, tmp_path, annotated):
    mdata = cells_with(introns_of(CASSETTE, [20, 0]), obs={"plate": ["a", "b"]})
    sp.pp.find_events(mdata, gtf if annotated else None)
    mdata["splicing"].obs["kind"] = [1, 2]
    sp.pp.calculate_qc_metrics(mdata)
    sp.pp.find_events(mdata, gtf if annotated else None)
    mdata.write(tmp_path / "cells.h5mu")
    again = mudata.read_h5mu(tmp_path / "cells.h5mu")
    assert again["splicing"].obs.to_dict("list") == {"plate": ["a", "b"], "kind": [1, 2]}
    assert dense(again, "exclusion") == [[20, 0]]


def test_without_annotation_events_take_the_genes_of_their_junctions(gtf):
    mdata = cells_with(introns_of(CASSETTE))
    sp.pp.find_events(mdata, gtf)
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var[["gene_id", "gene_name"]].to_numpy().tolist() == [["G", "g"]]


def test_shallow_cells_are_pointed_to_pooling(caplog):
    mdata = sp.sim.simulate(n_cells=100, n_genes=60, depth=1000, rng=0)
    sp.pp.find_events(mdata, min_reads=10)
    assert "which `pooled=True` accepts" in caplog.text
