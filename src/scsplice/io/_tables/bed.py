"""A table of events as a BED track."""

import numpy as np
import pandas as pd

from scsplice._core import event_labels
from scsplice._core.messages import logger

_UP, _DOWN, _UNSIGNED = "197,58,50", "59,117,175", "90,90,90"


def bed_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the nine BED columns of each event's first row, in genome order."""
    if "chrom" not in table:
        raise ValueError("A BED file needs coordinates, and the table has no `chrom`. Give one from `sp.get.results`.")
    table = table.set_index("event") if "event" in table else table
    table = table[~table.index.duplicated()]
    given = table.reindex(columns=["exon_start", "exon_end", "delta_psi"]).astype(float)
    # A transcript has no exon of its own, but its id has its span.
    of_id = table.index.astype(str).str.extract(event_labels.OUR_ID).set_axis(table.index)
    start, end = (given[f"exon_{side}"].fillna(of_id[side].astype(float)) for side in ("start", "end"))
    is_placed = table["chrom"].notna() & (start > 0) & (end >= start)
    if not is_placed.all():
        logger.warning(f"{(~is_placed).sum():,} events have no coordinates, and are not in the BED file.")
    # The test of all groups gives a range, which has no sign.
    sign = given["delta_psi"] * ("highest" not in table)
    strand = table.reindex(columns=["strand"])["strand"].astype(object)
    rows = pd.DataFrame({"chrom": table["chrom"].astype(str), "start": start - 1, "end": end}).assign(
        name=["_".join(label.split()) for label in event_labels.labels_of(table)],
        score=(1000 * given["delta_psi"].abs()).fillna(0).clip(upper=1000).round(),
        strand=strand.where(strand.isin(["+", "-"]), "."),
        thick_start=start - 1,
        thick_end=end,
        color=np.select([sign > 0, sign < 0], [_UP, _DOWN], _UNSIGNED),
    )
    whole = dict.fromkeys(["start", "end", "score", "thick_start", "thick_end"], np.int64)
    return rows[is_placed].astype(whole).sort_values(["chrom", "start", "end"])
