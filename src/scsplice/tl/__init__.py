"""Analyse: Psi, filters, modalities and tests."""

from scsplice._model.technical import fit_technical
from scsplice.tl._autocorrelation import autocorrelation
from scsplice.tl._components import ica, pca
from scsplice.tl._coverage.bimodality_table import bimodality_table
from scsplice.tl._coverage.binary_share import binary_share
from scsplice.tl._coverage.burst_regression import burst_regression
from scsplice.tl._coverage.dataset_summary import dataset_summary
from scsplice.tl._coverage.evaluate_filter import evaluate_filter
from scsplice.tl._differential import differential
from scsplice.tl._distributions.compare_bulk import compare_bulk
from scsplice.tl._distributions.controls import modality_robustness, permuted_modalities
from scsplice.tl._expression.correlated_genes import correlated_genes
from scsplice.tl._expression.kmeans_outliers import kmeans_outliers
from scsplice.tl._expression.non_de_genes import non_de_genes
from scsplice.tl._features.compare_features import compare_features
from scsplice.tl._features.weighted_property import weighted_property
from scsplice.tl._filter_junctions import filter_junctions
from scsplice.tl._filters import filter_molecules, filter_reads
from scsplice.tl._kruskal import kruskal
from scsplice.tl._modality import modality
from scsplice.tl._modules import modules
from scsplice.tl._power import power
from scsplice.tl._psi import psi
from scsplice.tl._psix import psix
from scsplice.tl._regulators import regulators
from scsplice.tl._score_events import score_events
from scsplice.tl._smooth import smooth
from scsplice.tl._trend import trend
from scsplice.tl._waypoints import waypoints

__all__ = [
    "autocorrelation",
    "bimodality_table",
    "binary_share",
    "burst_regression",
    "compare_bulk",
    "compare_features",
    "correlated_genes",
    "dataset_summary",
    "differential",
    "evaluate_filter",
    "filter_junctions",
    "filter_molecules",
    "filter_reads",
    "fit_technical",
    "ica",
    "kmeans_outliers",
    "kruskal",
    "modality",
    "modality_robustness",
    "modules",
    "non_de_genes",
    "pca",
    "permuted_modalities",
    "power",
    "psi",
    "psix",
    "regulators",
    "score_events",
    "smooth",
    "trend",
    "waypoints",
    "weighted_property",
]
