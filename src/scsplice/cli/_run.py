"""``scsplice run``: from junction files to tables, figures and a report."""

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, store
from scsplice._core.messages import logger
from scsplice._report._findings import FDR, Finding, findings_of
from scsplice._report._page import write_report
from scsplice.cli._assistant import Mapper
from scsplice.cli._figures import draw_figures
from scsplice.cli._inputs import input_paths, read_inputs
from scsplice.cli._output import DATA, FIGURES, REPORT, TABLES, staged
from scsplice.cli._workflow import Analysis, Design, analyse
from scsplice.get._levels import levels_of
from scsplice.get._markers import two_groups


class Outcome(NamedTuple):
    """The analysed cells, how they were analysed, and what the tests found."""

    mdata: MuData
    analysis: Analysis
    findings: list[Finding]


def run(options: Namespace, mapper: Mapper) -> None:
    """Analyse the files that the options name."""
    about = {"version": sp.__version__, "options": vars(options)}
    with staged(options.out, input_paths(options), about) as folder:
        outcome = write_results(options, folder, mapper)
        about |= outcome.analysis._asdict()
    print_summary(outcome, options.out)


def write_results(options: Namespace, folder: Path, mapper: Mapper) -> Outcome:
    """Read, analyse, and write everything to `folder`."""
    design = Design(**{name: getattr(options, name) for name in Design._fields})
    mdata = read_inputs(options, design)
    analysis = analyse(mdata, design)
    logger.info("Writing tables, figures and the report ...")
    figures = draw_figures(mdata, design, analysis, mapper)
    findings = findings_of(mdata)
    _save_tables(mdata, findings, folder / TABLES)
    write_report(mdata, findings, folder / REPORT)
    mdata.write(folder / DATA)
    (folder / FIGURES).mkdir()
    for name, content in figures:
        (folder / FIGURES / f"{name}.png").write_bytes(content)
    return Outcome(mdata, analysis, findings)


def print_summary(outcome: Outcome, out: Path) -> None:
    """Say what was found, what was left out, and where to look."""
    adata = outcome.mdata[keys.SPLICING]
    print(f"{adata.n_obs:,} cells, {adata.n_vars:,} events.")
    for test in outcome.findings:
        found = [
            f"{len(test.hits(level)):,} of {test.n_tested(level):,} tested {plural}"
            for level, plural in levels_of(adata).items()
        ]
        print(f"{test.key}: {found[0]} at {FDR:.0%} FDR; {' and '.join(found[1:])}.")
    for steps, reason in outcome.analysis.left_out.items():
        print(f"Left out {steps}: {reason}.")
    of_tests = (caution for test in outcome.findings for caution in test.record.params.get("cautions", []))
    for caution in dict.fromkeys(of_tests):
        print(f"Caution: {caution.removesuffix('.')}.")
    print(f"Open {out / REPORT}")


def _save_tables(mdata: MuData, findings: list[Finding], folder: Path) -> None:
    adata = mdata[keys.SPLICING]
    tables = {key: sp.get.results(mdata, key) for key in ("modality", "waypoints")}
    for test in findings:
        tables |= test.tables()
    if "differential" in tables:
        names = [name for name in store.tables(adata, "differential") if name is not None]
        by_group = sp.get.results(mdata, "differential", group=names)
        tables["differential_by_group"] = by_group.sort_values("group", kind="stable", ignore_index=True)
        tables["markers"] = sp.get.markers(mdata)
    cells = adata.obs
    if keys.RNA in mdata.mod:
        cells = cells.join(mdata[keys.RNA].obs.drop(columns=cells.columns, errors="ignore"))
    tables["cells"], tables["events"] = cells.rename_axis("cell"), adata.var.rename_axis("event")
    folder.mkdir()
    for name, table in tables.items():
        sp.io.write_table(table, folder / f"{name}.tsv")
    for test in findings:
        # A group's rows have a direction, which the test of all groups lacks.
        pair = two_groups(adata, test.key)
        table = sp.get.results(mdata, test.key, group=pair[-1]) if pair else test.rows
        if "chrom" in table:
            sp.io.write_table(table[table["pval_adj"] < FDR], folder / f"{test.key}_hits.bed")
