import pytest
from junction_files import counted, write_rows, write_sj

import scsplice as sp

EXPECTED = {("a", "chr1", 101, 200): 3, ("b", "chr1", 101, 200): 1, ("b", "chr1", 301, 400): 2}
IDS = ["chr1:101-200:+", "chr1:301-400:-"]


def bed12(start, end, count, *more):
    return ("chr1", start - 11, end + 20, "J", count, "?", 0, 0, "255,0,0", 2, "10,20", f"0,{end - start + 11}", *more)


SITES = [f"Site{n}_{field}" for n in (1, 2) for field in ("chr", "location", "strand")]
FORMATS = {
    "leafcutter": {
        "a.junc": [("chr1", 100, 200, ".", 3, "+")],
        "b.bam.junc": [("chr1", 100, 200, ".", 1, "+"), ("chr1", 300, 400, ".", 2, "-")],
        "empty.junc": [],
    },
    "regtools": {"a.bed": [["track name=j"], bed12(101, 200, 3)], "b.bed": [bed12(101, 200, 1), bed12(301, 400, 2)]},
    "pasted barcodes": {"x.juncswbarcodes": [bed12(101, 200, 9, 3, "a:3,b:1,?:5"), bed12(301, 400, 2, 1, "b:2")]},
    "barcode file": {
        "x.junc": [bed12(101, 200, 4), bed12(301, 400, 2)],
        "x.barcodes": [(2, "a:3,b:1"), (1, "b:2")],
    },
    "featurecounts": {
        "x.jcounts": [
            ("PrimaryGene", "SecondaryGenes", *SITES, "out/a.bam", "out/b.bam"),
            ("g", "NA", "chr1", 100, "NA", "chr1", 201, "NA", 3, 1),
            ("NA", "NA", "chr1", 300, "-", "chr1", 401, "-", 0, 2),
        ]
    },
    "gct": {
        "x.gct": [
            ["#1.2"],
            (2, 2),
            ("Name", "Description", "a", "b"),
            ("chr1_101_200", "g", 3, 1),
            ("chr1_101_200", "overlapping", 3, 1),
            ("chr1_301_400", "g", 0, 2),
        ]
    },
}


@pytest.mark.parametrize("files", FORMATS.values(), ids=list(FORMATS))
def test_each_format_gives_the_same_junctions(tmp_path, files):
    for name, rows in files.items():
        write_rows(tmp_path / name, rows)
    mdata = sp.io.read_junctions(tmp_path)
    assert counted(mdata) == EXPECTED
    assert not mdata["junctions"].uns["umi"]


@pytest.mark.parametrize(
    ("rows", "coordinates"),
    [
        ([("a", "b"), (IDS[0], 3, 1), (IDS[1], 0, 2)], "intron"),
        ([("cell", *IDS), ("a", 3, 0), ("b", 1, 2)], "intron"),
        ([("", "a", "b"), ("chr1:100:201:1", 3, 1), ("chr1:300:401:2", 0, 2)], "exon"),
        (
            [("chr", "start", "end", "strand", "a", "b"), ("chr1", 100, 200, "+", 3, 1), ("chr1", 300, 400, "-", 0, 2)],
            "bed",
        ),
    ],
)
def test_plain_tables(tmp_path, rows, coordinates):
    mdata = sp.io.read_junctions(write_rows(tmp_path / "x.csv", rows, ";"), coordinates=coordinates)
    assert counted(mdata) == EXPECTED
    assert list(mdata["junctions"].var_names) == IDS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ((IDS[1], -1), "negative"),
        ((IDS[1], 0.5), "fractional"),
        ((IDS[1], "NA"), "missing"),
        ((IDS[0], 4), "different counts"),
        (("Actb", 4), "'Actb' do not read like"),
    ],
)
def test_wrong_tables_are_named(tmp_path, row, cause):
    with pytest.raises(ValueError, match=rf"x\.tsv.*{cause}"):
        sp.io.read_junctions(write_rows(tmp_path / "x.tsv", [("junction", "a"), (IDS[0], 3), row]))


def test_star_files_are_sent_to_their_reader(tmp_path):
    with pytest.raises(ValueError, match="read_star"):
        sp.io.read_junctions(write_sj(tmp_path / "a.tab", [("1", 1, 9, 1, 1)]))


def test_leafcutter_lands_on_stars_coordinates(shared):
    ours = sp.io.read_junctions(shared / "formats/junc/leafcutter/SRR7666346.junc.gz")["junctions"].var
    star = sp.io.read_star(shared / "star_sj/SRR7667419SJ.out.tab.gz")["junctions"].var
    assert ours.index.str[:-2].isin(star.index.str[:-2]).mean() > 0.2


def test_a_droplet_matrix_holds_umis_and_each_junction_once(shared):
    adata = sp.io.read_junctions(shared / "sj_10x")["junctions"]
    assert adata.uns["umi"]
    assert adata.n_obs == 4120
    assert adata.n_vars < 1199
