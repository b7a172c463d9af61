"""``scsplice run``: from junction files to tables, figures and a report."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from mudata import MuData

import scsplice as sp
from scsplice._core import keys, resolve, store
from scsplice._core.messages import logger
from scsplice._report._findings import FDR
from scsplice.cli._figures import save_figures
from scsplice.cli._inputs import input_paths, read_inputs
from scsplice.cli._output import DATA, FIGURES, REPORT, TABLES, staged
from scsplice.cli._workflow import Analysis, Design, analyse


def run(options: Namespace) -> None:
    """Analyse the files that the options name."""
    about = {"version": sp.__version__, "options": vars(options)}
    with staged(options.out, input_paths(options), about) as folder:
        mdata, analysis = write_results(options, folder)
        about |= analysis._asdict()
    print_summary(mdata, analysis, options.out)


def write_results(options: Namespace, folder: Path) -> tuple[MuData, Analysis]:
    """Read, analyse, and write everything to `folder`."""
    design = Design(options.groupby, options.replicate, options.covariates, options.pseudotime)
    mdata = read_inputs(options, design)
    analysis = analyse(mdata, design)
    logger.info("Writing tables, figures and the report ...")
    _save_tables(mdata, analysis.groupby, folder / TABLES)
    save_figures(mdata, design, analysis, folder / FIGURES)
    sp.report(mdata, folder / REPORT, title=". Caution: ".join(["Splicing report", *analysis.cautions]))
    mdata.write(folder / DATA)
    return mdata, analysis


def significant(mdata: MuData, test: str) -> list[str]:
    """Return the events that a test finds, best first."""
    table = sp.get.results(mdata, test)
    return table.loc[table["pval_adj"] < FDR, "event"].tolist()


def print_summary(mdata: MuData, analysis: Analysis, out: Path) -> None:
    """Say what was found, what was left out, and where to look."""
    adata = mdata[keys.SPLICING]
    print(f"{adata.n_obs:,} cells, {adata.n_vars:,} events.")
    for test in store.tests(adata):
        n_tested = sp.get.results(mdata, test)["pval"].count()
        print(f"{test}: {len(significant(mdata, test)):,} of {n_tested:,} tested events at {FDR:.0%} FDR.")
    for steps, reason in analysis.left_out.items():
        print(f"Left out {steps}: {reason}.")
    for caution in analysis.cautions:
        print(f"Caution: {caution}.")
    print(f"Open {out / REPORT}")


def _save_tables(mdata: MuData, groupby: str | None, folder: Path) -> None:
    adata = mdata[keys.SPLICING]
    tables = {key: sp.get.results(mdata, key) for key in ("modality", "waypoints", *store.tests(adata))}
    if "differential" in tables:
        by_group = [sp.get.results(mdata, "differential", group=name) for name in resolve.groups(mdata, groupby).names]
        tables["differential_by_group"] = pd.concat(by_group, ignore_index=True)
    cells = adata.obs
    if keys.RNA in mdata.mod:
        cells = cells.join(mdata[keys.RNA].obs.drop(columns=cells.columns, errors="ignore"))
    tables["cells"], tables["events"] = cells.rename_axis("cell"), adata.var.rename_axis("event")
    folder.mkdir()
    for name, table in tables.items():
        sp.io.write_table(table, folder / f"{name}.tsv")
