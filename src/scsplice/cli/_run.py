"""``scsplice run``: from junction files to tables, figures and a report."""

from argparse import Namespace
from itertools import product
from pathlib import Path

from mudata import MuData

import scsplice as sp
from scsplice._core import keys, store
from scsplice._core.messages import logger
from scsplice._report._findings import FDR
from scsplice.cli._figures import save_figures
from scsplice.cli._inputs import input_paths, read_inputs
from scsplice.cli._output import DATA, FIGURES, REPORT, TABLES, staged
from scsplice.cli._workflow import Analysis, Design, analyse
from scsplice.get._levels import levels_of
from scsplice.get._markers import two_groups


def run(options: Namespace) -> None:
    """Analyse the files that the options name."""
    about = {"version": sp.__version__, "options": vars(options)}
    with staged(options.out, input_paths(options), about) as folder:
        mdata, analysis = write_results(options, folder)
        about |= analysis._asdict()
    print_summary(mdata, analysis, options.out)


def write_results(options: Namespace, folder: Path) -> tuple[MuData, Analysis]:
    """Read, analyse, and write everything to `folder`."""
    design = Design(**{name: getattr(options, name) for name in Design._fields})
    mdata = read_inputs(options, design)
    analysis = analyse(mdata, design)
    logger.info("Writing tables, figures and the report ...")
    _save_tables(mdata, folder / TABLES)
    save_figures(mdata, design, analysis, folder / FIGURES)
    sp.report(mdata, folder / REPORT)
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
        found = []
        for level, plural in levels_of(adata).items():
            table = sp.get.results(mdata, test, level=level)
            found.append(f"{(table['pval_adj'] < FDR).sum():,} of {table['pval'].count():,} tested {plural}")
        print(f"{test}: {found[0]} at {FDR:.0%} FDR; {' and '.join(found[1:])}.")
    for steps, reason in analysis.left_out.items():
        print(f"Left out {steps}: {reason}.")
    of_tests = (caution for record in store.tests(adata).values() for caution in record.params.get("cautions", []))
    for caution in dict.fromkeys(of_tests):
        print(f"Caution: {caution.removesuffix('.')}.")
    print(f"Open {out / REPORT}")


def _save_tables(mdata: MuData, folder: Path) -> None:
    adata = mdata[keys.SPLICING]
    tables = {key: sp.get.results(mdata, key) for key in ("modality", "waypoints")}
    for test, level in product(store.tests(adata), levels_of(adata)):
        tables[test if level == "event" else f"{test}_by_{level}"] = sp.get.results(mdata, test, level=level)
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
    for test in store.tests(adata):
        # A group's rows have a direction, which the test of all groups lacks.
        pair = two_groups(adata, test)
        table = sp.get.results(mdata, test, group=pair[-1]) if pair else tables[test]
        if "chrom" in table:
            sp.io.write_table(table[table["pval_adj"] < FDR], folder / f"{test}_hits.bed")
