"""The columns and attributes that GTF and GFF3 have in common."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

FIELDS = ["chrom", "source", "feature", "start", "end", "score", "strand", "frame", "attributes"]
PLACE = ["feature", "chrom", "start", "end", "strand", "frame"]
# Each column, and the attributes that GENCODE, Ensembl, RefSeq, FlyBase, StringTie and gffread keep it in, best first.
ATTRIBUTES = {
    "gene_id": ("gene_id|geneID",),
    "transcript_id": ("transcript_id",),
    "gene_name": ("gene_name", "gene_symbol", "gene|ref_gene_name|gene_short_name|(?i:gene_?name|(?:gene_?)?symbol)"),
    "gene_biotype": ("gene_(?:bio)?type",),
    "transcript_biotype": ("transcript_(?:bio)?type",),
}


def place_of(rows: pa.Table) -> dict[str, pa.Array]:
    """Return the columns that say what and where the rows are."""
    place = {name: pc.utf8_trim_whitespace(rows[name]) for name in PLACE}
    frame = pc.fill_null(pc.index_in(place["frame"], pa.array(["0", "1", "2"])), -1)
    return place | {"start": place["start"].cast(pa.int64()), "end": place["end"].cast(pa.int64()), "frame": frame}


def extract(texts: pa.Array, pattern: str) -> pa.Array:
    """Return a pattern's group `value`, or null."""
    return pc.struct_field(pc.extract_regex(texts, pattern), "value")


def filled(values: pa.Array, texts: pa.Array, pattern: str, find: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Fill missing values from their texts. Matching `pattern` first is much faster than to `find` nothing."""
    if not values.null_count:
        return values
    is_missing = pc.is_null(values)
    lacking = texts.filter(is_missing) if values.null_count < len(values) else texts
    worthwhile = pc.match_substring_regex(lacking, pattern)
    if not worthwhile.true_count:
        return values
    found = find(lacking if worthwhile.true_count == len(lacking) else lacking.filter(worthwhile))
    return pc.replace_with_mask(values, pc.replace_with_mask(is_missing, is_missing, worthwhile), found)
