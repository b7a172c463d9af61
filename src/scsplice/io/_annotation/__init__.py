"""GTF and GFF3 files."""

from scsplice.io._annotation.read import read_annotation

__all__ = ["read_annotation"]
