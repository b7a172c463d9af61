import gzip
import shutil

import numpy as np
import pytest
from junction_files import A, C, G, counted, write_matrix, write_rows, write_run, write_sj
from scipy.io import mmread

import scsplice as sp

EXPECTED = {(A, "1", 100, 200): 2, (G, "1", 100, 200): 4, (G, "1", 300, 400): 1}


@pytest.mark.parametrize("link", [None, "/gone/SJ.out.tab", "../../../SJ.out.tab"])
def test_filtered_cells_with_an_absent_dangling_or_misleading_link(tmp_path, link):
    solo = write_run(tmp_path, "day0_")
    write_sj(tmp_path / "SJ.out.tab", [("9", 1, 2, 1, 1)] * 3)
    if link:
        (solo / "SJ/raw/features.tsv").symlink_to(link)
    for path in (tmp_path, solo, solo / "SJ", solo / "SJ/raw"):
        mdata = sp.io.read_starsolo(path)
        assert counted(mdata) == EXPECTED
    assert mdata["junctions"].n_vars == 2
    assert mdata["rna"].X.toarray().tolist() == [[7, 0], [0, 3]]
    assert list(mdata["rna"].var["gene_name"]) == ["NA", "B"]
    assert mdata["junctions"].uns["umi"]
    assert "tpm" not in mdata["rna"].layers
    with pytest.raises(ValueError, match="UMI"):
        sp.pp.census(mdata)


def test_runs_with_shared_barcodes_and_other_junctions(tmp_path):
    write_run(tmp_path / "x"), write_run(tmp_path / "y")
    write_sj(tmp_path / "y/SJ.out.tab", [("chr1", 300, 400, 1, 1), ("chr2", 5, 9, 1, 1), ("chr2", 7, 9, 1, 1)])
    mdata = sp.io.read_starsolo(tmp_path, cells=[f"{G}"])
    assert mdata["junctions"].to_df().to_dict("index") == {
        f"{G}-x": {"1:100-200:+": 4, "1:300-400:+": 1, "chr2:5-9:+": 0},
        f"{G}-y": {"1:100-200:+": 0, "1:300-400:+": 4, "chr2:5-9:+": 1},
    }
    assert list(mdata["rna"].obs["run"]) == ["x", "y"]


def test_raw_barcodes_are_not_read_unasked(tmp_path):
    shutil.rmtree(write_run(tmp_path) / "Gene")
    with pytest.raises(FileNotFoundError, match="cells="):
        sp.io.read_starsolo(tmp_path)
    assert counted(sp.io.read_starsolo(tmp_path, cells=[f"{C}-1"])) == {(f"{C}-1", "1", 500, 600): 9}
    with pytest.raises(ValueError, match="lacks the cells 'TTTT'"):
        sp.io.read_starsolo(tmp_path, cells=["TTTT"])
    with pytest.raises(ValueError, match="read_starsolo"):
        sp.io.read_star(tmp_path)


@pytest.mark.parametrize(
    ("shape", "entries", "size", "cause"),
    [
        ((3, 3), [(1, 1, 2)], 5, "declares 5 entries, but holds 1"),
        ((4, 3), [(1, 1, 2)], 1, "has 3 rows"),
        ((3, 3), [(1, 1, 2)], 10**12, "limit"),
        ((3, 3), [(1, 4, 2)], 1, "outside"),
        ((3, 3), [(1, 1, -2)], 1, "negative"),
    ],
)
def test_a_wrong_matrix_is_named(tmp_path, shape, entries, size, cause):
    write_matrix(write_run(tmp_path) / "SJ/raw/matrix.mtx", shape, entries, size)
    with pytest.raises(ValueError, match=rf"matrix\.mtx.*{cause}"):
        sp.io.read_starsolo(tmp_path)


@pytest.mark.parametrize(
    ("run", "dedup", "matrix"),
    [
        ("solo_droplet", None, "matrix.mtx"),
        ("solo_smartseq", None, "matrix.mtx"),
        ("solo_smartseq_2dedup", "NoDedup", "umiDedup-NoDedup.mtx"),
        ("solo_smartseq_2dedup", None, "umiDedup-Exact.mtx"),
    ],
)
def test_real_runs_equal_mmread(shared, run, dedup, matrix):
    raw = shared / "formats/ggal" / run / "Solo.out/SJ/raw"
    adata = sp.io.read_starsolo(raw, dedup=dedup)["junctions"]
    barcodes = (raw / "barcodes.tsv").read_text().split()
    expected = mmread(raw / matrix, spmatrix=False).toarray().T[[barcodes.index(cell) for cell in adata.obs_names]]
    np.testing.assert_array_equal(adata.X.toarray(), expected[:, expected.any(axis=0)])
    assert (adata.uns["umi"], adata.n_obs) == ((True, 20) if run == "solo_droplet" else (False, 4))


