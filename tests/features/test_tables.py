import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from toy_genes import with_psi

import scsplice as sp
from scsplice._math.overlaps import overlapping_pairs, unite
from scsplice.io._features.bed import read_bed
from scsplice.io._features.gmt import read_gmt

INTERVALS = st.lists(st.tuples(st.integers(1, 30), st.integers(0, 8)), max_size=8)
BED = "1\t90\t100\tAluY\t0\t+\n1\t109\t120\tAluSx\t0\t-\n1\t200\t300\tL1\t0\t.\n2\t100\t110\tL2\t0\t+\n"


@given(INTERVALS, INTERVALS)
def test_intervals_against_sets(first, second):
    sets = [[set(range(start, start + size + 1)) for start, size in part] for part in (first, second)]
    own, other = ([np.array([end(each) for each in part], int) for end in (min, max)] for part in sets)
    covered = set().union(*sets[1])
    assert unite(*other).covered(*own).tolist() == [len(each & covered) for each in sets[0]]
    assert unite(*other).contains(np.arange(40)).tolist() == [at in covered for at in range(40)]
    pairs = [(i, j) for i, a in enumerate(sets[0]) for j, b in enumerate(sets[1]) if a & b]
    assert sorted(zip(*overlapping_pairs(*own, *other), strict=True)) == pairs


def test_overlap(tmp_path):
    (bed := tmp_path / "repeats.bed").write_text(BED)
    rows = [("chr1", 101, 109, "+"), ("chr1", 100, 119, "+"), ("chr1", 201, 210, "-"), ("chr3", 101, 110, "+")]
    adata = with_psi(pd.DataFrame([*rows, (None,) * 4], columns=["chrom", "exon_start", "exon_end", "strand"]))
    sp.pp.annotate_overlap(adata, bed, by_name={"AluY": "Alu", "AluSx": "Alu"}, key_added="repeat")
    assert_array_equal(adata.var["repeat"], [0, 1, 1, 0, np.nan])
    assert_allclose(adata.var["repeat_fraction"], [0, 11 / 20, 1, 0, np.nan])
    names = sp.get.features(adata, "repeat_names")
    assert names.columns.tolist() == ["Alu", "L1"]
    assert_array_equal(names.T, [[0, 1, 0, 0, np.nan], [0, 0, 1, 0, np.nan]])
    sp.pp.annotate_overlap(adata, bed, stranded=True, key_added="repeat")
    assert_allclose(adata.var["repeat_fraction"], [0, 1 / 20, 1, 0, np.nan])
    assert "repeat_names" not in adata.varm
    with pytest.raises(ValueError, match="already holds"):
        sp.pp.annotate_overlap(adata, bed, key_added="strand")
    bed.write_text("scaffold\t1\t2\n")
    with pytest.raises(ValueError, match="has the contigs 'scaffold'"):
        sp.pp.annotate_overlap(adata, bed)


@pytest.mark.parametrize(
    "text",
    [
        'browser position chr1\ntrack name="a b"\n# note\n' + BED.replace("\n2", "\ntrack name=b\n\n2"),
        "\ufeff" + BED.replace("\n", "\r\n"),
        BED.replace("\t", "  "),
        re.sub(r"(\S+)", r'"\1"', BED),
        "chrom\tchromStart\tchromEnd\n" + BED.replace("\n", "\t1\t2\n"),
    ],
)
def test_bed_as_it_is_saved(tmp_path, text):
    (tmp_path / "a.bed.gz").write_bytes(gzip.compress(text.encode()))
    table = read_bed(tmp_path / "a.bed.gz")
    assert table.to_numpy().tolist()[::3] == [["1", 91, 100, "AluY", "+"], ["2", 101, 110, "L2", "+"]]
    assert len(table) == 4


@pytest.mark.parametrize("text", ["", "1,2,3\n", "1\t9\t2\n", "585\tchr1\t1\t2\n", BED + "1\t5\n"])
def test_what_is_no_bed_is_refused(tmp_path, text):
    (tmp_path / "a.bed").write_text(text)
    with pytest.raises(ValueError, match=r"a\.bed.*Give a BED file"):
        read_bed(tmp_path / "a.bed")


def test_gmt(tmp_path):
    (gmt := tmp_path / "a.gmt").write_text("one\t\tA\tB,1.0\t\t\n\ntwo words\tnote\tNA\n")
    assert read_gmt(gmt) == {"one": ["A", "B"], "two words": ["NA"]}
    for text, message in (("one,x,A\n", "no tabs"), ("a\t\tA\na\t\tB\n", "two different"), ("a\tb\n", "no genes")):
        gmt.write_text(text)
        with pytest.raises(ValueError, match=message):
            read_gmt(gmt)


@pytest.mark.parametrize("gene", ["ENSG{}.7", "GENE{}"])
def test_gene_table(toy, tmp_path, gene, caplog):
    rows = [(3, 2, "old"), (3, 2, "old"), (1, 19, "new"), (5, 1, "old"), (5, 4, "old"), (99, 1, "old")]
    (tmp_path / "age.csv").write_text("id,age,era/kind\n" + "".join(f"{gene.format(n)},{a},{e}\n" for n, a, e in rows))
    adata = with_psi(toy.var)
    sp.pp.annotate_genes(adata, tmp_path / "age.csv")
    assert adata.var.set_index("gene_name")[["age", "era_kind"]].dropna(how="all").T.to_dict("list") == {
        "Gene1": [19, "new"],
        "Gene3": [2, "old"],
    }
    assert "rows that disagree" in caplog.text
    for text, message in (
        ("Gene1,3\nGene2,4\n", "Add a header"),
        ("gene,x\nGene1,3\nGene2,4\nGene3,?\n", "plain number"),
    ):
        (tmp_path / "age.csv").write_text(text)
        with pytest.raises(ValueError, match=message):
            sp.pp.annotate_genes(adata, tmp_path / "age.csv")
    with pytest.raises(ValueError, match="Only 0 of 12 genes"):
        sp.pp.annotate_genes(adata, pd.DataFrame({"age": [1]}, index=["other"]))
    with pytest.raises(ValueError, match="already has a column"):
        sp.pp.annotate_genes(adata, pd.DataFrame({"inclusion_junctions": [1]}, index=["Gene1"]))
