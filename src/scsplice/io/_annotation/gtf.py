"""The attributes of a GTF's rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scsplice.io._annotation.fields import ATTRIBUTES, extract, filled, place_of

_PARENTS = ("gene", "transcript", "mRNA")  # Rows that may hold what their exons lack
_IDS = ("gene_id", "transcript_id")
_N_LEADING = 3  # Ensembl has both ids among this many attributes, and most files have them first.


def gtf_rows(rows: pa.Table, features: Sequence[str]) -> pa.Table:
    """Parse the rows of the given features, and those of genes and transcripts."""
    rows = rows.filter(pc.is_in(rows["feature"], pa.array([*features, *_PARENTS])))
    texts = rows["attributes"].combine_chunks()
    if pc.starts_with(texts, '"').true_count:  # A spreadsheet quotes the field, and doubles the quotes in it.
        texts = pc.replace_substring_regex(texts, r'^"|"$|(")"', r"\1")
    ids = {name: _completed(found, texts, name) for name, found in _attributes(texts, _IDS, _N_LEADING).items()}
    # Searching is the slow part, so the other attributes are read once for each run of a transcript's rows.
    starts_run = np.arange(len(texts)) == 0
    for found in ids.values():
        starts_run[1:] |= pc.fill_null(pc.not_equal(found[1:], found[:-1]), True).to_numpy(zero_copy_only=False)
    # The first row may be the transcript's own, and the last is then an exon's.
    firsts, lasts, run = texts.filter(starts_run), texts.filter(np.roll(starts_run, -1)), np.cumsum(starts_run) - 1
    others = _attributes(firsts, [name for name in ATTRIBUTES if name not in ids])
    others = {name: _completed(found, lasts, name).take(run) for name, found in others.items()}
    others["gene_name"] = _completed(others["gene_name"], texts, "gene_name")
    return pa.table(place_of(rows) | ids | others)


def _completed(values: pa.Array, texts: pa.Array, column: str) -> pa.Array:
    keys = f"(?:{'|'.join(ATTRIBUTES[column])}) "
    return filled(values, texts, keys, lambda some: _attributes(some, [column])[column])


def _attributes(texts: pa.Array, columns: Sequence[str], most: int | None = None) -> dict[str, pa.Array]:
    """Return some attributes, looking no further than the first `most` values in quotes.

    Split at its quotes, a text alternates between keys and values, so a semicolon in a value ends nothing.
    """
    split = pc.split_pattern(texts, '"', max_splits=most and 2 * most)
    pieces, offsets, rows = split.values, split.offsets.to_numpy(), pc.list_parent_indices(split).to_numpy()
    places = np.arange(len(pieces)) - offsets[rows]
    outside = np.flatnonzero((places % 2 == 0) & (places < 2 * (most or len(pieces))))
    between = pieces.take(outside).dictionary_encode()  # Few of them differ.
    codes, sizes = between.indices.to_numpy(), np.append(pc.binary_length(pieces), 0)
    has_value = (outside + 1 < offsets[rows[outside] + 1]) & (sizes[outside + 1] > 0)

    def take(values: pa.Array, where: np.ndarray, is_hit: np.ndarray) -> pa.Array:
        hits, chosen = np.flatnonzero(is_hit), np.full(len(texts), -1)
        hits = hits[np.diff(rows[outside[hits]], prepend=-1) > 0]  # The first of each text
        chosen[rows[outside[hits]]] = where[hits]
        return values.take(pa.array(chosen, mask=chosen < 0))

    found = {}
    for column in columns:
        choices = []
        for key in ATTRIBUTES[column]:
            is_key = np.asarray(pc.match_substring_regex(between.dictionary, rf"(?:^|;) *(?:{key}) +$"))
            bare = extract(between.dictionary, rf"(?:^|;) *(?:{key}) +(?P<value>[^; ][^;]*)")
            if is_key.any():
                choices.append(take(pieces, outside + 1, is_key[codes] & has_value))
            if bare.null_count < len(bare):
                choices.append(take(bare, codes, np.asarray(bare.is_valid())[codes]))
        found[column] = pc.coalesce(*choices) if choices else pa.nulls(len(texts), pa.string())
    return found
