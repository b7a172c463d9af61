"""Read junctions, transcripts, expression, events and tables."""

from scsplice.io._cells import read_cells
from scsplice.io._events import read_events
from scsplice.io._expression.read import read_expression
from scsplice.io._features.exons import from_exons, write_proteins
from scsplice.io._junctions.bam.read import read_bam
from scsplice.io._junctions.read import from_junctions, read_junctions
from scsplice.io._junctions.star import read_star
from scsplice.io._junctions.starsolo import read_starsolo
from scsplice.io._lazy import read_lazy, write_lazy
from scsplice.io._matrices import from_counts, from_psi
from scsplice.io._psi_table import read_psi
from scsplice.io._qpcr import from_qpcr
from scsplice.io._tables.write import write_table
from scsplice.io._transcripts.read import from_transcripts, read_transcripts

__all__ = [
    "from_counts",
    "from_exons",
    "from_junctions",
    "from_psi",
    "from_qpcr",
    "from_transcripts",
    "read_bam",
    "read_cells",
    "read_events",
    "read_expression",
    "read_junctions",
    "read_lazy",
    "read_psi",
    "read_star",
    "read_starsolo",
    "read_transcripts",
    "write_lazy",
    "write_proteins",
    "write_table",
]
