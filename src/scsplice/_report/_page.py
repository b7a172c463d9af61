"""Put the report together, and write it."""

import base64
import hashlib
import math
from importlib.resources import files
from os import PathLike
from pathlib import Path

from scsplice._core import keys, resolve, store
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.files import draft_of
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._report import _verdict
from scsplice._report._browsing import browsable
from scsplice._report._findings import FDR, Finding, best_rows, findings_of, tables_of, tabulate_modalities
from scsplice._report._methods import describe_methods
from scsplice._report._packing import downloads
from scsplice._report._paragraph import paragraph
from scsplice._report._pre_mrna import pre_mrna_differences
from scsplice.pl._colors import MODALITY_COLORS
from scsplice.pl._labels import event_labels

_TITLE = "Splicing report"
_N_TOP, _MOST_PICTURES = 10, 20
_ROOM = 9_000_000  # Characters for rows, pictures and downloads together
_SCRIPTS = ("picture.js", "search.js", "table.js", "page.js")


@converts_once
@shared_params
def report(data: Data, path: str | PathLike[str], *, title: str = _TITLE, n_top: int = _N_TOP) -> None:
    """Write one HTML file that says what changed and what the data can support, with all results to search.

    It runs no test, and changes nothing in the data. Steps that were not run are named as such. The page
    needs no network, and stays under 10 MB. :doc:`/report` says what it holds.

    Parameters
    ----------
    {data}
    path
        File to write, ending in ``.html``. An earlier one is replaced only once the new one is whole.
    title
        The page's heading.
    n_top
        How many of the best events have their picture open; at most 20. Any other hit opens its own on a click.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.kruskal(mdata, "group")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.report(mdata, pathlib.Path(folder) / "report.html", n_top=1)
    """
    check_range("n_top", n_top, 0, _MOST_PICTURES)
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise ValueError(f"{str(path)!r} is not the name of an HTML file. Give a path such as 'report.html'.")
    write_report(data, findings_of(data), path, title, n_top)


@converts_once
def write_report(data: Data, findings: list[Finding], path: Path, title: str = _TITLE, n_top: int = _N_TOP) -> None:
    """Write the report on findings that are at hand."""
    with draft_of(path) as draft:
        draft.write_text(_render(data, findings, title, n_top), encoding="utf-8", newline="\n")


def _render(data: Data, findings: list[Finding], title: str, n_top: int) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    adata, methods = resolve.splicing(data), describe_methods(data)
    support = _verdict.measure_support(data)
    source = "Psi alone" if not resolve.has_counts(adata) else "UMI counts" if resolve.is_umi(adata) else "reads"
    packed, tables = browsable(data, findings) if findings else None, tables_of(data, findings)
    room = _ROOM - (len(packed.rows) + len(packed.pictures) if packed else 0)
    saved = downloads({name: table for own in tables.values() for name, table in own.items()}, room)
    top = best_rows(findings, n_top)
    labels = event_labels(adata, adata.var_names.get_indexer([row["event"] for _, row in top]))
    style, *scripts = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.css", *_SCRIPTS))
    script = "\n".join(['"use strict";', *scripts])
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": _percent, "amount": _amount}
    return environment.get_template("report.html").render(
        title=title,
        n_cells=adata.n_obs,
        n_events=adata.n_vars,
        source=source,
        is_simulated=_is_simulated(data),
        support=support,
        verdict=_verdict.verdict(support),
        limits=_verdict,
        pre_mrna=pre_mrna_differences(data),
        modalities=tabulate_modalities(data),
        modality_colors={name: MODALITY_COLORS[name] for name in keys.MODALITIES},
        findings=findings,
        packed=packed,
        downloads={key: [saved[name] for name in own] for key, own in tables.items()},
        fdr=FDR,
        top=list(zip(labels, top, strict=True)),
        paragraph=paragraph(methods["steps"], findings, source),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **methods,
    )


def _is_simulated(data: Data) -> bool:
    parts = resolve.modalities(data).values()
    flags = [part.obs[keys.SIMULATED].astype(str).eq("True").any() for part in parts if keys.SIMULATED in part.obs]
    return any(flags) or any("simulate" in store.records(part) for part in parts)


def _percent(share: float) -> str:
    """Round to whole percents, but never to none or all."""
    if math.isnan(share):
        return "unknown"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _amount(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.1f}" if value < 10 else f"{value:,.0f}"
