"""Move a table's positions to the intron's first and last base."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from scsplice._core.messages import logger
from scsplice._events.axis import contig_names, on_axis
from scsplice._events.conventions import SHIFTS, better_shift, name_of
from scsplice._events.gene_models import gene_models
from scsplice.io._annotation import read_annotation
from scsplice.io._junctions.build import Batch, Introns, check_positions
from scsplice.io._junctions.layouts import Columns, Ids
from scsplice.io._junctions.tables import Table
from scsplice.io._paths import File, reading


def on_introns(tables: Iterable[Table], coordinates: str | None, annotation: File | None) -> Iterator[Batch]:
    """Yield the tables' cells. The annotation decides how they count positions, else the user, else their layout."""
    known = None if annotation is None else _Annotated(annotation)
    shown: dict[Columns | Ids | None, tuple[int, int]] = {}  # A sparse cell follows the files before it.
    for table in tables:
        layout = table.layout
        is_open = layout is not None and (layout.coordinates is None or not getattr(layout, "is_certain", True))
        given = coordinates if is_open else None
        shift = shown.get(layout, SHIFTS[given or (layout and layout.coordinates) or "intron"])
        # A lone junction may be a new one beside an annotated intron, so it outweighs nothing else.
        is_telling = len(table.batches[0].introns.start) > 1 or (is_open and not given and layout not in shown)
        if known and is_telling and (more := known.shift(table.batches[0].introns, shift)) is not None:
            found = (shift[0] + more[0], shift[1] + more[1])
            if found != shift and given:
                raise ValueError(
                    f"With `coordinates={given!r}`, the junctions of {table.source} miss the introns of {annotation}. "
                    f"They need {name_of(found)}. Leave `coordinates` out."
                )
            if found != shift:
                logger.info(f"The introns of {annotation} show that {table.source} needs {name_of(found)}.")
            shift = shown[layout] = found
        elif is_open and layout and layout.coordinates and not given and layout not in shown:
            logger.warning(
                f"Reading {table.source} as {layout.name} writes it, with {name_of(shift)}. The two versions of "
                "LeafCutter differ by a base: give `annotation=`, which tells them apart."
            )
        for batch in table.batches:
            start, end = batch.introns.start + shift[0], batch.introns.end + shift[1]
            with reading(str(table.source), f"junctions with {name_of(shift)}", "Correct that row."):
                check_positions(start, end)
            yield batch._replace(introns=batch.introns._replace(start=start, end=end))


class _Annotated:
    """The introns of an annotation."""

    def __init__(self, path: File) -> None:
        exons = read_annotation(path)
        self._contigs = contig_names(exons)
        self._introns = gene_models(exons, self._contigs, path).introns

    def shift(self, introns: Introns, shift: tuple[int, int]) -> tuple[int, int] | None:
        """Return what the positions need beyond `shift`, or None if nothing shows it."""
        chrom = np.array(introns.contigs, object)[introns.contig]
        table = pd.DataFrame({"chrom": chrom, "start": introns.start, "end": introns.end, "strand": "+"})
        return better_shift(on_axis(table, self._contigs) + np.array(shift), self._introns) if len(table) else None
