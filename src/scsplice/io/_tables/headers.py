"""What the headers and names in people's tables look like."""

import re
from collections.abc import Iterable

from scsplice._core import keys
from scsplice.io._cell_names.spellings import BARCODE

CELL_HEADER = r"(?i)(cell|barcode|sample|run)s?[ _.]?(id|name|barcode)?"
FEATURE_HEADER = (
    r"(?i)(gene|event|exon|junction|intron|feature|transcript|isoform|tx|target|symbol|tracking)s?"
    r"[ _.]?(id|name|symbol)?"
)
TRANSCRIPT_HEADER = r"(?i)(ensembl[ _.])?(transcript|isoform|tx|target)s?[ _.]?(stable )?(id|name)?([ _]version)?"
GENE_HEADERS = {
    keys.GENE_ID: r"(?i)gene[ _.]?(stable )?ids?|ensembl(?!.transcript)\w*",
    keys.GENE_NAME: r"(?i)(external_)?gene([ _.]?(short_)?name)?|\w*[ .]?symbols?|name",
}
# Columns that describe the features in a matrix's rows.
DESCRIPTION = (
    rf"{FEATURE_HEADER}|id|name|description|#?(chr|chrom|chromosome|contig|seqnames?)|start|end|stop|strand"
    r"|((eff|effective|gene|exon|intron|transcript|tx)[ _.]?)?length|transcript_id\(s\)|(gene_)?(bio)?type"
    r"|gene_short_name|(ensembl|entrez|hgnc|mgi|external)\w*"
)
# Columns of numbers that are no data, by what the rows are. Some are genes too, as GC and MAX are.
MEASURES = {
    "features": (
        r"(?i)width|size|len|span|rank|index|pos(ition)?|phase|frame|novel|known|canonical|coverage|locus|cluster"
        r"|(\w+[ _.])?(motif|overhang|annotated|annotation|start|end|length|width|strand|id|score|skipped)"
        r"|donor|acceptor|known[ _.]\w+|.*\((bp|nt|kb)\)|.* gc content|copies|(row|col)[ _.]?(sums?|totals?)"
        r"|(n[ _.]?)?(uniq(ue)?|multi)(ly)?([ _.]?map(ped|ping)?)?([ _.]?(reads|counts?))?"
        r"|(percent(age)?[ _.])?(gene_)?gc([ _.]?(content|percent))?"
        r"|(row|base)?[ _.]?(means?|average|avg|median|min|max|sd|std|var|variance)([ _.](psi|tpm|counts?|expr\w*))?"
        r"|(n|num)[ _.]?(cells|samples|reads|exons|counts)|(total|sum)[ _.]?(reads?|counts?|umis?)"
        r"|log2?[ _.]?(fc|foldchange)|[pq][ _.-]?val(ue)?([ _.]adj)?|p[ _.]?adj|fdr|d(elta)?[ _.]?psi"
    ),
    "cells": (
        r"(?i)(n|num|total)[ _.](genes|counts|reads|umis?)\w*|n(count|feature)_\w+|(percent|pct)[ _.]\w+"
        r"|(seurat_)?clusters?|leiden|louvain|group|batch|donor|plate|replicate|pseudotime|day|time(point)?|age"
    ),
}
CELL_NAME = rf"{BARCODE}|[SED]RR\d|GSM\d|(?i:cell|sample)[ _.-]?\d|.*\.bam$|.*\.results$"
FEATURE_NAME = r"ENS[A-Z]*\d{6}|(?i:gene|event|exon)[ _.-]?\d|.+:\d+[-:]\d+|.+_\d{3,}_\d{3,}"
COMMON_GENES = r"(?i)(ACTB|GAPDH|MALAT1|EEF1A1|RPLP0|B2M)$"


def plain_header(text: str) -> str:
    """Spell `gene_id`, `GeneID` and `Gene Id` alike."""
    return re.sub(r"[ _.]", "", text.lower())


def is_name_header(text: str) -> bool:
    """Tell whether a header stands for the names of cells or features."""
    return bool(re.fullmatch(CELL_HEADER, text) or re.fullmatch(FEATURE_HEADER, text))


def can_head_names(text: str) -> bool:
    """Tell whether a table may well begin with this header, which is then the name of no cell or feature."""
    return is_name_header(text) or bool(re.fullmatch(rf"{DESCRIPTION}||x|index|well|\D+[ _.](id|name)s?", text))


def is_one_of(name: str, others: Iterable[str]) -> bool:
    """Tell whether a name is built like most of the others, as ``s3.bam`` is like ``s10.bam``."""

    def shape(text: str) -> str:
        return re.sub(rf"{BARCODE}|(?<![A-Za-z])[A-P]\d+|\d+", "0", text)  # A letter and a number are a well.

    alike = [shape(other) == shape(name) for other in others]
    return "0" in shape(name) and 2 * sum(alike) > len(alike)
