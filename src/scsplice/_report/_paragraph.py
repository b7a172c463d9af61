"""A paragraph on the methods, to paste into a paper."""

from importlib.metadata import version
from typing import Any

from scsplice._model.design import as_list
from scsplice._report._findings import FDR, Finding
from scsplice._report._methods import Step

_WEIGHTS = "weighting each cell by the molecules behind its counts (after Buen Abad Najar et al. 2020)"
_TESTS = {
    "differential": "Mean Psi was compared between the groups in {groupby} by a quasi-likelihood F test, " + _WEIGHTS,
    "kruskal": "The groups in {groupby} were compared by the Kruskal-Wallis test (Kruskal and Wallis 1952)",
    "trend": "Change along {key} was tested with a line and a spline, " + _WEIGHTS,
    "autocorrelation": "Agreement between neighbouring cells was tested by the autocorrelation of residuals, "
    + _WEIGHTS,
    "autocorrelation geary": "Agreement between neighbouring cells was tested by Geary's C (Geary 1954), with "
    "{n_permutations} permutations",
    "psix": "Association with cell state was tested by Psix (Buen Abad Najar et al. 2022) on {use_rep}, with "
    "{n_permutations} permutations",
}
# The clause that a test's parameter adds, if it is set
_CLAUSES = {
    "guarded": "taking the larger of its p-value and that of a test of weighted means",
    "groups": "for the groups {groups}",
    "reference": "against {reference}",
    "within": "within each level of {within}",
    "covariates": "adjusted for {covariates}",
    "replicate": "with the samples in {replicate} as the units",
    "adjusted_for": "adjusted for each sample in {adjusted_for}",
    "coverage_end": "allowing for differences in the slope of coverage",
    "made_from_psi": "with each gene tested on groups found from other genes",
    "mask": "on the observations flagged as {mask}",
    "min_cells": "with at least {min_cells} observed cells",
}
_MODALITIES = {
    "molecules": "a model of captured molecules and their reads (after Buen Abad Najar et al. 2020)",
    "anchor": "anchor's Bayes factors (Song et al. 2017)",
    "quartiles": "the quartiles of Psi (Buen Abad Najar et al. 2020)",
}


def paragraph(steps: list[Step], findings: list[Finding], source: str) -> str:
    """Say how events were found and tested."""
    sentences = [f"Alternative splicing was analysed with scsplice {version('scsplice')}, from {source}."]
    for step in (each for each in steps if not each.changed):
        if step.tool == "find_events":
            sentences.append(_events(step.params))
        elif step.tool == "census":
            sentences.append("Molecules per cell were estimated by Census (Qiu et al. 2017).")
        elif step.tool == "modality":
            sentences.append(f"Modalities were assigned by {_MODALITIES[step.params['method']]}.")
    for finding in findings:
        tool, params = finding.record.tool, finding.record.params
        parts = [_TESTS.get(f"{tool} {params.get('method')}", _TESTS[tool])]
        parts += [clause for name, clause in _CLAUSES.items() if params.get(name)]
        sentences.append(", ".join(parts).format_map(_Words(params)) + ".")
    if any("pval_raw" in finding.rows for finding in findings):
        sentences.append("Retained introns were tested beyond their genes' pre-mRNA.")
    if findings:
        sentences.append(
            "The p-values of a locus or gene were combined by Simes' rule (Simes 1986). Events, loci and genes were "
            f"each called at a false discovery rate of {FDR:.0%} (Benjamini and Hochberg 1995)."
        )
    return " ".join(sentences)


def _events(params: dict[str, Any]) -> str:
    method = params.get("method", "outrigger")  # Files of format version 1 know no other.
    if method == "transcripts":
        return "Events were counted from whole transcripts, with each molecule once."
    limits = [f"{params[name]} {name.removeprefix('min_')}" for name in ("min_cells", "min_reads") if params.get(name)]
    annotation = f", with the annotation {params['annotation']}" if params.get("annotation") else ""
    rules = " by outrigger's rules (Song et al. 2017)" if method == "outrigger" else ""
    return f"Events were assembled{rules} from the junctions supported by at least {' and '.join(limits)}{annotation}."


class _Words(dict[str, Any]):
    """Parameters as words."""

    def __getitem__(self, name: str) -> str:
        value = self.get(name)
        return f"{value:,}" if isinstance(value, int) else " and ".join(f"'{each}'" for each in as_list(value))
