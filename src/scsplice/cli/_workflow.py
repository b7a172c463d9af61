"""The analysis: every step that the input allows, and the reason for each that it does not."""

from typing import NamedTuple

import numpy as np
from mudata import MuData

import scsplice as sp
from scsplice._core import keys, resolve
from scsplice._core.messages import logger
from scsplice.cli import _graph as graph
from scsplice.tl._held_out import Inseparable

_EXPRESSION_PCA, _PSI_PCA = "X_pca", "X_psi_pca"
_FEWEST_CELLS = 20  # Two groups of the tools' ten cells
_MOST_CLUSTERS = 100  # Cells with next to no data are identical, and fall into countless tiny clusters.


class Design(NamedTuple):
    """The cell columns and the groups that the tests use. `replicate` is as in `sp.tl.differential`."""

    groupby: str | None
    replicate: str | None
    covariates: list[str]
    pseudotime: str | None
    within: str | None = None
    groups: list[str] | None = None
    reference: str | None = None


class Analysis(NamedTuple):
    """The groups and the embedding that were used, and why steps were left out."""

    groupby: str | None
    basis: str | None
    left_out: dict[str, str]


def analyse(mdata: MuData, design: Design) -> Analysis:
    """Take a MuData with events through QC, Census, clustering, modalities and the tests."""
    left_out: dict[str, str] = {}
    logger.info("Measuring coverage ...")
    sp.pp.calculate_qc_metrics(mdata)
    _count_molecules(mdata, left_out)
    groupby, basis = _arrange_cells(mdata, design.groupby, left_out)

    logger.info("Labelling modalities ...")
    sp.tl.modality(mdata, groupby)
    sp.tl.waypoints(mdata, groupby)

    logger.info("Testing ...")
    covariates, replicate = design.covariates or None, design.replicate
    if groupby is None or len(resolve.groups(mdata, groupby).names) < 2:
        left_out["differential, kruskal"] = "all cells are in one group"
    else:
        try:
            _compare_groups(mdata, groupby, design, left_out)
        except Inseparable:
            left_out["differential, kruskal"] = "the clusters of Psi vanish when some genes are left out"
    if design.pseudotime is None:
        left_out["trend"] = "no --pseudotime was given"
    else:
        sp.tl.trend(mdata, design.pseudotime, covariates=covariates, replicate=replicate)
    if basis == _EXPRESSION_PCA:
        sp.tl.autocorrelation(mdata, replicate=replicate)
    return Analysis(groupby, basis, left_out)


def _compare_groups(mdata: MuData, groupby: str, design: Design, left_out: dict[str, str]) -> None:
    compared = {"groups": design.groups, "reference": design.reference, "within": design.within}
    sp.tl.differential(mdata, groupby, replicate=design.replicate, covariates=design.covariates or None, **compared)  # type: ignore[arg-type]
    if design.covariates or design.within or design.groups:
        left_out["kruskal"] = "it cannot allow for --covariates, --within or --groups"
    else:
        sp.tl.kruskal(mdata, groupby, replicate=design.replicate)


def _count_molecules(mdata: MuData, left_out: dict[str, str]) -> None:
    steps = "census, coverage_rate, filter_molecules"
    if resolve.is_umi(mdata[keys.SPLICING]):
        left_out["census, coverage_rate"] = "UMI counts are molecules already"
    elif keys.TRANSCRIPTS in mdata.mod:
        left_out[steps] = "they are for junctions; the tests estimate coverage from the transcripts' counts"
        return
    elif keys.RNA not in mdata.mod:
        left_out[steps] = "no --expression was given; the tests estimate coverage from the junction counts"
        return
    elif keys.TPM not in mdata[keys.RNA].layers:
        left_out[steps] = "the expression is not in TPM; the tests estimate coverage from the junction counts"
        return
    else:
        sp.pp.census(mdata)
        if not mdata[keys.JUNCTIONS].var[keys.CONSTITUTIVE].any():
            left_out["coverage_rate, filter_molecules"] = (
                "they need a --gtf in which junctions with reads are constitutive"
            )
            return
        sp.pp.coverage_rate(mdata)
    if mdata[keys.SPLICING].var.filter([keys.GENE_ID, keys.GENE_NAME]).notna().any(axis=None):
        sp.tl.filter_molecules(mdata)
    else:
        left_out["filter_molecules"] = "no event has a gene; give --gtf"


def _arrange_cells(mdata: MuData, groupby: str | None, left_out: dict[str, str]) -> tuple[str | None, str | None]:
    """Link neighbouring cells, and cluster them unless groups are given. Return the groups and the embedding."""
    adata = mdata.mod.get(keys.RNA, mdata[keys.SPLICING])
    if groupby is None and (groupby := graph.own_clusters(adata, mdata[keys.SPLICING])):
        logger.info(f"Comparing your clusters in {groupby!r}. --groupby chooses another column.")
    if adata.n_obs < _FEWEST_CELLS:
        left_out["autocorrelation" if groupby else "clustering, autocorrelation"] = (
            f"there are fewer than {_FEWEST_CELLS} cells"
        )
        return groupby, None
    if keys.RNA in mdata.mod:
        logger.info("Using your neighbour graph." if graph.own_graph(adata) else "Finding neighbours by expression ...")
        if _EXPRESSION_PCA not in adata.obsm:
            graph.expression_pca(adata)
        basis, clusters = _EXPRESSION_PCA, "leiden"
    else:
        left_out["autocorrelation"] = "no --expression was given, and a graph made from Psi would be circular"
        if groupby is not None:
            return groupby, None
        logger.info("Finding neighbours by Psi, for lack of --expression and --groupby ...")
        basis, clusters = _PSI_PCA, "psi_leiden"
        if not _tell_apart_by_psi(mdata):
            left_out["clustering"] = "most cells have too few counts to be told apart; give --expression or --groupby"
            return None, None
    if not graph.own_graph(adata):
        graph.link_neighbors(adata, basis)
    if groupby is None:
        groupby = clusters
        while any(groupby in part.obs for part in (mdata, *mdata.mod.values())):  # The cell table may have the name.
            groupby += "_new"
        graph.cluster(adata, groupby)
        if (n_clusters := adata.obs[groupby].nunique()) > _MOST_CLUSTERS:
            raise ValueError(
                f"The cells fall into {n_clusters:,} clusters, so most have too few counts to be told apart. "
                "Leave out empty droplets with --barcodes, and give --expression, or --cells and --groupby."
            )
        logger.info(f"Clusters, in the cell column {groupby!r}: {n_clusters}.")
    return groupby, basis


def _tell_apart_by_psi(mdata: MuData) -> bool:
    """Store the components of Psi, and tell whether they give most cells a place of their own."""
    adata = mdata[keys.SPLICING]
    if not adata.var["testable"].any():
        return False
    sp.tl.pca(mdata, key_added=_PSI_PCA)
    return len(np.unique(adata.obsm[_PSI_PCA], axis=0)) > adata.n_obs / 2
