"""Small input files for the readers' tests, and a plain view of what was read."""

from collections import Counter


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
