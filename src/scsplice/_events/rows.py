"""Turn the coordinates of events that come from elsewhere into rows of `var`.

`places` has a row per event, with `chrom`, `strand` and any columns to carry along. Coordinates are 1-based.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scsplice._core import keys
from scsplice._events import shapes
from scsplice._events.axis import contig_names, on_axis
from scsplice._events.members import Events, described, listed
from scsplice._events.retention import retained_introns
from scsplice._events.shapes import Shape


def skipped_exon_rows(places: pd.DataFrame, sites: np.ndarray) -> pd.DataFrame:
    """Describe skipped exons from (left, exon start, exon end, right)."""
    return _rows(places, shapes.skipped_exons(sites))


def exclusive_exon_rows(places: pd.DataFrame, sites: np.ndarray) -> pd.DataFrame:
    """Describe mutually exclusive exons from (left, one exon's start and end, the other's, right)."""
    return _rows(places, shapes.exclusive_exons(sites, _is_minus(places)))


def retained_intron_rows(places: pd.DataFrame, introns: np.ndarray) -> pd.DataFrame:
    """Describe retained introns from their (start, end)."""
    contigs = contig_names(places)
    events = retained_introns(on_axis(places.assign(start=introns[:, 0], end=introns[:, 1]), contigs))
    return _with_places(events, places, contigs)


def rival_intron_rows(places: pd.DataFrame, introns: np.ndarray, exon: np.ndarray, *, terminal: bool) -> pd.DataFrame:
    """Describe events of two introns that share one end."""
    return stack_events([_rows(places, shapes.rival_introns(introns, exon, _is_minus(places), terminal=terminal))])


def describe_events(
    kind: str, chrom: ArrayLike, strand: ArrayLike, *, exon: np.ndarray, inclusion: np.ndarray, exclusion: np.ndarray
) -> pd.DataFrame:
    """Describe events of one type from the fields of a `Shape`."""
    places = pd.DataFrame({"chrom": np.asarray(chrom), "strand": np.asarray(strand)})
    return _rows(places, Shape(kind, exon, inclusion, exclusion))


def stack_events(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of events. Of rows with one id the first is kept, and its gaps are filled from the others."""
    # An empty column would otherwise have a say in the joined column's type.
    events = pd.concat([table.dropna(axis=1, how="all") for table in tables if len(table)] or tables[:1])
    events = events.reindex(columns=list(dict.fromkeys(name for table in tables for name in table)))
    if not events.index.is_unique:
        events = events.groupby(level=0, sort=False).first()
    return events.astype(dict.fromkeys(events.columns[events.isna().all()], object))


def _is_minus(places: pd.DataFrame) -> np.ndarray:
    return (places["strand"] == "-").to_numpy()


def _rows(places: pd.DataFrame, shape: Shape) -> pd.DataFrame:
    contigs = contig_names(places)
    origin = on_axis(places.assign(start=0, end=0), contigs)["start"].to_numpy()[:, None]
    shape = Shape(shape.kind, shape.exon + origin, shape.inclusion + origin[:, None], shape.exclusion + origin[:, None])
    return _with_places(shape.events(), places, contigs)


def _with_places(events: Events, places: pd.DataFrame, contigs: pd.Series) -> pd.DataFrame:
    rows = listed(described(events, contigs), contigs).drop(columns=keys.ALL_JUNCTIONS)
    return rows.assign(**{name: places[name].to_numpy() for name in places.columns.difference(rows.columns)})
