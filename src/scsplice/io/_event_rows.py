"""Turn the coordinates of events into rows of `var`. Which isoform is the inclusion is decided here alone.

`places` has a row per event, with `chrom`, `strand` and any columns to carry along. Coordinates are 1-based and
closed, with a row per event; `left` and `right` are the outermost intron bases.
"""

import numpy as np
import pandas as pd

from scsplice._core.coordinates import describe_events


def skipped_exon_rows(places: pd.DataFrame, sites: np.ndarray) -> pd.DataFrame:
    """Describe skipped exons from (left, exon start, exon end, right)."""
    return _rows("SE", places, sites[:, 1:3], _around(sites[:, 1:3], sites), sites[:, None, [0, -1]])


def exclusive_exon_rows(places: pd.DataFrame, sites: np.ndarray) -> pd.DataFrame:
    """Describe mutually exclusive exons from (left, one exon's start and end, the other's, right)."""
    one_is_first = ((sites[:, 1] < sites[:, 3]) == (places["strand"] != "-").to_numpy())[:, None]
    first = np.where(one_is_first, sites[:, 1:3], sites[:, 3:5])
    second = np.where(one_is_first, sites[:, 3:5], sites[:, 1:3])
    return _rows("MXE", places, first, _around(first, sites), _around(second, sites))


def rival_intron_rows(places: pd.DataFrame, introns: np.ndarray, exon: np.ndarray, *, terminal: bool) -> pd.DataFrame:
    """Describe events of two introns, given as events x 2 x (start, end), that share one end.

    `exon` is the distal exon if the events are `terminal`, else the longer one.
    """
    lengths = introns[:, :, 1] - introns[:, :, 0]
    included = lengths.argmax(axis=1) if terminal else lengths.argmin(axis=1)
    rows = np.arange(len(introns))
    inclusion, exclusion = introns[rows, included][:, None], introns[rows, 1 - included][:, None]
    donors_differ = (introns[:, 0, 0] != introns[:, 1, 0]) == (places["strand"] != "-").to_numpy()
    kinds = zip(("AFE", "ALE") if terminal else ("A5SS", "A3SS"), (donors_differ, ~donors_differ), strict=True)
    return stack_events([_rows(kind, places[at], exon[at], inclusion[at], exclusion[at]) for kind, at in kinds])


def stack_events(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of events. Of rows with one id the first is kept, and its gaps are filled from the others."""
    # An empty column would otherwise have a say in the joined column's type.
    events = pd.concat([table.dropna(axis=1, how="all") for table in tables if len(table)] or tables[:1])
    events = events.reindex(columns=list(dict.fromkeys(name for table in tables for name in table)))
    if not events.index.is_unique:
        events = events.groupby(level=0, sort=False).first()
    return events.astype(dict.fromkeys(events.columns[events.isna().all()], object))


def _around(exon: np.ndarray, sites: np.ndarray) -> np.ndarray:
    return np.column_stack([sites[:, 0], exon[:, 0] - 1, exon[:, 1] + 1, sites[:, -1]]).reshape(-1, 2, 2)


def _rows(
    kind: str, places: pd.DataFrame, exon: np.ndarray, inclusion: np.ndarray, exclusion: np.ndarray
) -> pd.DataFrame:
    rows = describe_events(kind, places["chrom"], places["strand"], exon=exon, inclusion=inclusion, exclusion=exclusion)
    return rows.assign(**{name: places[name].to_numpy() for name in places.columns.difference(rows.columns)})
