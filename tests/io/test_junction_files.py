import anndata as ad
import numpy as np
import pandas as pd
import pytest
from junction_files import counted, write_rows, write_sj
from scipy import sparse
from scipy.io import mmwrite

import scsplice as sp
from scsplice._events.contigs import id_contigs, standard_contigs

EXPECTED = {("a", "chr1", 101, 200): 3, ("b", "chr1", 101, 200): 1, ("b", "chr1", 301, 400): 2}
IDS = ["chr1:101-200:+", "chr1:301-400:-"]


def bed12(start, end, count, *more):
    return ("chr1", start - 11, end + 20, "J", count, "?", 0, 0, "255,0,0", 2, "10,20", f"0,{end - start + 11}", *more)


SITES = [f"Site{n}_{field}" for n in (1, 2) for field in ("chr", "location", "strand")]
SITES_2_1 = [f"{field}_SP{n}" for n in (1, 2) for field in ("Chr", "Location", "Strand")]
FORMATS = {
    "leafcutter": {
        "a.junc": [("chr1", 100, 200, ".", 3, "+")],
        "b.bam.junc": [("chr1", 100, 200, ".", 1, "+"), ("chr1", 300, 400, ".", 2, "-")],
        "empty.junc": [],
    },
    "edited": {
        "a.junc": [["# A note"], ("chr1", 100, 200, ".", 3, "+", "")],
        "b.junc": [
            ("chrom", "start", "end", "name", "score", "strand"),
            *(("chr1", 100, 200, ".", 1, "+"), ("chr1", 300, 400, ".", 2, "-")),
        ],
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
    "featurecounts 2.1": {
        "x.jcounts": [
            (
                "Gene_SP1",
                "Gene_SP2",
                "Transcript",
                "Status",
                "Donor",
                "Acceptor",
                *SITES_2_1,
                "NearestExonBoundary_SP1",
                "NearestExonBoundary_SP2",
                "a.bam",
                "b.bam",
            ),
            ("g", "g", "t", "KNOWN", "NA", "NA", "chr1", 100, "+", "chr1", 201, "+", 0, 0, 3, 1),
            ("g", "h", "NA", "NOVEL", "NA", "NA", "chr1", 100, "+", "chr2", 50, "+", 0, 9, 8, 8),
            ("g", "g", "NA", "NOVEL", "NA", "NA", "chr1", 300, "NA", "chr1", 401, "NA", 7, 2, 0, 2),
        ]
    },
    "perind_numers": {"x_perind_numers.counts": [["a b"], ["chr1:100:201:clu_1_+ 3 1"], ["chr1:300:401:clu_2_NA 0 2"]]},
    "features as ids": {
        "GSM1_matrix.mtx": [
            ["%%MatrixMarket matrix coordinate real general"],
            ["2 2 3"],
            ["1 1 3.0"],
            ["1 2 1e0"],
            ["2 2 2"],
        ],
        "GSM1_features.tsv": [(name, "gene", "Junction") for name in IDS],
        "GSM1_barcodes.tsv": [["a"], ["b"]],
    },
    "features of STAR": {
        "matrix.mtx": [
            ["%%MatrixMarket matrix coordinate integer general"],
            ["2 2 3"],
            ["1 1 3"],
            ["1 2 1"],
            ["2 2 2"],
        ],
        "features.tsv": [("chr1", 101, 200, 1, 1, 1, 4, 0, 9), ("chr1", 301, 400, 2, 2, 1, 2, 0, 9)],
        "barcodes.tsv": [["barcode"], ["a"], ["b"]],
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
        ([("junction", "a", "b"), (IDS[0], 3, 1), (IDS[1], "NA", 2)], None),
        ([("junction", "a", "b"), ("chr1_101_200_1", 3, 1), ("chr1_301_400_2", "", 2)], None),
        (
            [
                ("seqnames", "start", "end", "width", "strand", "motif", "annotated", "gene", "a", "b"),
                ("chr1", 101, 200, 100, "+", 1, 1, "Actb", 3, 1),
                ("chr1", 301, 400, 100, "-", 2, 0, "Pkm", 0, 2),
            ],
            None,
        ),
        ([("junction", "barcode", "count"), (IDS[0], "a", 3), (IDS[0], "b", 1), (IDS[1], "b", 2)], None),
        (
            [
                ("Cell", "Chr", "Start", "End", "Strand", "Reads"),
                *(("a", "chr1", 100, 200, "+", 3), ("b", "chr1", 100, 200, "+", 1), ("b", "chr1", 300, 400, "-", 2)),
            ],
            "bed",
        ),
        ([("cell", *IDS), ("a", 3, 0), ("b", 1, 2)], "intron"),
        ([("Var1", "Var2", "Freq"), (IDS[0], "a", 3), (IDS[0], "b", 1), (IDS[1], "b", 2)], None),
        ([("well", "junction", "n"), ("a", IDS[0], 3), ("b", IDS[0], 1), ("b", IDS[1], 2)], None),
        ([("", "a", "b"), ("chr1:+:101-200", 3, 1), ("chr1:-:301-400", 0, 2)], None),
        ([("", "a", "b"), ("chr1|101|200|+|Pkm", 3, 1), ("chr1|301|400|-|Actb", 0, 2)], None),
        ([("", "a", "b", "rowSums"), (f"Pkm:{IDS[0]}", 3, 1, 4), (f"Actb:{IDS[1]}", 0, 2, 2)], None),
        (
            [
                ("chr", "start", "end", "strand", "a", "b"),  # R leaves out the header of its row names.
                *(("j1", "chr1", 101, 200, "+", 3, 1), ("j2", "chr1", 301, 400, "-", 0, 2)),
            ],
            None,
        ),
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


def test_a_long_table_keeps_samples_apart_and_refuses_repeats(tmp_path):
    rows = [("sample", "cell", "junction", "count"), ("x", "a", IDS[0], 3), ("y", "a", IDS[0], 1)]
    adata = sp.io.read_junctions(write_rows(tmp_path / "x.tsv", rows))["junctions"]
    assert adata.to_df()[IDS[0]].to_dict() == {"a-x": 3, "a-y": 1}
    with pytest.raises(ValueError, match="several rows for the cell 'a'"):
        sp.io.read_junctions(write_rows(tmp_path / "x.tsv", [*rows, rows[1]]))


@pytest.mark.parametrize("form", ["frame", "turned", "names", "columns", "layer", "h5ad", "turned mtx"])
def test_objects_give_the_same_junctions(tmp_path, form):
    table = pd.DataFrame([[3, 0], [1, 2], [0, 0]], index=["a", "b", "P1_2_3"], columns=IDS)
    adata = ad.AnnData(sparse.csc_matrix(table.to_numpy(np.int32)), table[[]].assign(kind=list("xyx")), table.T[[]])
    if form == "columns":
        adata.var = pd.DataFrame(
            {"chr": "chr1", "start": [101, 301], "end": [200, 400], "strand": [1, 2], "gene_id": ["g", "h"]}, list("pq")
        )
    if form == "layer":
        adata.layers["counts"], adata.X = adata.X, adata.X.log1p()
    if form == "h5ad":
        adata.write(tmp_path / "x.h5ad")
    if form == "turned mtx":
        mmwrite(tmp_path / "matrix.mtx", adata.X)
        write_rows(tmp_path / "junctions.tsv", zip(IDS)), write_rows(tmp_path / "barcodes.tsv", zip(table.index))
    in_memory = {"frame": table, "turned": table.T}.get(form, adata)
    mdata = sp.io.read_junctions(tmp_path) if any(tmp_path.iterdir()) else sp.io.from_junctions(in_memory)
    pd.testing.assert_frame_equal(
        mdata["junctions"].to_df(), table, check_dtype=False, check_index_type=False, check_column_type=False
    )
    if form in ("columns", "h5ad"):
        assert list(mdata["junctions"].obs["kind"]) == list("xyx")
        assert list(mdata["junctions"].var["gene_id"].dropna()) == (["g", "h"] if form == "columns" else [])


def write_gene(path, chrom="1"):
    exons = [(1, 100), (201, 300), (401, 500)]
    return write_rows(
        path, [(chrom, "x", "exon", *exon, ".", "+", ".", 'gene_id "g"; transcript_id "t";') for exon in exons]
    )


@pytest.mark.parametrize(("left", "right"), [(0, 0), (-1, 0), (-1, 1), (-1, -1)])
def test_an_annotation_shows_how_positions_are_counted(tmp_path, left, right):
    rows = [
        ("junction", "a", "b"),
        (f"chr1:{101 + left}-{200 + right}", 3, 1),
        (f"chr1:{301 + left}-{400 + right}", 0, 2),
    ]
    path, gtf = write_rows(tmp_path / "x.tsv", rows), write_gene(tmp_path / "genes.gtf")
    assert counted(sp.io.read_junctions(path, annotation=gtf)) == EXPECTED
    if left:
        with pytest.raises(ValueError, match=rf"another convention.* \+1 on each start and [{-right:+}]+ on each end"):
            sp.pp.find_events(sp.io.read_junctions(path), gtf)
    with pytest.raises(ValueError, match="miss the introns"):
        sp.io.read_junctions(path, annotation=gtf, coordinates="intron" if left else "bed")


@pytest.mark.parametrize("store", [None, "store.zarr"])
def test_the_strands_of_reads_are_added_up(tmp_path, store):
    write_rows(tmp_path / "a.junc", [("chr1", 100, 200, ".", 1, "+"), ("chr1", 100, 200, ".", 2, "-")])
    write_rows(
        tmp_path / "b.junc",
        [("chr1", *span, ".", 1, side) for span, side in (((100, 200), "-"), ((300, 400), "-"), ((300, 400), "+"))],
    )
    adata = sp.io.read_junctions(tmp_path, store=store and tmp_path / store)["junctions"]
    assert list(adata.var_names) == ["chr1:101-200:.", "chr1:301-400:."]
    assert (adata.X.compute() if store else adata.X).toarray().tolist() == [[3, 0], [1, 2]]


def test_contigs_match_whatever_their_prefix_and_case():
    alike = [
        ["1", "chr1", "Chr1", "CHR1", "chrChr1", "chrchr1", "Chr01", "chromosome_1"],
        ["X", "chrx", "x"],
        ["2L", "chr2l"],
        ["MT", "chrM", "Mt", "chrMT", "ChrM", "Mito"],
        ["scaffold_7", "chrScaffold_7"],
        ["GL000008.2", "chrGL000008.2"],
        ["10"],
    ]
    spelled = [set(standard_contigs(names)) for names in alike]
    assert len(set().union(*spelled)) == sum(map(len, spelled)) == len(alike)
    assert list(id_contigs(["1", "MT", "scaffold_7", "chrChr2"])) == ["chr1", "chrM", "scaffold_7", "chr2"]


def test_the_lung_table_equals_pandas(shared):
    table = pd.read_csv(shared / "lung_10x/junctions.tsv.gz", sep="\t")
    mdata = sp.io.read_junctions(shared / "lung_10x")
    ends = np.sort(table[["juncPosR1A", "juncPosR1B"]], axis=1) + np.array([1, -1])
    places = zip(table["cell"], table["chrR1A"], *ends.T.tolist(), table["refName_newR1"].str[-5], strict=True)
    assert counted(mdata, strand=True) == dict(zip(places, table["numReads"], strict=True))
    assert mdata["junctions"].uns["umi"]
    assert mdata["junctions"].obs["free_annotation"][table["cell"]].tolist() == table["free_annotation"].tolist()


def test_both_leafcutters_land_on_introns(shared, tmp_path):
    first = sp.io.read_junctions(shared / "bulk/geuvadis")["junctions"]
    assert (first.n_obs, first.var_names[0], first.X[0, 0]) == (58, "chr1:14830-14969:-", 348)
    gtex = shared / "bulk/gtex"
    beds = counted(sp.io.read_junctions(sorted(gtex.glob("*.bed.gz"))[:1]))
    (tmp_path / "perind.counts.gz").symlink_to(gtex / "leafcutter2_perind.counts.gz")
    for path, gtf in ((gtex / "junction_counts.txt.gz", None), (tmp_path / "perind.counts.gz", gtex / "chr10.gtf.gz")):
        second = counted(sp.io.read_junctions(path, annotation=gtf, cells=[next(iter(beds))[0]]))
        assert len(second) > 1000
        assert second.items() <= beds.items()


def test_a_column_of_counts_is_no_cell(tmp_path):
    a = write_rows(tmp_path / "a.tsv", [("junction", "count"), (IDS[0], 3)])
    b = write_rows(tmp_path / "b.tsv", [("junction", "count"), (IDS[0], 1), (IDS[1], 2)])
    assert counted(sp.io.read_junctions([a, b])) == EXPECTED
    for header in ("library", "nucleus"):
        rows = [("junction", header, "count"), (IDS[0], "a", 3), (IDS[1], "b", 2)]
        with pytest.raises(ValueError, match="Name the column of cells 'cell'"):
            sp.io.read_junctions(write_rows(tmp_path / "x.tsv", rows))


def test_a_long_tables_labels_stay_labels(tmp_path):
    rows = [("a", IDS[0], 3, 1, "1.1", 0.5), ("b", IDS[0], 1, 2, "1.10", 2), ("b", IDS[1], 2, 2, "1.10", 2)]
    path = write_rows(tmp_path / "x.tsv", [("cell", "junction", "count", "cluster", "stage", "dose"), *rows])
    obs = sp.io.read_junctions(path)["junctions"].obs
    assert obs.to_dict("list") == {"cluster": ["1", "2"], "stage": ["1.1", "1.10"], "dose": [0.5, 2]}


@pytest.mark.parametrize("text", [",0\n0,b\n1,a\n", "Cells,Labels\ncell,cluster\nb,1\na,2\n"])
def test_a_list_of_cells_with_row_numbers_or_headings(tmp_path, text):
    path = write_rows(tmp_path / "x.tsv", [("junction", "a", "b"), (IDS[0], 3, 1)])
    (tmp_path / "cells.csv").write_text(text)
    counts = sp.io.read_junctions(path, cells=tmp_path / "cells.csv")["junctions"].to_df()[IDS[0]]
    assert list(counts.items()) == [("b", 1), ("a", 3)]


def test_a_lone_junction_is_not_moved_onto_an_intron(tmp_path):
    exons = [
        ("chr1", "x", "exon", *span, ".", "+", ".", 'gene_id "g"; transcript_id "t";')
        for span in [(1, 100), (201, 300)]
    ]
    path = write_rows(tmp_path / "a.junc", [("chr1", 102, 202, ".", 3, "+")])
    mdata = sp.io.read_junctions(path, annotation=write_rows(tmp_path / "genes.gtf", exons))
    assert counted(mdata) == {("a", "chr1", 103, 202): 3}
