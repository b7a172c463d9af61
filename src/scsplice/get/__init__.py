"""Take values and results out, as DataFrames."""

from scsplice.get._distributions.shares import bulk_agreement, modality_by_expression, voyage_counts
from scsplice.get._distributions.switches import modality_overlap, switch_enrichment, switch_summary, switches
from scsplice.get._features.constitutive_exons import constitutive_exons
from scsplice.get._features.tables import features, property_shifts
from scsplice.get._markers import markers
from scsplice.get._model import sampling, technical, trend
from scsplice.get._psi import psi
from scsplice.get._results import results
from scsplice.get._voyages import voyages

__all__ = [
    "bulk_agreement",
    "constitutive_exons",
    "features",
    "markers",
    "modality_by_expression",
    "modality_overlap",
    "property_shifts",
    "psi",
    "results",
    "sampling",
    "switch_enrichment",
    "switch_summary",
    "switches",
    "technical",
    "trend",
    "voyage_counts",
    "voyages",
]
