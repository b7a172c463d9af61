"""Ids of junctions and events, which come from coordinates alone."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from scsplice._core import keys

_INTRONS = pa.schema({"event": "int64", "chrom": "string", "start": "int64", "end": "int64", "strand": "string"})


def standard_contigs(contigs: ArrayLike) -> np.ndarray:
    """Spell contigs one way, so that ``1`` equals ``chr1`` and ``MT`` equals ``chrM``."""
    codes, names = pd.factorize(pd.Series(contigs))
    bare = pd.Series(np.asarray(names), dtype=str).str.replace(r"(?i)^chr", "", regex=True).replace("MT", "M")
    is_chromosome = bare.str.fullmatch(r"\d+[A-Za-z]?|[IVX]+|[MYZW]")
    return bare.mask(is_chromosome, "chr" + bare).to_numpy(dtype=object)[codes]


def junction_ids(chrom: ArrayLike, start: ArrayLike, end: ArrayLike, strand: ArrayLike) -> list[str]:
    """Name junctions ``chrom:start-end:strand``, by their first and last intron base, 1-based."""
    columns = (np.asarray(column).tolist() for column in (chrom, start, end, strand))
    return [f"{c}:{s}-{e}:{d}" for c, s, e, d in zip(*columns, strict=True)]


def parse_junctions(joined: pd.Series) -> pd.DataFrame:
    """Split comma-joined junction ids into rows of `event` (a position), `chrom`, `start`, `end`, `strand`."""
    lists = pc.split_pattern(pa.array(joined.astype("string").to_numpy(object, na_value=None), pa.string()), ",")
    parts = pc.extract_regex(lists.flatten(), r"^(?P<chrom>.+):(?P<start>\d+)-(?P<end>\d+):(?P<strand>.)$")
    table = pa.Table.from_struct_array(parts).add_column(0, "event", pc.list_parent_indices(lists))
    return table.filter(parts.is_valid()).cast(_INTRONS).to_pandas()


def describe_events(
    kind: str,
    chrom: ArrayLike,
    strand: ArrayLike,
    *,
    exon: np.ndarray,
    inclusion: np.ndarray,
    exclusion: np.ndarray,
) -> pd.DataFrame:
    """Make the `var` rows, indexed by id, of events of one type.

    `exon` is events x (start, end). `inclusion` and `exclusion` are events x junctions x (start, end),
    in genome order.

    An id reads ``SE:chr2:5000-5120:+:-900:730``. The span is the included exon where junctions fix both of
    its ends, else the inclusion junction. The last numbers are the ends of the exclusion junctions,
    counted from the start of that span.
    """
    span = exon if inclusion.shape[1] == 2 else inclusion[:, 0]
    offsets = exclusion.reshape(len(span), 2 * exclusion.shape[1]) - span[:, :1]
    places = junction_ids(standard_contigs(chrom), span[:, 0], span[:, 1], strand)
    ids = [":".join([kind, place, *map(str, row)]) for place, row in zip(places, offsets.tolist(), strict=True)]

    def joined(introns: np.ndarray) -> list[str]:
        each = [junction_ids(chrom, intron[:, 0], intron[:, 1], strand) for intron in introns.swapaxes(0, 1)]
        return [",".join(row) for row in zip(*each, strict=True)]

    return pd.DataFrame(
        {
            "type": kind,
            "chrom": np.asarray(chrom),
            "strand": np.asarray(strand),
            "exon_start": exon[:, 0],
            "exon_end": exon[:, 1],
            keys.INCLUSION_JUNCTIONS: joined(inclusion),
            keys.EXCLUSION_JUNCTIONS: joined(exclusion),
            keys.N_INCLUSION: inclusion.shape[1],
            keys.N_EXCLUSION: exclusion.shape[1],
        },
        index=pd.Index(ids, dtype=object),
    )
