"""Small input files for the readers' tests, and a plain view of what was read."""

from collections import Counter

import pysam

A, C, G = "A" * 16, "C" * 16, "G" * 16
SPLICED = "10M100N10M"


def counted(mdata, strand=False):
    """Return {(cell, chrom, start, end[, strand]): count}."""
    adata, found = mdata["junctions"], Counter()
    places = list(adata.var[["chrom", "start", "end", "strand"][: 3 + strand]].itertuples(index=False, name=None))
    entries, cells = adata.X.tocoo(), list(adata.obs_names)
    for row, column, count in zip(entries.row, entries.col, entries.data.tolist(), strict=True):
        found[cells[row], *places[column]] += count
    return dict(found)


def write_rows(path, rows, separator="\t"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    return path


def write_sj(path, rows):
    """Write rows of (chrom, start, end, strand code, unique reads), each with one multi-mapped read."""
    return write_rows(path, [(*row[:4], 1, 1, row[4], 1, 30) for row in rows])


def write_matrix(path, shape, entries, size=None):
    header = [["%%MatrixMarket matrix coordinate integer general"], ["%"], [*shape, size or len(entries)]]
    write_rows(path, [*header, *entries], " ")


def write_bam(path, reads, mode="wb", **header):
    """Write reads of (name, flag, cigar, tags), which all start at base 101."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(path, mode, header={"SQ": [{"SN": "1", "LN": 10_000}]} | header) as file:
        for name, flag, cigar, tags in reads:
            fields = [name, flag, 1, 101, 60, cigar, "*", 0, 0, "*", "*", *tags.split()]
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), file.header))
    return path


def write_run(folder, prefix=""):
    solo = folder / f"{prefix}Solo.out"
    write_sj(folder / f"{prefix}SJ.out.tab", [("1", 100, 200, 1, 50), ("1", 300, 400, 1, 50), ("1", 500, 600, 1, 9)])
    write_rows(solo / "SJ/raw/barcodes.tsv", [[A], [C], [G]])
    write_matrix(solo / "SJ/raw/matrix.mtx", (3, 3), [(1, 3, 4), (1, 1, 2), (3, 2, 9), (2, 3, 1)])
    write_rows(solo / "Gene/filtered/barcodes.tsv", [[A], [G]])
    write_rows(solo / "Gene/filtered/features.tsv", [("g1", "NA", "Gene Expression"), ("g2", "B", "Gene Expression")])
    write_matrix(solo / "Gene/filtered/matrix.mtx", (2, 2), [(1, 1, 7), (2, 2, 3)])
    return solo
