import csv
import gzip

import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from junction_files import write_rows

import scsplice as sp
from scsplice.io._tables import read as table_reader
from scsplice.io._tables.numbers import as_floats

CLEAN = "event,001,002\nNA,0.5,\nPkm_9,1,0.25\n"
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Psi, by cell\n\n" + CLEAN,
    "padded title": "Table S1,,\n" + CLEAN,
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "row numbers": '"","event","001","002"\n"1","NA",0.5,NA\n"2","Pkm_9",1,0.25\n',
    "names last": "001,002,event\n0.5,,NA\n1,0.25,Pkm_9\n",
    "turned": "cell,NA,Pkm_9\n001,0.5,1\n002,,0.25\n",
}


def check_psi(mdata):
    psi = sp.get.psi(mdata)
    assert (list(psi.index), list(psi.columns)) == (["001", "002"], ["NA", "Pkm_9"])
    np.testing.assert_array_equal(psi, [[0.5, 1], [np.nan, 0.25]])


@pytest.mark.parametrize("text", SAVED.values(), ids=list(SAVED))
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(text.encode()))
    check_psi(sp.io.read_psi(tmp_path / "x.csv.gz"))


@pytest.mark.parametrize("separator", ["\t", " "])
def test_r_leaves_out_the_first_name(tmp_path, separator):
    rows = [('"001"', '"002"'), ('"NA"', 0.5, "NA"), ('"Pkm_9"', 1, 0.25)]
    check_psi(sp.io.read_psi(write_rows(tmp_path / "x.txt", rows, separator), cells_in="columns"))
    cells = sp.io.read_cells(write_rows(tmp_path / "y.txt", [['"type"'], ('"a"', '"x"'), ('"b"', '"y"')], separator))
    assert cells["type"].to_dict() == {"a": "x", "b": "y"}


def test_a_workbook(tmp_path):
    pytest.importorskip("openpyxl")
    rows = [["Table S1", "", ""], [""] * 3, ["event", "001", "002"], ["NA", 0.5, ""], ["Pkm_9", 1, 0.25]]
    pd.DataFrame(rows).to_excel(tmp_path / "x.xlsx", header=False, index=False)
    check_psi(sp.io.read_psi(tmp_path / "x.xlsx"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"event,a,b\n", "no rows"),
        (CLEAN.encode()[:-6], "columns|fields"),
        (b"\xd0\xcf\x11\xe0\0\0", "binary"),
        (b"event,a,a\nx,0,1\n", "duplicate cell"),
        (b"event,a\nx,0\nx,1\n", "duplicate event"),
        (b"event,a\nx,50\n", "outside"),
        (b"event,a\nx,0\ny,high\n", "'high' in row 'y', column 'a'"),
        (b"event;a\nx;1,000\n", "decimals or thousands"),
        (b"event;a\nx;0,5\ny;0.5\n", "decimals or thousands"),
        (b"event;a\nx;1.000\ny;3\n", "decimals or thousands"),
        (b"a,b\n0.5,1\n", "column of values"),
        (b"event,a\nx,0\nTotal,0\n", "totals"),
    ],
)
def test_a_message_names_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(ValueError, match=rf"x\.csv.*({cause})"):
        sp.io.read_psi(tmp_path / "x.csv")