@pytest.mark.parametrize("stub", ["", "../../../day0_SJ.out.tab", "XSym\n0022\n", "IntxLNK\x01/\0a\0"])
@pytest.mark.parametrize("folder", ["day0_Solo.out", "day0_counts", "moved"])
def test_link_stubs_and_renamed_outputs(tmp_path, stub, folder):
    solo = write_run(tmp_path, "day0_").rename(tmp_path / folder)
    (solo / "SJ/raw/features.tsv").write_text(stub)
    assert counted(sp.io.read_starsolo(tmp_path)) == EXPECTED
    names = {"features.tsv": "a.tsv", "barcodes.tsv": "b.txt", "matrix.mtx": "counts.mtx"}
    for file in [file for file in solo.rglob("*") if file.name in names]:
        file.rename(file.with_name(names[file.name]))
    mdata = sp.io.read_starsolo(tmp_path)
    assert counted(mdata) == EXPECTED
    assert mdata["rna"].X.toarray().tolist() == [[7, 0], [0, 3]]
    (tmp_path / "day0_SJ.out.tab").unlink()
    with pytest.raises(FileNotFoundError, match=r"Copy the run's SJ\.out\.tab"):
        sp.io.read_starsolo(tmp_path)


def test_the_junctions_of_another_run_are_not_borrowed(tmp_path):
    write_run(tmp_path), (write_run(tmp_path, "b_") / "SJ/raw/features.tsv").symlink_to("../../../SJ.out.tab")
    (tmp_path / "b_SJ.out.tab").unlink()
    with pytest.raises(FileNotFoundError, match="dangling"):
        sp.io.read_starsolo(tmp_path / "b_Solo.out")


@pytest.mark.parametrize(
    ("log", "n_reads", "saturation", "umi"),
    [
        ("STAR --soloType CB_UMI_Simple --soloUMIdedup NoDedup", 20, 0, False),
        ("STAR --soloType CB_UMI_Simple", 10**6, 0, True),
        (None, 10**6, 0, False),
        (None, 10**6, 0.04, True),
    ],
)
def test_a_run_without_collapsing_holds_reads(tmp_path, log, n_reads, saturation, umi):
    summary = [("Number of Reads", n_reads), ("Sequencing Saturation", saturation), ("Q30 Bases in CB+UMI", 1)]
    write_rows(write_run(tmp_path, "x.") / "SJ/Summary.csv", summary, ",")
    if log:
        (tmp_path / "x.Log.out").write_text(log)
    assert sp.io.read_starsolo(tmp_path)["junctions"].uns["umi"] == umi


def test_a_pair_counts_once_or_the_user_is_told(shared, caplog):
    ggal = shared / "formats/ggal"
    adata = sp.io.read_starsolo(ggal / "solo_smartseq_2dedup")["junctions"]
    unique = np.loadtxt(ggal / "solo_smartseq_2dedup/SJ.out.tab", usecols=6)
    np.testing.assert_array_equal(np.ravel(adata.X.sum(axis=0)), unique[unique > 0])
    rna = sp.io.read_starsolo(ggal / "solo_smartseq", annotation=ggal / "genes.gtf")["rna"]
    assert "at least 323 of its 1,103 reads are counted twice" in caplog.text
    np.testing.assert_allclose(np.ravel(rna.layers["tpm"].sum(axis=1)), 1e6, rtol=1e-5)


def test_a_file_stands_for_its_run_or_is_refused(tmp_path):
    solo = write_run(tmp_path)
    assert counted(sp.io.read_starsolo(solo / "SJ/raw/matrix.mtx")) == EXPECTED
    with pytest.raises(ValueError, match="is a file"):
        sp.io.read_starsolo(tmp_path / "SJ.out.tab")


def test_a_gzipped_summary_still_shows_reads(tmp_path):
    summary = b"Number of Reads,1000000\nSequencing Saturation,0\nQ30 Bases in CB+UMI,1\n"
    (write_run(tmp_path) / "SJ/Summary.csv.gz").write_bytes(gzip.compress(summary))
    assert not sp.io.read_starsolo(tmp_path)["junctions"].uns["umi"]
