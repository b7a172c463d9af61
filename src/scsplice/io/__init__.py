"""Read junctions, expression, events and tables."""

from scsplice.io._bam import read_bam
from scsplice.io._cells import read_cells
from scsplice.io._events import read_events
from scsplice.io._expression import read_expression
from scsplice.io._features._exons import from_exons, write_proteins
from scsplice.io._junction_files import read_junctions
from scsplice.io._lazy import read_lazy, write_lazy
from scsplice.io._matrices import from_counts, from_psi
from scsplice.io._psi_table import read_psi
from scsplice.io._qpcr import from_qpcr
from scsplice.io._star import read_star
from scsplice.io._starsolo import read_starsolo
from scsplice.io._write import write_table

__all__ = [
    "from_counts",
    "from_exons",
    "from_psi",
    "from_qpcr",
    "read_bam",
    "read_cells",
    "read_events",
    "read_expression",
    "read_junctions",
    "read_lazy",
    "read_psi",
    "read_star",
    "read_starsolo",
    "write_lazy",
    "write_proteins",
    "write_table",
]
