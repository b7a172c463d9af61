"""Tables that other tools write, and that people edit, give the right values or a message that names the cause."""

import os

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

import scsplice as sp
from scsplice.io._features.lookups import read_gene_table
from scsplice.io._paths import find_files
from scsplice.io._tables.numbers import as_floats


@pytest.fixture
def put(tmp_path):
    def write(text, name="x.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def psi_by_cell(path, **options):
    return sp.get.psi(sp.io.read_psi(path, **options)).fillna(-1).T.to_dict("list")


@pytest.mark.parametrize("corner", ["event", ""])
@pytest.mark.parametrize("ends", [(0, 1, 1, 1), (1, 0, 0, 0), (0, 2, 2, 2), (0, 1, 0, 1), (0, 0, 0, 1), (1, 1, 1, 1)])
def test_trailing_separators_shift_nothing(put, corner, ends):
    lines = [f"{corner},cell_1,cell_2", "e1,0.1,0.9", "e2,0.2,", "e3,0.3,0.7"]
    path = put("".join(f"{line}{',' * n}\n" for line, n in zip(lines, ends, strict=True)))
    assert psi_by_cell(path) == {"cell_1": [0.1, 0.2, 0.3], "cell_2": [0.9, -1, 0.7]}


def test_rs_blank_last_column_is_no_trailing_separator(put):
    rows = "cell_1,cell_2\n" + "".join(f"e{at},0.5,\n" for at in range(60))
    assert psi_by_cell(put(rows + "e60,0.5,1\n")) == {"cell_1": [0.5] * 61, "cell_2": [-1] * 60 + [1]}
    with pytest.raises(ValueError, match="end in a separator that its header lacks"):
        sp.io.read_psi(put(rows))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_excels_encodings(put, encoding):
    table = sp.io.read_cells(put("cell\tdose\r\nc1\t5 µM\r\nc2\tMüller €\r\n", encoding=encoding))
    assert table["dose"].to_dict() == {"c1": "5 µM", "c2": "Müller €"}


def test_describing_columns_are_no_cells(put):
    mdata = sp.io.read_psi(put("event,width,class,a,b,mean_psi\ne1,90,cassette,0,1,0.5\ne2,33,mxe,1,1,1\n"))
    assert sp.get.psi(mdata).T.to_dict("list") == {"a": [0, 1], "b": [1, 1]}
    assert mdata["splicing"].var[["width", "class"]].to_numpy().tolist() == [[90, "cassette"], [33, "mxe"]]


def test_genes_named_like_describing_columns_stay(put):
    rna = sp.io.read_expression(put("cell,n_genes,cluster,GC,MAX\na,2,1,400000,600000\n"), unit="tpm")
    assert rna.to_df().to_dict("index") == {"a": {"GC": 4e5, "MAX": 6e5}}


def test_an_odd_column_among_barcodes_is_named(put, caplog):
    sp.io.read_psi(put("event,phylop,AAACCTGA,AAACGGGT\ne1,0.3,0,1\n"))
    assert "Taking 'phylop'" in caplog.text


@pytest.mark.parametrize("text", ["e1,0.1,0.9\ne2,0.2,0.8\n", "e1,0,1\ne2,1,1\n", "Pkm,NA,0.5\nActb,1,1\n"])
def test_a_matrix_without_a_header_is_refused(put, text):
    with pytest.raises(ValueError, match="no header"):
        sp.io.read_psi(put(text), cells_in="columns")


def test_numbered_cells_are_a_header(put):
    assert psi_by_cell(put("psi,1,2\nPkm,0,1\n"), cells_in="columns") == {"1": [0], "2": [1]}


@pytest.mark.parametrize("names", [["s3", "s10", "s1"], ["anna", "bert", "carl"]])
@pytest.mark.parametrize("separator", ["\t", " "])
def test_a_cell_table_without_a_header_loses_no_row(put, names, separator):
    path = put("".join(f"{name}{separator}{group}\n" for name, group in zip(names, ["x", "y", "y"], strict=True)))
    mdata = sp.io.from_psi(pd.DataFrame({"e": 0.5}, index=names))
    sp.io.read_cells(path, mdata)
    assert mdata["splicing"].obs["column_2"].tolist() == ["x", "y", "y"]
    if names[0] == "s3":
        assert list(sp.io.read_cells(path).index) == names


def test_a_gene_table_without_a_header_is_refused(put):
    with pytest.raises(ValueError, match="header"):
        read_gene_table(put("Pkm,old\nActb,old\nMbp,young\n"), None)


def test_htseqs_files_have_no_header(put):
    files = [put(f"g\t{n}\nh\t2\n__no_feature\t9\n", f"{cell}.txt") for n, cell in enumerate("ab")]
    assert sp.io.read_expression(files).to_df().to_dict("index") == {"a": {"g": 0, "h": 2}, "b": {"g": 1, "h": 2}}


@pytest.mark.parametrize(
    ("header", "written", "expected"),
    [
        ("sample", ["1", "2"], ["1", "2"]),
        ("section", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("place", ["1E5", "1E6"], ["1E5", "1E6"]),
        ("dose", ["0.5", "0.50", "1"], [0.5, 0.5, 1]),
        ("reads_per_sample", ["10", "20"], [10, 20]),
        ("score_cluster_1", ["0.25", "-1.5"], [0.25, -1.5]),
        ("size", ["1 200,5", "3\xa0000", "7"], [1200.5, 3000, 7]),
        ("size", ["1.200,5", "3.000"], [1200.5, 3000]),
        ("size", ["1,200.5", "1,000,000"], [1200.5, 1e6]),
        ("date", ["1.2.2020", "3.4.2021"], ["1.2.2020", "3.4.2021"]),
    ],
)
def test_labels_and_numbers(put, header, written, expected):
    path = put(f"cell\t{header}\n" + "".join(f"c{at}\t{text}\n" for at, text in enumerate(written)))
    assert sp.io.read_cells(path)[header].tolist() == expected


def test_another_column_shows_what_a_point_means(put):
    assert sp.io.read_cells(put("cell;n;mito\na;4.512;0,05\nb;987;0,1\n"))["n"].tolist() == [4512, 987]
    assert sp.io.read_cells(put("cell;n;mito\na;4.512;0.05\nb;3;0.1\n"))["n"].tolist() == [4.512, 3]
    with pytest.raises(ValueError, match="decimals or thousands"):
        sp.io.read_cells(put("cell;n\na;4.512\nb;987\n"))


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back(cents, marks):
    written = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    np.testing.assert_allclose(as_floats(pd.DataFrame({"x": written}), "x")[:, 0], np.array(cents) / 100)


def test_gct_13_with_descriptions_of_rows_and_cells(put):
    rows = ["#1.3", "2 2 2 1", "id symbol weight a b", "day na na 0 7", "g G 5 400000 0", "h H 6 600000 1000000"]
    rna = sp.io.read_expression(put("\n".join(rows).replace(" ", "\t"), "x.gct"))
    assert rna.to_df().to_dict("index") == {"a": {"g": 4e5, "h": 6e5}, "b": {"g": 0, "h": 1e6}}
    assert rna.var["gene_name"].tolist() == ["G", "H"]


def test_na_is_no_reads(put, caplog):
    rna = sp.io.read_expression(put("gene,a,b\ng,3,NA\nh,,4\n"))
    assert rna.layers["counts"].toarray().tolist() == [[3, 0], [0, 4]]
    assert "2 blank or NA" in caplog.text


def test_an_empty_kallisto_well(put, tmp_path):
    header = "target_id\tlength\teff_length\test_counts\ttpm\n"
    put(header + "T1\t900\t701\t0\t-nan\nT2\t900\t701\t0\t-nan\n", "empty/abundance.tsv")
    put(header + "T1\t900\t701\t50\t1e+06\nT2\t900\t701\t0\t0\n", "good/abundance.tsv")
    rna = sp.io.read_expression(tmp_path, annotation=put("T1,G1\nT2,G2\n"))
    assert rna.to_df().T.to_dict("list") == {"empty": [0, 0], "good": [1e6, 0]}


@pytest.mark.parametrize(
    ("text", "needs_annotation"),
    [
        ("transcript_id,gene_id,a\nt1,g,2e5\nt2,g,3e5\nt3,h,5e5\n", False),
        ("gene_id,transcript_id,a\ng,t1,2e5\ng,t2,3e5\nh,t3,5e5\n", False),
        ("tracking_id,gene_id,a\nt1,g,2e5\nt2,g,3e5\nt3,h,5e5\n", False),
        ("target_id,gene_name,a\nt1,g,2e5\nt2,g,3e5\nt3,h,5e5\n", False),
        (",a\nt1,2e5\nt2,3e5\nt3,5e5\n", True),
    ],
)
def test_transcripts_of_any_name_are_summed(put, text, needs_annotation):
    annotation = put("t1,g\nt2,g\nt3,h\n", "genes.csv") if needs_annotation else None
    assert sp.io.read_expression(put(text), annotation=annotation).to_df().to_dict("index") == {
        "a": {"g": 5e5, "h": 5e5}
    }


def test_transcripts_without_genes_are_refused(put):
    with pytest.raises(ValueError, match="lists transcripts"):
        sp.io.read_expression(put(",a\nNM_000001.1,2e5\nNM_000002.1,8e5\n"))


def test_each_transcripts_counts_go_by_its_own_length(put):
    rna = sp.io.read_expression(put("transcript,gene_id,length,a\nt1,g,100,10\nt2,g,1000,100\nt3,h,500,100\n"))
    assert rna.layers["counts"].toarray().tolist() == [[110, 100]]
    np.testing.assert_allclose(rna.layers["tpm"].toarray(), [[5e5, 5e5]])


def test_an_anndata_of_transcripts_is_summed():
    var = pd.DataFrame({"gene_id": list("ggh")}, index=["t1", "t2", "t3"])
    rna = sp.io.read_expression(AnnData(np.array([[2e5, 3e5, 5e5]]), var=var))
    assert rna.to_df("tpm").to_dict("list") == {"g": [5e5], "h": [5e5]}


def test_a_sound_file_of_another_kind_is_not_called_damaged(put):
    with pytest.raises(ValueError, match="cannot be read as a table: the row 'b,1,2,3' has 4 fields") as caught:
        sp.io.read_cells(put("cell,x\na,1\nc,1\nb,1,2,3\n"))
    assert "damaged" not in str(caught.value).split("x.csv")[1]


def test_an_unreadable_subfolder_is_an_error(put, tmp_path, monkeypatch):
    put("", "plate1/a.tab")
    closed, scandir = put("", "plate2/b.tab").parent, os.scandir

    def as_another_user(path):  # Permissions do not bind root, who may be running the tests.
        if str(path) == str(closed):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_another_user)
    with pytest.raises(PermissionError, match="plate2 cannot be read"):
        find_files(tmp_path, [r"\.tab"], "files")


def test_a_link_to_a_lost_folder_is_named(put, tmp_path, caplog):
    put("", "plate1/a.tab")
    (tmp_path / "plate2").symlink_to(tmp_path / "unmounted")
    assert list(find_files(tmp_path, [r"\.tab"], "files")) == ["a"]
    assert "plate2 is a link" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Gene ID,Gene Name,Reference,Start,End,Coverage,FPKM,TPM\ng,G,1,1,9,7.5,3,250000\nh,H,1,5,8,2,9,750000\n",
        "Gene Id,Expected Count,TPM,FPKM\ng,7,250000,3\nh,2,750000,9\n",
        "tracking_id,gene_id,coverage,FPKM,FPKM_conf_lo\ng,g,7,3,1\nh,h,2,9,1\n",
    ],
    ids=["StringTie", "RSEM, retyped", "Cufflinks"],
)
def test_the_measures_of_one_cell_are_no_cells(put, text):
    rna = sp.io.read_expression(put(text, "well.csv"))
    assert rna.to_df().round().to_dict("index") == {"well": {"g": 25e4, "h": 75e4}}


@pytest.mark.parametrize(
    "genes",
    ["g,t1\ng,t2\nh,t3\n", "Gene stable ID,Gene name,Transcript stable ID\ng,G,t1\ng,G,t2\nh,,t3\n"],
)
def test_genes_may_come_before_their_transcripts(put, genes):
    rna = sp.io.read_expression(put("transcript,a\nt1,2e5\nt2,3e5\nt3,5e5\n"), annotation=put(genes, "genes.csv"))
    assert rna.to_df().to_dict("index") == {"a": {"g": 5e5, "h": 5e5}}
