"""Analyse: Psi, filters, modalities and tests."""

from scsplice.tl._autocorrelation import autocorrelation
from scsplice.tl._coverage.bimodality_table import bimodality_table
from scsplice.tl._coverage.binary_share import binary_share
from scsplice.tl._coverage.burst_regression import burst_regression
from scsplice.tl._coverage.dataset_summary import dataset_summary
from scsplice.tl._coverage.evaluate_filter import evaluate_filter
from scsplice.tl._differential import differential
from scsplice.tl._expedition._compare_bulk import compare_bulk
from scsplice.tl._expedition._components import ica, pca
from scsplice.tl._expedition._controls import modality_robustness, permuted_modalities
from scsplice.tl._expedition._correlated_genes import correlated_genes
from scsplice.tl._expedition._kmeans_outliers import kmeans_outliers
from scsplice.tl._expedition._non_de_genes import non_de_genes
from scsplice.tl._features._compare_features import compare_features
from scsplice.tl._features._weighted_property import weighted_property
from scsplice.tl._filter_junctions import filter_junctions
from scsplice.tl._filters import filter_molecules, filter_reads
from scsplice.tl._kruskal import kruskal
from scsplice.tl._modality import modality
from scsplice.tl._modules import modules
from scsplice.tl._psi import psi
from scsplice.tl._psix import psix
from scsplice.tl._smooth import smooth
from scsplice.tl._technical import fit_technical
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
    "psi",
    "psix",
    "smooth",
    "trend",
    "waypoints",
    "weighted_property",
]
