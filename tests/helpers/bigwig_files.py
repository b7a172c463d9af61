"""Write bigWig files."""

from itertools import groupby
from operator import itemgetter

import pyBigWig


def write_bigwig(path, sizes, entries):
    """Write (contig, start, end, score) rows, which come contig by contig in the order of their bases."""
    by_contig = {contig: list(rows) for contig, rows in groupby(entries, itemgetter(0))}
    with pyBigWig.open(str(path), "w") as track:
        track.addHeader([(contig, int(size)) for contig, size in sizes.items()])
        for contig in filter(by_contig.__contains__, sizes):
            contigs, starts, ends, scores = map(list, zip(*by_contig[contig], strict=True))
            track.addEntries(contigs, starts, ends=ends, values=list(map(float, scores)))
