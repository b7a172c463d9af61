"""The molecule model's technical parameters, fitted once and stored."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.block import Block
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations, junctions_per_isoform
from scsplice._core.messages import logger, warn
from scsplice._core.resolve import Data
from scsplice._core.rows import column_totals
from scsplice._events.retention import by_kind
from scsplice._math.molecules import cell_rates
from scsplice._math.molecules.bias import isoform_bias
from scsplice._math.molecules.technical import RateFit, Technical, fit_rate
from scsplice._math.summaries import Summary, summarise_all

TECHNICAL, FITTED_RATE, FITTED_READS = "technical", "fitted_coverage_rate", "fitted_reads"
_SAMPLE_EVENTS, _SAMPLE_ENTRIES, _CHECKED_EVENTS = 600, 500_000, 32
_TOLERATED_RATIO, _VAGUE_LOG2 = 1.5, 0.75


@converts_once
@shared_params
def fit_technical(data: Data, *, copy: bool = False) -> Data | None:
    """Fit the molecule model's technical parameters. Tools that need them do this by themselves, once.

    The coverage rate comes from `obs["coverage_rate"]`, else from the counts alone. A rate far below what the
    counts show would invent molecules, and with them bimodality, so it is scaled to fit; so is a rate from Census
    that is far above. The amplification spread is always estimated. UMI counts need neither.

    Parameters
    ----------
    {data}
    {copy}

    Returns
    -------
    Writes `obs["fitted_coverage_rate"]`, the parameters that :func:`scsplice.get.technical` returns, and
    `var["fitted_reads"]`, by which a later change of the counts is noticed.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.tl.fit_technical(mdata)
    >>> rates = mdata["splicing"].obs["fitted_coverage_rate"]
    """
    data = resolve.writable(data, copy)
    _fit(resolve.splicing(data), given_rates(data), store_fit=True)
    return data if copy else None


def technical_model(data: Data, *, store_fit: bool = True) -> Technical:
    """Return the stored parameters, fitting them first unless they match today's cells, counts and rates."""
    adata, given = resolve.splicing(data), given_rates(data)
    if not _is_current(adata, given):
        return _fit(adata, given, store_fit=store_fit)
    return stored_model(adata)


def retention_model(data: Data) -> Technical:
    """Return parameters fitted to the retained introns alone."""
    adata = resolve.splicing(data)
    kinds = by_kind(adata)
    return technical_model(data) if len(kinds) == 1 else _fit(adata[:, kinds[1]], given_rates(data), store_fit=False)


def stored_model(adata: AnnData) -> Technical:
    """Return the stored parameters as they are."""
    return Technical.restore(adata.obs[FITTED_RATE].to_numpy(dtype=float), store.records(adata)[TECHNICAL].params)


def given_rates(data: Data) -> pd.Series | None:
    """Return `obs["coverage_rate"]` where it applies, NaN for the cells on which Census failed."""
    adata = resolve.splicing(data)
    if resolve.is_umi(adata) or not resolve.has_column(data, keys.COVERAGE_RATE):
        return None
    rates = pd.Series(resolve.coverage_rates(data), index=adata.obs_names)
    if keys.COVERAGE_RATE in store.records(adata):
        rates = rates.mask(resolve.census_outliers(data))
    return rates


def _inputs(adata: AnnData, given: pd.Series | None) -> str:
    return f"{store.fingerprint(adata.obs_names if given is None else given)}:{resolve.is_umi(adata)}"


