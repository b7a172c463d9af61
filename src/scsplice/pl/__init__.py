"""Plot. Every function takes ``ax=`` and ``show=``, and returns the axes that it drew on."""

from scsplice.pl._coverage.cells import census, coverage_rate
from scsplice.pl._coverage.events import binary_share, molecules_vs_reads
from scsplice.pl._coverage.tables import bimodality_table, burst_regression, dataset_summary, evaluate_filter
from scsplice.pl._distributions.shares import (
    bulk_agreement,
    modality_by_expression,
    modality_robustness,
    permuted_modalities,
)
from scsplice.pl._distributions.switches import modality_overlap, switches, voyage_counts
from scsplice.pl._dotplot import dotplot
from scsplice.pl._embedding import embedding, umap
from scsplice.pl._expression import correlated_genes, correlated_genes_pca, kmeans_outliers, psi_vs_gene
from scsplice.pl._features.comparisons import feature_enrichment, feature_pca
from scsplice.pl._features.values import feature_distributions, feature_profile, property_shifts
from scsplice.pl._heatmap import heatmap, psi_distributions
from scsplice.pl._modalities import modality
from scsplice.pl._model import sampling, trend, volcano
from scsplice.pl._modules import modules
from scsplice.pl._power import power
from scsplice.pl._pre_mrna import pre_mrna
from scsplice.pl._pseudotime import pseudotime
from scsplice.pl._qq import qq
from scsplice.pl._sashimi.plot import sashimi
from scsplice.pl._simulation import sweep_capture, sweep_error, sweep_expression
from scsplice.pl._theory import likelihood_width, molecules_needed, p_binary, p_observed, p_within
from scsplice.pl._transcripts import transcripts
from scsplice.pl._violin import violin
from scsplice.pl._waypoints import voyages, waypoints

__all__ = [
    "bimodality_table",
    "binary_share",
    "bulk_agreement",
    "burst_regression",
    "census",
    "correlated_genes",
    "correlated_genes_pca",
    "coverage_rate",
    "dataset_summary",
    "dotplot",
    "embedding",
    "evaluate_filter",
    "feature_distributions",
    "feature_enrichment",
    "feature_pca",
    "feature_profile",
    "heatmap",
    "kmeans_outliers",
    "likelihood_width",
    "modality",
    "modality_by_expression",
    "modality_overlap",
    "modality_robustness",
    "modules",
    "molecules_needed",
    "molecules_vs_reads",
    "p_binary",
    "p_observed",
    "p_within",
    "permuted_modalities",
    "power",
    "pre_mrna",
    "property_shifts",
    "pseudotime",
    "psi_distributions",
    "psi_vs_gene",
    "qq",
    "sampling",
    "sashimi",
    "sweep_capture",
    "sweep_error",
    "sweep_expression",
    "switches",
    "transcripts",
    "trend",
    "umap",
    "violin",
    "volcano",
    "voyage_counts",
    "voyages",
    "waypoints",
]
