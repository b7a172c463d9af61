"""The 2020 paper's sweeps: how capture and expression decide what a cell shows of its Psi."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.docs import shared_params
from scsplice._core.parallel import progress, thread_map
from scsplice.get._psi import psi as observed_psi
from scsplice.sim import _library as library
from scsplice.sim._options import Seed, check_options
from scsplice.sim._simulate import simulate
from scsplice.sim._transcription import draw_kinetics, draw_rates

_TOLERANCE = 0.01  # The paper's sweeps count Psi this near to 0 or 1 as binary.


@shared_params
def sweep_capture(
    capture: float | Sequence[float] = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25),
    *,
    n_genes: int = 500,
    n_cells: int = 30,
    repeats: int = 30,
    depth: float = library.PAPER_DEPTH,
    rng: Seed = None,
) -> pd.DataFrame:
    """Measure binary observations by capture rate, when Psi is exactly 0.5 (Buen Abad Najar et al. 2020).

    Parameters
    ----------
    capture
        Capture rates to try. The paper tries 0.01 to 0.25 in steps of 0.01.
    n_genes, n_cells, depth
        Size of each run, and its mean reads per cell. The paper has 300 cells.
    repeats
        Runs to average, each with new genes.
    {rng}

    Returns
    -------
    A row per `capture` and gene `rank` (1 has the most molecules), with the means of `molecules` in a cell,
    junction `reads`, `observed_share` and `binary_share`.

    Examples
    --------
    >>> table = sp.sim.sweep_capture([0.02, 0.2], n_genes=50, repeats=2, rng=0)
    >>> table.groupby("capture")["binary_share"].mean().is_monotonic_decreasing
    True
    """
    captures = _settings("capture", capture)
    check_options(n_genes=n_genes, n_cells=n_cells, repeats=repeats, depth=depth)

    def run(random: np.random.Generator) -> pd.DataFrame:
        molecules = random.poisson(draw_rates(draw_kinetics(n_genes, random), n_cells, random))
        molecules = molecules[:, np.argsort(-molecules.sum(axis=0))]
        isoforms = np.stack([molecules // 2] * 2, axis=-1)
        genes = pd.DataFrame({"rank": np.arange(1, n_genes + 1), "molecules": molecules.mean(axis=0)})
        transcripts = library.draw_transcripts(n_genes, random)
        return pd.concat(
            genes.assign(capture=rate, **_measure(isoforms, transcripts, rate, depth, random)) for rate in captures
        )

    return _average(run, ["capture", "rank"], repeats, rng)


@shared_params
def sweep_expression(
    psi: float | Sequence[float] = (0.1, 0.2, 0.5),
    *,
    capture: float = 0.1,
    n_genes: int = 500,
    n_cells: int = 30,
    repeats: int = 30,
    depth: float = library.PAPER_DEPTH,
    rng: Seed = None,
) -> pd.DataFrame:
    """Measure binary observations by the molecules in a cell (Buen Abad Najar et al. 2020).

    The first gene has one molecule in every cell, the second two, and so on.

    Parameters
    ----------
    psi
        True Psi values to try. The paper tries 0.05 to 0.5 in steps of 0.01.
    capture
        Share of the molecules that reach the library.
    n_genes, n_cells, depth
        Size of each run, and its mean reads per cell. The paper has 300 cells.
    repeats
        Runs to average, each with new transcript lengths.
    {rng}

    Returns
    -------
    A row per `psi` and number of `molecules`, with the means of junction `reads`, `observed_share` and `binary_share`.

    Examples
    --------
    >>> sp.sim.sweep_expression(0.5, n_genes=50, repeats=2, rng=0).shape
    (50, 5)
    """
    levels = _settings("psi", psi)
    check_options(capture=capture, n_genes=n_genes, n_cells=n_cells, repeats=repeats, depth=depth)
    genes = pd.DataFrame({"molecules": np.arange(1, n_genes + 1)})
    molecules = np.tile(genes["molecules"], (n_cells, 1))

    def run(random: np.random.Generator) -> pd.DataFrame:
        transcripts, tables = library.draw_transcripts(n_genes, random), []
        for level in levels:
            isoforms = library.splice(molecules, level, random)
            tables.append(genes.assign(psi=level, **_measure(isoforms, transcripts, capture, depth, random)))
        return pd.concat(tables)

    return _average(run, ["psi", "molecules"], repeats, rng)


def half_binary(table: pd.DataFrame) -> pd.Series:
    """Return, for each Psi, the molecules in a cell at which half of the observations are binary.

    It is read off the nearest falling curve, and is NaN where that curve does not cross one half.

    Parameters
    ----------
    table
        The result of :func:`sweep_expression`.

    Examples
    --------
    >>> table = pd.DataFrame({"psi": 0.5, "molecules": [10, 20, 30], "binary_share": [0.9, 0.6, 0.4]})
    >>> sp.sim.half_binary(table).round().tolist()
    [25.0]
    """
    from scipy.optimize import isotonic_regression

    crossings = {}
    for level, rows in table.dropna(subset="binary_share").sort_values("molecules").groupby("psi"):
        fitted = isotonic_regression(rows["binary_share"], increasing=False).x
        steps = rows["molecules"].groupby(fitted).mean()
        crossings[level] = np.interp(0.5, steps.index, steps, left=np.nan, right=np.nan)
    return pd.Series(crossings, name="molecules", dtype=float).rename_axis("psi")


@shared_params
def sweep_error(
    capture: float | Sequence[float] = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5),
    *,
    regime: Literal["unimodal", "bimodal"] = "unimodal",
    n_genes: int = 1500,
    n_cells: int = 300,
    rng: Seed = None,
) -> pd.DataFrame:
    """Measure how far the mean and variance of observed Psi are from the truth, by capture rate.

    Parameters
    ----------
    capture
        Capture rates at which to sequence the same cells.
    regime, n_genes, n_cells
        As in :func:`simulate`.
    {rng}

    Returns
    -------
    A row per `capture` and alternative `event`. `mean_error` and `variance_error` are observed minus true, over
    cells, and NaN where too few are observed.

    Examples
    --------
    >>> table = sp.sim.sweep_error([0.02, 0.5], n_genes=60, n_cells=50, rng=0)
    >>> bool(table["variance_error"].median() > 0)
    True
    """
    captures, seed = _settings("capture", capture), int(np.random.default_rng(rng).integers(2**63))
    tables = []
    with progress(len(captures), "Capture rates") as bar:
        for rate in captures:
            adata = simulate(n_cells=n_cells, n_genes=n_genes, regime=regime, capture=rate, rng=seed)[keys.SPLICING]
            events = adata.var_names[adata.var["truth"] == "alternative"]
            seen, true = observed_psi(adata, events), adata.to_df("true_psi")[events]
            errors = {"mean_error": seen.mean() - true.mean(), "variance_error": seen.var() - true.var()}
            tables.append(pd.DataFrame({"capture": rate, "event": events, **errors}))
            bar.update()
    return pd.concat(tables, ignore_index=True)


def _settings(name: str, values: float | Sequence[float]) -> list[float]:
    distinct = np.unique(np.asarray(values, dtype=float)).tolist()
    if not distinct:
        raise ValueError(f"`{name}` is empty. Give at least one value to try.")
    for value in distinct:
        check_options(**{name: value})
    return distinct


def _measure(
    isoforms: np.ndarray, transcripts: library.Transcripts, capture: float, depth: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Sequence the cells, and summarise each gene's event."""
    captured, depths = library.draw_captured(isoforms, capture, rng), library.draw_depths(depth, len(isoforms), rng)
    reads = rng.poisson(library.expected_reads(captured, transcripts, depths, rng))
    inclusion, exclusion = np.moveaxis(library.draw_event_reads(reads, transcripts, rng), -1, 0)
    observed = inclusion + exclusion > 0
    with np.errstate(invalid="ignore"):
        minor_share = np.minimum(inclusion, 2 * exclusion) / (inclusion + 2 * exclusion)
        binary_share = (minor_share <= _TOLERANCE).sum(axis=0) / observed.sum(axis=0)
    mean_reads = (inclusion + exclusion).mean(axis=0)
    return {"reads": mean_reads, "observed_share": observed.mean(axis=0), "binary_share": binary_share}


def _average(
    run: Callable[[np.random.Generator], pd.DataFrame], by: list[str], repeats: int, rng: Seed
) -> pd.DataFrame:
    runs = thread_map(run, np.random.default_rng(rng).spawn(repeats), "Runs")
    return pd.concat(runs).groupby(by, as_index=False).mean()