def _is_current(adata: AnnData, given: pd.Series | None) -> bool:
    record = store.records(adata).get(TECHNICAL)
    if not (record and record.params["inputs"] == _inputs(adata, given)):
        return False
    if FITTED_RATE not in adata.obs or FITTED_READS not in adata.var:
        return False
    # A fit outlives the removal of events, but not a change of their counts.
    events = np.arange(adata.n_vars)[:: adata.n_vars // _CHECKED_EVENTS + 1]
    reads = summarise_all(Observations(adata, events=events).collect()).reads
    return np.array_equal(reads, adata.var[FITTED_READS].to_numpy()[events])


def _fit(adata: AnnData, given: pd.Series | None, *, store_fit: bool) -> Technical:
    observations = Observations(adata)
    resolve.require_counts(adata, "The molecule model")
    if resolve.is_umi(adata):
        technical, source = Technical(np.ones(adata.n_obs), None, 0.0, 0.0), "UMIs"
        reads = sum(column_totals(adata.layers[name]).astype(np.int64) for name in (keys.INCLUSION, keys.EXCLUSION))
    else:
        is_fitted = np.isin(np.arange(adata.n_vars), by_kind(adata)[0])  # Retained introns count only when alone.
        per_cell, (n_cells, psi_sum, _, _, reads) = _depths(observations, is_fitted)
        if not reads.any():
            raise ValueError("No event has a read in any cell, so there is nothing to model. Check the input files.")
        relative = cell_rates.relative_rates(per_cell, n_cells[is_fitted])
        if given is not None:
            relative = given.fillna(pd.Series(relative * np.nanmedian(given / relative), given.index)).to_numpy()
        sample = Observations(adata, events=_telling_events(adata, n_cells * is_fitted, psi_sum)).collect()
        fit = fit_rate(sample, relative)
        scale, source = (fit.scale, "counts") if given is None else _check_given_rate(adata, fit)
        if source == "counts" and fit.log2_error > _VAGUE_LOG2:
            logger.warning(
                f"These {adata.n_vars:,} events fix the coverage rate only to within a factor of "
                f"{4**fit.log2_error:.0f}, so modalities are less certain. Fit on all events first, then subset."
            )
        spread = float(np.hypot(fit.event_spread, fit.log2_error if scale == fit.scale else 0))
        technical = Technical(relative * scale, fit.amplification, spread, isoform_bias(sample))
        logger.info(f"Coverage rate, from {source}: median {np.median(technical.rates):.2g} reads per molecule.")
    if store_fit:
        params = technical.stored() | {"source": source, "inputs": _inputs(adata, given)}
        store.record(adata, TECHNICAL, tool="fit_technical", params=params)
        adata.obs[FITTED_RATE], adata.var[FITTED_READS] = technical.rates, reads
    return technical


def _depths(observations: Observations, is_fitted: np.ndarray) -> tuple[np.ndarray, Summary]:
    """Return each cell's totals over the fitted events, and a summary of every event."""
    per_cell, per_event = np.zeros(()), []

    def kernel(block: Block) -> tuple[np.ndarray, Summary]:
        own = block if is_fitted.all() else block.of_events(np.flatnonzero(is_fitted[block.events]))
        return cell_rates.totals(own), summarise_all(block)

    for of_cells, totals in observations.each(kernel, "Depth"):
        per_cell = per_cell + of_cells
        per_event.append(totals)
    return per_cell, Summary._make(map(np.concatenate, zip(*per_event, strict=True)))


def _telling_events(adata: AnnData, n_cells: np.ndarray, psi_sum: np.ndarray) -> np.ndarray:
    """Choose events of one kind, across all depths, preferring those that show both isoforms."""
    minor = np.minimum(psi_sum, n_cells - psi_sum)
    for candidates in ((n_cells >= 10) & (minor >= 0.1 * n_cells), n_cells >= 10, n_cells > 0):
        if candidates.sum() >= 30:
            break
    kinds = np.column_stack(junctions_per_isoform(adata))
    distinct, counts = np.unique(kinds[candidates], axis=0, return_counts=True)
    events = np.flatnonzero(candidates & (kinds == distinct[counts.argmax()]).all(axis=1))
    events = events[np.lexsort([psi_sum[events], n_cells[events]])]
    wanted = np.clip(_SAMPLE_ENTRIES // n_cells[events].mean(), 100, _SAMPLE_EVENTS)
    return np.unique(events[np.linspace(0, len(events) - 1, int(wanted)).round().astype(int)])


def _check_given_rate(adata: AnnData, fit: RateFit) -> tuple[float, str]:
    """Return the factor to apply to the given rates, and where the result comes from."""
    from_census = keys.COVERAGE_RATE in store.records(adata)
    if abs(np.log2(fit.scale)) < np.log2(_TOLERATED_RATIO) + 2 * fit.log2_error:
        return 1.0, "Census" if from_census else "obs['coverage_rate']"
    finding = f"The counts show a coverage rate {fit.scale:.2g} times that in `obs['coverage_rate']`."
    if from_census:
        logger.info(f"{finding} Census often misjudges molecules, so the model follows the counts.")
    elif fit.scale > 1:
        warn(f"{finding} Too low a rate invents bimodality, so the model follows the counts.")
    else:
        logger.warning(f"{finding} Yours is kept. Delete it to decide more events.")
        return 1.0, "obs['coverage_rate']"
    return fit.scale, "the given rates, scaled to the counts"
