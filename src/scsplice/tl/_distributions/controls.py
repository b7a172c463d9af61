"""Controls for modalities: label the events again after shuffling, or after adding noise."""

import inspect
import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.block import Block
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations, junctions_per_isoform
from scsplice._core.messages import check_range, logger
from scsplice._core.parallel import progress
from scsplice._core.resolve import Data
from scsplice._math import perturb
from scsplice._math.perturb import Entries
from scsplice._math.summaries import share
from scsplice._model.technical import FITTED_RATE, FITTED_READS
from scsplice.tl._distributions.labels import UNDETERMINED, Labels, stored_labels
from scsplice.tl._modality import modality

MAX_OBSERVATIONS = 5_000_000
_KEPT = (keys.UMI, keys.RECORDS)


@shared_params
def permuted_modalities(
    data: Data, *, key: str = "modality", n_rounds: int = 100, rng: int | np.random.Generator | None = 0
) -> pd.DataFrame:
    """Compare each modality's share of events with its share in shuffled data (Song et al. 2017).

    In each group, the matrix of cells x labelled events is shuffled as a whole, missing entries included, and
    labelled again as `key` was. Counts move in pairs, between events with the same numbers of junctions. The shuffle
    pools all events, so it gives `bimodal` whenever both 0 and 1 are common: it is no test of sampling noise.
    Past 5 million observations, a random sample of the events is used.

    Parameters
    ----------
    {data}
    {key}
    n_rounds
        Shuffles, each of which runs :func:`modality` once. The paper makes 1,000.
    {rng}

    Returns
    -------
    A row per `group` and `modality`: the `observed` share, the mean `permuted` share, and `permuted_low` and
    `permuted_high`, which span 95% of the rounds.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> sp.tl.permuted_modalities(mdata, n_rounds=5).shape
    (10, 6)
    """
    generator = np.random.default_rng(rng)
    template, labels, entries = _labelled_observations(data, key, n_rounds, generator)
    kinds = np.unique(np.column_stack(junctions_per_isoform(template)), axis=0, return_inverse=True)[1].reshape(-1, 1)
    kinds, codes, names = np.where(labels.codes >= 0, kinds, -1), labels.cells(template), labels.modalities()

    def shares(found: np.ndarray) -> np.ndarray:
        counts = (found[..., None] == np.arange(len(names))).sum(axis=0)
        return share(counts, counts.sum(axis=1, keepdims=True)).ravel()

    rounds = []
    with progress(n_rounds, "Shuffles") as bar:
        for _ in range(n_rounds):
            rounds.append(shares(_relabel(template, labels, perturb.shuffle(entries, codes, kinds, generator))))
            bar.update()
    permuted = pd.DataFrame(rounds)
    return _by_group_and_modality(labels).assign(
        observed=shares(labels.codes),
        permuted=permuted.mean(),
        permuted_low=permuted.quantile(0.025),
        permuted_high=permuted.quantile(0.975),
    )


