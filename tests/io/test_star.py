import gzip
from collections import Counter

import mudata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from junction_files import counted, write_sj

import scsplice as sp
from scsplice._core.numbering import Numbering

ROW = ("1", 100, 200, 1, 5)
rows = st.tuples(
    st.sampled_from(["1", "10", "2", "NA", "GL000008.2"]),
    st.integers(1, 4),
    st.sampled_from([5, 2**31 - 1]),
    st.integers(0, 2),
    st.integers(0, 3),
)


@given(st.lists(st.lists(rows, max_size=20), min_size=1, max_size=4), st.booleans())
def test_counts_equal_a_plain_tally(tmp_path_factory, cells, multimapped):
    folder, expected = tmp_path_factory.mktemp("star"), Counter()
    for number, own in enumerate(cells):
        write_sj(folder / f"00{number}SJ.out.tab", own)
        for *place, strand, unique in own:
            expected[f"00{number}", *place, ".+-"[strand]] += unique + multimapped
    mdata = sp.io.read_star(folder, multimapped=multimapped)
    adata = mdata["junctions"]
    assert counted(mdata, strand=True) == dict(+expected)
    assert (adata.n_obs, adata.X.format, adata.X.dtype, adata.X.has_canonical_format) == (len(cells), "csc", "i4", True)
    places = list(zip(adata.var["chrom"].cat.codes, adata.var["start"], adata.var["end"], strict=True))
    assert places == sorted(places)


def test_numbers_survive_the_growth_of_the_table():
    pairs, numbering = np.random.default_rng(0).integers(-60, 60, (20_000, 2)) << 32, Numbering()
    numbers = np.concatenate([numbering.number(part) for part in np.split(pairs, 40)])
    np.testing.assert_array_equal(numbers, pd.MultiIndex.from_arrays(pairs.T).factorize()[0])


def test_silent_failures_of_other_tools(tmp_path, caplog):
    write_sj(tmp_path / "a.SJ.out.tab", [ROW, ("1", 100, 200, 2, 5), ("MT", 1, 9, 0, 5), ("scaffold_7", 1, 9, 1, 5)])
    write_sj(tmp_path / "b.SJ.out.tab", [("chr1", 100, 200, 1, 2), ("chrM", 1, 9, 0, 2)])
    write_sj(tmp_path / "c.SJ.out.tab", [])
    sp.io.read_star(tmp_path).write(tmp_path / "saved.h5mu")
    assert "c.SJ.out.tab' for cells without reads" in caplog.text
    table = mudata.read(tmp_path / "saved.h5mu")["junctions"].to_df()
    assert table.to_dict("list") == {
        "1:100-200:+": [5, 2, 0],
        "1:100-200:-": [5, 0, 0],
        "MT:1-9:.": [5, 2, 0],
        "scaffold_7:1-9:+": [5, 0, 0],
    }


@pytest.mark.parametrize(
    "layout",
    [
        ["a_SJ.out.tab", "b-SJ.out.tab", "._a_SJ.out.tab"],
        ["a/SJ.out.tab", "b/SJ.out.tab", "a/_STARpass1/SJ.out.tab"],
        ["a/star/out.SJ.out.tab", "b/star/out.SJ.out.tab"],
        ["plate/a.SJ.out.tab", "plate/x/bSJ.out.tab"],
    ],
)
def test_cells_are_named_by_prefix_or_folder(tmp_path, layout):
    for name in layout:
        write_sj(tmp_path / name, [ROW])
    assert list(sp.io.read_star(tmp_path).obs_names) == ["a", "b"]


def test_duplicate_names_are_refused_and_a_dict_mends_them(tmp_path):
    files = [write_sj(tmp_path / plate / f"{well}.SJ.out.tab", [ROW]) for plate in "pq" for well in "AB"]
    with pytest.raises(ValueError, match="duplicate name 'A'"):
        sp.io.read_star(tmp_path)
    assert list(sp.io.read_star(dict(zip("wxyz", files, strict=True))).obs_names) == list("wxyz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\t100\t200\t1\t1\t1\t5\t0\t30\n1\t300\t4", "Expected 9 columns"),
        ("1\t100\t200\t1\t1\t1\t-5\t0\t30\n", "negative"),
        ("1\t100\t200\t1\t1\t1\t0.5\t0\t30\n", "0.5"),
        ("1\t100\t200\t1\t1\t1\t\t0\t30\n", "invalid value"),
        ("1\t100\t200\t1\t1\t1\t3000000000\t0\t30\n", "above"),
        ("1\t300\t200\t1\t1\t1\t5\t0\t30\n", "from 300 to 200"),
        ("1\t100\t3000000000\t1\t1\t1\t5\t0\t30\n", "limit"),
        ("1\t100\t200\t7\t1\t1\t5\t0\t30\n", "strand 7"),
        ("<html>Not found</html>\n", "Expected 9 columns"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, text, cause):
    write_sj(tmp_path / "good.SJ.out.tab", [ROW])
    (tmp_path / "bad.SJ.out.tab").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.SJ\.out\.tab.*{cause}"):
        sp.io.read_star(tmp_path)


def test_a_truncated_archive_and_an_empty_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"holds no SJ\.out\.tab"):
        sp.io.read_star(tmp_path)
    (tmp_path / "a.SJ.out.tab.gz").write_bytes(gzip.compress(b"1\t100\t200\t1\t1\t1\t5\t0\t30\n" * 500)[:-15])
    with pytest.raises(ValueError, match=r"a\.SJ\.out\.tab\.gz is truncated"):
        sp.io.read_star(tmp_path)


def test_whole_genome_files_equal_pandas(shared):
    files, expected = sorted((shared / "star_sj").glob("*.tab.gz"))[:3], {}
    for file in files:
        table = pd.read_csv(file, sep="\t", header=None, dtype={0: str})
        for chrom, start, end, strand, unique in table.loc[table[6] > 0, [0, 1, 2, 3, 6]].to_numpy():
            expected[file.name[:10], chrom, start, end, ".+-"[strand]] = unique
    assert counted(sp.io.read_star(files), strand=True) == expected


def test_a_byte_order_mark_is_no_part_of_a_contig(tmp_path):
    for cell in "ab":
        (tmp_path / f"{cell}SJ.out.tab").write_text("1\t100\t200\t1\t1\t1\t5\t0\t9\n", encoding="utf-8-sig")
    assert sp.io.read_star(tmp_path)["junctions"].to_df().to_dict() == {"1:100-200:+": {"a": 5, "b": 5}}
