"""Prepare: find events, estimate molecules, check quality, annotate."""

from scsplice.pp._add_events import add_events
from scsplice.pp._attach import attach
from scsplice.pp._census import census
from scsplice.pp._coverage_rate import coverage_rate
from scsplice.pp._features.consequences import annotate_consequences
from scsplice.pp._features.conservation import annotate_conservation
from scsplice.pp._features.domains import annotate_domains
from scsplice.pp._features.genes import annotate_genes
from scsplice.pp._features.kmers import annotate_kmers, annotate_motifs
from scsplice.pp._features.lengths import annotate_lengths
from scsplice.pp._features.overlap import annotate_overlap
from scsplice.pp._features.proteins import annotate_protein_properties, annotate_proteins
from scsplice.pp._features.sequence import annotate_gc, annotate_splice_sites, annotate_strands
from scsplice.pp._filter_events import filter_events
from scsplice.pp._find_events import find_events
from scsplice.pp._gaussian_neighbors import gaussian_neighbors
from scsplice.pp._pool import pool
from scsplice.pp._qc import calculate_qc_metrics
from scsplice.pp._splice_sites import validate_splice_sites

__all__ = [
    "add_events",
    "annotate_consequences",
    "annotate_conservation",
    "annotate_domains",
    "annotate_gc",
    "annotate_genes",
    "annotate_kmers",
    "annotate_lengths",
    "annotate_motifs",
    "annotate_overlap",
    "annotate_protein_properties",
    "annotate_proteins",
    "annotate_splice_sites",
    "annotate_strands",
    "attach",
    "calculate_qc_metrics",
    "census",
    "coverage_rate",
    "filter_events",
    "find_events",
    "gaussian_neighbors",
    "pool",
    "validate_splice_sites",
]
