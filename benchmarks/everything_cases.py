"""The arguments with which `everything.py` calls each public name. `on` is an `Inputs`; making them is not timed."""

import scsplice as sp


def call(*arguments, **options):
    return arguments, options


def on_cells(names, *arguments, after="", **options):
    """Give the functions the simulated cells, after the steps in `after`, and then these arguments."""
    return dict.fromkeys(names.split(), lambda on: call(on.cells(*after.split()), *arguments, **options))


def on_event(names, *arguments, after="", **options):
    return dict.fromkeys(names.split(), lambda on: call(on.cells(*after.split()), on.event, *arguments, **options))


def on_genes(name, *files, after=""):
    """Give an annotator the events on a random genome, and these files."""
    return {name: lambda on: call(on.genes(*after.split()), *map(on.gene_file, files))}


def of_result(name, source):
    """Give a function what another case returns."""
    return {name: lambda on: call(on.result(source))}


READERS = {
    "io.read_bam": lambda on: call(on.bams),
    "io.read_cells": lambda on: call(on.table("cells")),
    "io.read_events": lambda on: call(on.table("events")),
    "io.read_expression": lambda on: call(on.star / "tpm.tsv"),
    "io.read_expression, RSEM": lambda on: call(on.rsem),
    "io.read_junctions": lambda on: call(on.table("junctions")),
    "io.read_lazy": lambda on: call(on.store),
    "io.read_psi": lambda on: call(on.table("psi")),
    "io.read_star": lambda on: call(on.star / "star"),
    "io.read_starsolo": lambda on: call(on.solo, expression=False),
    "io.read_transcripts": lambda on: call(on.table("transcripts"), umi=True),
}
OTHER_IO = {
    "io.from_counts": lambda on: call(on.splicing.layers["inclusion"], on.splicing.layers["exclusion"]),
    "io.from_exons": lambda on: call(on.genes()["splicing"].var[["chrom", "strand", "exon_start", "exon_end"]]),
    "io.from_junctions": lambda on: call(on.cells()["junctions"]),
    "io.from_psi": lambda on: call(on.psi),
    "io.from_qpcr": lambda on: call(24 - 8 * on.psi, 16 + 8 * on.psi),
    "io.from_transcripts": lambda on: call(on.transcripts),
    "io.write_lazy": lambda on: call(on.cells(), on.new_path(".zarr")),
    "io.write_proteins": lambda on: call(on.genes("pp.annotate_proteins"), on.new_path(".fa")),
    "io.write_table": lambda on: call(on.psi, on.new_path(".csv")),
    "datasets.chen2016": lambda on: call(),
    "datasets.lebrigand2020": lambda on: call(),
    "datasets.song2017": lambda on: call(),
}
ANNOTATORS = {
    "pp.annotate_consequences": lambda on: call(on.genes(), annotation=on.gene_file("genes.gtf")),
    **on_genes("pp.annotate_conservation", "scores.bw"),
    **on_genes("pp.annotate_domains", "pfam", after="pp.annotate_proteins"),
    **on_genes("pp.annotate_gc", "genome.fa"),
    **on_genes("pp.annotate_genes", "ages.csv"),
    **on_genes("pp.annotate_kmers", "genome.fa"),
    **on_genes("pp.annotate_lengths"),
    **on_genes("pp.annotate_motifs", "cisbp", after="pp.annotate_kmers"),
    **on_genes("pp.annotate_overlap", "repeats.bed"),
    **on_genes("pp.annotate_protein_properties", after="pp.annotate_proteins"),
    **on_genes("pp.annotate_proteins", "genome.fa", "genes.gtf"),
    **on_genes("pp.annotate_splice_sites", "genome.fa", "maxent"),
    **on_genes("pp.annotate_strands", "genome.fa"),
    **on_genes("pp.validate_splice_sites", "genome.fa"),
    "tl.compare_features": lambda on: call(on.genes("pp.annotate_kmers"), "kmers", by="kind"),
    "get.features": lambda on: call(on.genes("pp.annotate_kmers"), "kmers"),
    "pl.feature_distributions": lambda on: call(on.genes("pp.annotate_lengths"), "exon_length", by="kind"),
    "pl.feature_profile": lambda on: call(on.genes("pp.annotate_conservation"), by="kind"),
    **of_result("pl.feature_enrichment", "tl.compare_features"),
    **of_result("pl.feature_pca", "tl.compare_features"),
}
TOOLS = {
    "concat": lambda on: call({"a": on.cells(), "b": on.cells()}),
    "pp.add_events": lambda on: call(on.cells(), on.splicing.var, replace=True),
    "pp.attach": lambda on: call(on.cells(), on.cells()["rna"][::-1].copy()),
    "pp.find_events": lambda on: call(on.cells(), on.star / "genes.gtf"),
    "pp.find_events, transcripts": lambda on: call(sp.io.from_transcripts(on.transcripts)),
    **on_cells("pp.calculate_qc_metrics pp.census pp.filter_events"),
    **on_cells("pp.gaussian_neighbors", n_neighbors=15),  # The default, half the cells, makes a quadratic graph.
    **on_cells("pp.coverage_rate", after="pp.census"),
    **on_cells("pp.pool tl.dataset_summary tl.kruskal tl.modality", "group"),
    # `modality` pays for the technical fit, which is stored once for all tools.
    **on_cells("tl.differential", "group", after="tl.fit_technical"),
    **on_cells("tl.power tl.psix", after="tl.fit_technical"),
    "tl.differential, replicates": lambda on: call(on.cells("tl.fit_technical"), "group", replicate="donor"),
    "tl.differential, covariate": lambda on: call(
        on.cells("tl.fit_technical"), "group", covariates="true_coverage_rate"
    ),
    "tl.modality, anchor": lambda on: call(on.cells(), "group", method="anchor"),
    "tl.modality, quartiles": lambda on: call(on.cells(), "group", method="quartiles"),
    "tl.autocorrelation, geary": lambda on: call(on.cells("pp.gaussian_neighbors"), method="geary"),
    **on_cells("tl.non_de_genes tl.waypoints", "group"),
    **on_cells("tl.binary_share tl.filter_junctions tl.filter_reads tl.fit_technical tl.ica tl.pca tl.psi"),
    **on_cells("tl.autocorrelation tl.smooth", after="pp.gaussian_neighbors tl.fit_technical"),
    **on_cells("tl.bimodality_table", "group", mask="enough_reads", after="tl.filter_reads"),
    "tl.burst_regression": lambda on: call(on.kinetics),
    "tl.compare_bulk": lambda on: call(on.cells(), on.psi.mean().to_frame().T),
    "tl.correlated_genes": lambda on: call(on.cells(), on.psi.count().nlargest(20).index),
    **on_cells("tl.evaluate_filter", mask="enough_reads", after="tl.filter_reads tl.kruskal"),
    **on_cells("tl.filter_molecules", after="pp.census pp.coverage_rate"),
    **on_cells("tl.kmeans_outliers", "group", min_genes=10, n_starts=100),
    **on_cells("tl.modality_robustness tl.permuted_modalities", n_rounds=3, after="anchor"),
    **on_cells("tl.modules", after="tl.trend"),
    "tl.regulators": lambda on: call(
        on.cells("tl.fit_technical"), on.psi.columns[:100], on.simulated["rna"].var_names[:50], groupby="group"
    ),
    "tl.score_events": lambda on: call(on.cells("tl.fit_technical"), on.psi.columns[:100]),
    **on_cells("tl.trend", "pseudotime", after="tl.fit_technical"),
    **on_cells("tl.weighted_property", "charge", "group"),
}
GETTERS = {
    **on_cells("get.bulk_agreement pl.bulk_agreement", after="pooled_anchor tl.compare_bulk"),
    "get.constitutive_exons": lambda on: call(on.cells(), on.star / "genes.gtf"),
    **on_cells("get.modality_by_expression get.modality_overlap get.switch_summary", after="anchor"),
    **on_cells("get.property_shifts pl.property_shifts", "charge", "0", "1", after="tl.weighted_property"),
    **on_cells("get.markers", after="tl.differential"),
    **on_cells("get.psi"),
    **on_cells("get.results", "kruskal", after="tl.kruskal"),
    **on_event("get.sampling pl.sampling", after="tl.fit_technical"),
    **on_cells("get.switch_enrichment get.switches pl.switches", "0", "1", after="anchor"),
    **on_cells("get.technical", after="tl.fit_technical"),
    **on_event("get.trend pl.trend", after="tl.trend"),
    **on_cells("get.voyage_counts get.voyages pl.voyage_counts pl.voyages", "0", "1", after="tl.waypoints"),
}
PLOTS = {
    **of_result("pl.bimodality_table", "tl.bimodality_table"),
    **of_result("pl.burst_regression", "tl.burst_regression"),
    **of_result("pl.dataset_summary", "tl.dataset_summary"),
    **of_result("pl.evaluate_filter", "tl.evaluate_filter"),
    **of_result("pl.modality_robustness", "tl.modality_robustness"),
    **of_result("pl.permuted_modalities", "tl.permuted_modalities"),
    **of_result("pl.pre_mrna", "sim.simulate_retention"),
    **of_result("pl.power", "tl.power"),
    **of_result("pl.sweep_capture", "sim.sweep_capture"),
    **of_result("pl.sweep_error", "sim.sweep_error"),
    **of_result("pl.sweep_expression", "sim.sweep_expression"),
    **on_cells("pl.binary_share pl.psi_distributions"),
    **on_cells("pl.census pl.molecules_vs_reads", after="pp.census"),
    **on_event("pl.correlated_genes pl.correlated_genes_pca", min_score=0, max_fdr=1, after="tl.correlated_genes"),
    **on_cells("pl.coverage_rate", "group", after="pp.census pp.coverage_rate"),
    **on_cells("pl.dotplot", groupby="group", after="tl.differential"),
    "pl.embedding": lambda on: call(on.cells(), "umap", on.event),
    **on_cells("pl.heatmap", groupby="group"),
    **on_cells("pl.kmeans_outliers", after="tl.kmeans_outliers"),
    **on_cells("pl.modality pl.modality_by_expression pl.modality_overlap", after="anchor"),
    **on_cells("pl.modules", after="tl.trend tl.modules"),
    **on_event("pl.pseudotime pl.umap"),
    "pl.psi_vs_gene": lambda on: call(on.cells(), on.event, on.simulated["rna"].var_names[1]),
    **on_cells("pl.qq", after="tl.kruskal"),
    **on_event("pl.sashimi pl.violin", "group"),
    "pl.transcripts": lambda on: call(
        sp.pp.find_events(sp.io.from_transcripts(on.transcripts), copy=True), "G0", "group"
    ),
    **on_cells("pl.volcano", "1", after="tl.differential"),
    **on_cells("pl.waypoints", "0", after="tl.waypoints"),
    "report": lambda on: call(on.cells("tl.modality", "tl.differential"), on.new_path(".html"), n_top=2),
}
THEORY_AND_SIMULATION = {
    "sim.simulate": lambda on: call(n_cells=on.n_cells, n_genes=on.n_genes, rng=on.rng),
    "sim.simulate_retention": lambda on: call(on.n_cells, 100, rng=on.rng),
    "sim.write_bam": lambda on: call(on.result("sim.simulate_retention"), on.new_path()),
    "sim.sweep_capture": lambda on: call(n_genes=on.n_cells // 2, repeats=3, rng=on.rng),
    "sim.sweep_error": lambda on: call(n_genes=on.n_genes // 2, n_cells=on.n_cells // 2, rng=on.rng),
    "sim.sweep_expression": lambda on: call(n_genes=200, n_cells=on.n_cells // 10, repeats=3, rng=on.rng),
    **of_result("sim.half_binary", "sim.sweep_expression"),
    "sim.write_star": lambda on: call(on.simulated, on.new_path()),
    "theory.likelihood_width": lambda on: call(on.shares[::10], 10),
    "theory.molecules_needed": lambda on: call(on.shares[::10]),
    "theory.p_binary": lambda on: call(on.shares, molecules=50),
    "theory.p_observed": lambda on: call(0.5, on.shares, captured=10),
    "theory.p_within": lambda on: call(on.shares, captured=10),
    **{
        f"pl.{name}": lambda on: call()
        for name in ("likelihood_width", "molecules_needed", "p_binary", "p_observed", "p_within")
    },
}
COMMANDS = {
    "scsplice run": lambda on: call(
        [
            *("run", str(on.star / "star"), "--gtf", str(on.star / "genes.gtf")),
            *("--expression", str(on.star / "tpm.tsv"), "--cells", str(on.table("cells"))),
            *("--groupby", "group", "--out", str(on.new_path())),
        ]
    ),
    "scsplice demo": lambda on: call(["demo", "--out", str(on.new_path())]),
}
CASES = READERS | OTHER_IO | ANNOTATORS | TOOLS | GETTERS | PLOTS | THEORY_AND_SIMULATION | COMMANDS

# These take no input that could be larger.
ONE_SIZE = {"datasets.chen2016", "datasets.lebrigand2020", "datasets.song2017", "scsplice demo"} | {
    name for name in THEORY_AND_SIMULATION if name.startswith("pl.")
}


def command(arguments):
    from scsplice.cli import main

    if status := main(arguments):
        raise RuntimeError(f"The command ended with status {status}.")


def function(name):
    if name in COMMANDS:
        return command
    namespace, _, name = name.partition(",")[0].rpartition(".")
    return getattr(getattr(sp, namespace) if namespace else sp, name)