@pytest.mark.parametrize("limit", ["_tables.text.MAX_BYTES", "_tables.layout.MAX_COLUMNS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"scsplice.io.{limit}", 2)
    (tmp_path / "x.csv").write_text(CLEAN)
    with pytest.raises(ValueError, match="limit of 2"):
        sp.io.read_psi(tmp_path / "x.csv")


@pytest.mark.parametrize("turned", [False, True])
def test_cells_join_by_name(tmp_path, turned):
    mdata = sp.io.from_psi(pd.DataFrame({"e": [0, 1, 0.5]}, index=["001", "AAAC", "c"]))
    rows = [("cell", "cluster", "age", "well"), ("AAAC-1", 10, "1,5", "07"), ("001.bam", 2, "NA", "08")]
    sp.io.read_cells(write_rows(tmp_path / "x.csv", zip(*rows, strict=True) if turned else rows, ";"), mdata)
    mdata.write(tmp_path / "x.h5mu")
    obs = mudata.read(tmp_path / "x.h5mu")["splicing"].obs
    assert list(obs["cluster"].cat.categories) == ["2", "10"]
    assert obs["cluster"].dropna().to_dict() == {"001": "2", "AAAC": "10"}
    assert obs["age"].dropna().to_dict() == {"AAAC": 1.5}
    assert obs["well"].dropna().to_dict() == {"001": "08", "AAAC": "07"}


def test_slips_in_a_cell_table_are_mended_or_named(tmp_path, caplog):
    rows = [("age", "type", "x", "cell"), (1, "NPC", "\u22121", "a"), (2, "npc", 2, "b"), ("#DIV/0!", "ES", 3, "c")]
    assert sp.io.read_cells(write_rows(tmp_path / "x.tsv", rows))["x"].to_dict() == {"a": -1, "b": 2, "c": 3}
    assert "'#DIV/0!'" in caplog.text
    assert "'NPC', 'npc'" in caplog.text


def test_a_refused_table_changes_nothing(tmp_path):
    mdata = sp.io.from_psi([[0.0], [1.0]], obs=pd.DataFrame({"type": ["x", "y"]}, index=["a", "b"]))
    for second, cause in (("a", "duplicate"), ("B", "do not match"), ("b", "overwrite")):
        path = write_rows(tmp_path / "x.tsv", [("cell", "new", "type"), ("a", 1, "x"), (second, 2, "z")])
        with pytest.raises(ValueError, match=cause):
            sp.io.read_cells(path, mdata)
        assert mdata["splicing"].obs.to_dict("list") == {"type": ["x", "y"]}
    sp.io.read_cells(path, mdata, overwrite=True)
    assert mdata["splicing"].obs.to_dict("list") == {"type": ["x", "z"], "new": [1, 2]}


@given(st.text("=+-@\t\r\n ,\"'A1(", max_size=6), st.sampled_from(["=", "+A", "-A", "@", " =", "\t", "-1+"]))
def test_written_text_is_no_formula(tmp_path_factory, rest, start):
    text, path = start + rest, tmp_path_factory.mktemp("table") / "x.csv"
    frame = pd.DataFrame({text: pd.Categorical([text]), "strand": "-", "x": -1.5}, index=pd.Index([text], name=text))
    sp.io.write_table(frame, path)
    with path.open(newline="") as file:
        safe = "'" + text.replace("\r", "\n")
        assert list(csv.reader(file)) == [[safe, safe, "strand", "x"], [safe, safe, "-", "-1.5"]]
    assert frame.iloc[0, 0] == text


VALUES = st.sampled_from(["0", "3", "12", "1200", "0.5", "1.200", "2.345", "1e-3", "NA", "", " 7 ", "1,5", "x", "-4"])


@given(st.lists(st.lists(VALUES, min_size=3, max_size=3), min_size=1, max_size=4), st.integers(0, 1))
def test_numbers_are_the_same_whether_parsed_at_once_or_from_text(tmp_path_factory, rows, n_heads):
    rows = [["1", "2", "3"]] * (60 * n_heads) + rows  # What follows the head comes as a surprise.
    named = [["gene", "a", "b", "c"], *([f"g{at}", *row] for at, row in enumerate(rows))]
    path = write_rows(tmp_path_factory.mktemp("numbers") / "x.tsv", named, "\t")

    def outcome(text):
        try:
            return np.nan_to_num(as_floats(table_reader.read_table(path, text=text).iloc[:, 1:], path), nan=-1).tolist()
        except ValueError as error:
            return str(error)

    assert outcome("gene") == outcome(".*")


def test_a_late_thousands_point_is_refused(tmp_path):
    rows = [["gene", "cell1", "cell2"], *([f"g{at}", 3, 0] for at in range(60)), ["g60", "1.200", 5]]
    with pytest.raises(ValueError, match="decimals or thousands"):
        sp.io.read_expression(write_rows(tmp_path / "x.tsv", rows, "\t"))


@pytest.mark.parametrize(
    "rows",
    [
        [["cell", "type"], ["r1SJ", "a"], ["r2SJ", "b"]],
        [["cell", "run", "type"], ["A1", "r1", "a"], ["A2", "", "c"], ["A3", "NA", "c"], ["A4", "r2", "b"]],
    ],
    ids=["names cut from STAR's files", "runs that some cells lack"],
)
def test_cell_tables_of_public_data(tmp_path, rows):
    mdata = sp.io.from_psi(pd.DataFrame({"event": [0.5, 1]}, index=["r1", "r2"]))
    sp.io.read_cells(write_rows(tmp_path / "cells.csv", rows, ","), mdata)
    assert mdata["splicing"].obs["type"].to_dict() == {"r1": "a", "r2": "b"}
