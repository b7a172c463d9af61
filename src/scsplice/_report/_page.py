"""Put the report together, and write it."""

import base64
import hashlib
import math
from importlib.resources import files
from os import PathLike
from pathlib import Path

from scsplice._core import keys, resolve
from scsplice._core.docs import shared_params
from scsplice._core.files import draft_of
from scsplice._core.messages import check_range
from scsplice._core.resolve import Data
from scsplice._report import _verdict
from scsplice._report._findings import FDR, tabulate_hits, tabulate_modalities
from scsplice._report._methods import describe_methods
from scsplice._report._pictures import draw_top_events
from scsplice.pl._colors import MODALITY_COLORS

_MOST_PICTURES = 20


@shared_params
def report(data: Data, path: str | PathLike[str], *, title: str = "Splicing report", n_top: int = 10) -> None:
    """Write one HTML file that says what the data can support, and shows the stored results.

    It runs no test, and changes nothing in the data. Steps that were not run are named as such. The page
    needs no network, and lists at most 10,000 hits, shared equally between the stored tests.

    Parameters
    ----------
    {data}
    path
        File to write, ending in ``.html``. An earlier one is replaced only once the new one is whole.
    title
        The page's heading.
    n_top
        How many of the best events get a picture; at most 20.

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
    with draft_of(path) as draft:
        draft.write_text(_render(data, title, n_top), encoding="utf-8", newline="\n")


def _render(data: Data, title: str, n_top: int) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    adata, methods = resolve.splicing(data), describe_methods(data)
    support, tests = _verdict.measure_support(data), tabulate_hits(adata)
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.css", "report.js"))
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
        source="Psi alone" if not resolve.has_counts(adata) else "UMI counts" if resolve.is_umi(adata) else "reads",
        support=support,
        verdict=_verdict.verdict(support),
        limits=_verdict,
        modalities=tabulate_modalities(adata),
        modality_colors={name: MODALITY_COLORS[name] for name in keys.MODALITIES},
        tests=tests,
        fdr=FDR,
        pictures=draw_top_events(data, tests, n_top),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **methods,
    )


def _percent(share: float) -> str:
    """Round to whole percents, but never to none or all."""
    if math.isnan(share):
        return "unknown"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _amount(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.1f}" if value < 10 else f"{value:,.0f}"