@shared_params
def modality_robustness(
    data: Data,
    noise: Iterable[float] = (0.05, 0.1, 0.25, 0.5, 0.75),
    *,
    key: str = "modality",
    n_rounds: int = 3,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Measure how well labels last when some observations are replaced by noise (Song et al. 2017).

    A replaced observation gets a Psi drawn evenly from 0 to 1, and the events are labelled again as `key` was. For the
    molecule model it keeps its number of reads, which are dealt between the isoforms anew.
    Past 5 million observations, a random sample of the events is used.

    Parameters
    ----------
    {data}
    noise
        Shares of the observations to replace.
    {key}
    n_rounds
        Repeats at each share, each of which runs :func:`modality` once.
    {rng}

    Returns
    -------
    A row per `noise`, `group` and original `modality`: `n_events`, and the shares of them that are `unchanged`,
    `switched` to another modality, or `undetermined`. Events that were undetermined at the start are left out.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, rng=0)
    >>> sp.tl.modality(mdata, "group", method="anchor")
    >>> float(sp.tl.modality_robustness(mdata, [0.0])["unchanged"].min())
    1.0
    """
    levels, generator = np.atleast_1d(noise if np.isscalar(noise) else list(noise)), np.random.default_rng(rng)
    for level in levels:
        check_range("noise", level, 0, 1)
    template, labels, entries = _labelled_observations(data, key, n_rounds, generator)
    junctions, keep_reads = np.stack(junctions_per_isoform(template)), labels.params["method"] == "molecules"
    was = labels.codes[..., None] == np.arange(len(labels.modalities()))
    n_events, tables = was.sum(axis=0).ravel(), []
    with progress(len(levels) * n_rounds, "Noise") as bar:
        for level in levels:
            totals = np.zeros((3, len(n_events)))
            for _ in range(n_rounds):
                now = _relabel(template, labels, perturb.add_noise(entries, level, junctions, keep_reads, generator))
                same, unsure = now == labels.codes, now == UNDETERMINED
                totals += [(was & fate[..., None]).sum(axis=0).ravel() for fate in (same, ~same & ~unsure, unsure)]
                bar.update()
            fates = dict(
                zip(("unchanged", "switched", "undetermined"), share(totals, n_events * n_rounds), strict=True)
            )
            tables.append(_by_group_and_modality(labels).assign(noise=float(level), n_events=n_events, **fates))
    return pd.concat(tables).query("n_events > 0 and modality != 'undetermined'").reset_index(drop=True)


def _by_group_and_modality(labels: Labels) -> pd.DataFrame:
    levels = [pd.CategoricalIndex(names, categories=names) for names in (labels.groups, labels.modalities())]
    return pd.MultiIndex.from_product(levels, names=["group", "modality"]).to_frame(index=False)


def _labelled_observations(
    data: Data, key: str, n_rounds: int, rng: np.random.Generator
) -> tuple[AnnData, Labels, Entries]:
    """Return the labelled events without any values, their labels, and the observations behind those."""
    if n_rounds < 1:
        raise ValueError(f"`n_rounds` must be at least 1, not {n_rounds}.")
    adata, labels = resolve.splicing(data), stored_labels(data, key, with_cells=True)
    codes, mask = labels.cells(data), labels.params["mask"]
    events = np.flatnonzero((labels.codes >= 0).any(axis=1))
    if not len(events):
        raise ValueError(f"No event has a label in {key!r}. Run `sp.tl.modality` with a lower `min_cells`.")
    sizes = Observations(adata, mask=mask, cells=codes >= 0).map(lambda block: np.diff(block.indptr), "Counting")
    if (total := sizes[events].sum()) > MAX_OBSERVATIONS:
        events = np.sort(rng.choice(events, max(1, len(events) * MAX_OBSERVATIONS // total), replace=False))
        logger.info(f"Using a random sample of {len(events):,} labelled events.")
    observations = Observations(adata, mask=mask, cells=codes >= 0, events=events)

    def labelled(block: Block) -> Entries:
        kept = block.select(labels.codes[block.per_entry(block.events), codes[block.cells]] >= 0)
        return perturb.entries_of(kept._replace(events=np.searchsorted(events, kept.events)), observations.has_counts)

    entries = Entries(*map(np.hstack, zip(*observations.each(labelled, "Observations"), strict=True)))
    obs = adata.obs.filter([keys.COVERAGE_RATE, FITTED_RATE]).assign(
        group=pd.Categorical.from_codes(codes, labels.groups)
    )
    var = adata.var.filter([keys.N_INCLUSION, keys.N_EXCLUSION]).iloc[events]
    template = AnnData(obs=obs, var=var.copy(), uns={name: adata.uns[name] for name in _KEPT if name in adata.uns})
    params = labels.params | {"groupby": "group", "mask": None}
    return template, Labels(labels.codes[events], labels.groups, params), entries


def _relabel(template: AnnData, labels: Labels, entries: Entries) -> np.ndarray:
    """Label other observations with the same method and options, giving events x groups codes."""
    changed, places = template.copy(), (entries.cells, entries.events)
    if len(entries.values) == 2:
        for name, counts in zip((keys.INCLUSION, keys.EXCLUSION), entries.values, strict=True):
            changed.layers[name] = sparse.csc_matrix((counts, places), shape=changed.shape)
        # The molecule model's fit describes the experiment, so it is marked as holding for these counts too.
        changed.var[FITTED_READS] = np.bincount(entries.events, entries.values.sum(axis=0), changed.n_vars)
    else:
        psi = np.full(changed.shape, np.nan, order="F")
        psi[places] = entries.values[0]
        changed.layers[keys.PSI] = psi
    options = {name: value for name, value in labels.params.items() if name in inspect.signature(modality).parameters}
    level = logger.level
    logger.setLevel(logging.ERROR)  # The user has heard it all once, from the real run.
    try:
        modality(changed, **options)
    finally:
        logger.setLevel(level)
    found = stored_labels(changed, "modality")
    absent = np.full(changed.n_vars, -1)
    return np.column_stack([found.of(group) if group in found.groups else absent for group in labels.groups])
