"""Flag the observations whose junction reads fit an event's two isoforms."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.block import Block, Columns
from scsplice._core.checks import as_counts
from scsplice._core.columns import by_column, take
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import JUNCTION_SOURCE, check_range
from scsplice._events.axis import on_axis
from scsplice._events.boundaries import beside_junctions
from scsplice._events.counting import matched_columns, picking
from scsplice._events.members import from_var
from scsplice._math.junction_cases import FOREIGN, Junctions, junction_cases
from scsplice.tl._filters import write_flags


@shared_params
def filter_junctions(
    data: MuData,
    *,
    min_reads: float = 10,
    max_imbalance: float = 10,
    cases: bool = False,
    key_added: str = keys.COMPATIBLE,
    copy: bool = False,
) -> MuData | None:
    """Flag the observations to which outrigger gives a Psi (Song et al. 2017).

    An observation fails if it has too few reads, if one junction of an isoform has far more reads than the other,
    or if mutually exclusive exons are spliced to each other or both skipped.

    Parameters
    ----------
    data
        The MuData, with `junctions` and `splicing`.
    min_reads
        Reads at which a junction counts as used.
    max_imbalance
        Largest ratio between the reads, plus one, on an isoform's two junctions.
    cases
        Whether to store outrigger's case, from 1 to 11, for every observation.
    {key_added}
    {copy}

    Returns
    -------
    Writes `layers[key_added]`, sparse and boolean, for the `mask` of tools and plots. Nothing is deleted. With
    `cases`, also writes the sparse `layers[key_added + "_case"]`, which is 0 where neither isoform has a read.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.tl.filter_junctions(mdata)
    >>> compatible_psi = sp.get.psi(mdata, mask="compatible")
    """
    check_range("min_reads", min_reads)
    check_range("max_imbalance", max_imbalance)
    data = resolve.writable(data, copy)
    adata = resolve.splicing(data)
    observations = Observations(adata)
    resolve.require_counts(adata, "The junction filter")
    junctions_of = _junction_lookup(data)

    def judge(block: Block) -> tuple[np.ndarray, np.ndarray]:
        return junction_cases(block, junctions_of(block.events), float(min_reads), float(max_imbalance))

    params = {"min_reads": min_reads, "max_imbalance": max_imbalance}
    write_flags(adata, observations, [lambda block: judge(block)[1]], key_added, tool="filter_junctions", params=params)
    adata.layers.pop(f"{key_added}_case", None)  # It would belong to an earlier run.
    if cases:
        parts = observations.each(lambda block: block.matrix(judge(block)[0]), "Cases")
        adata.layers[f"{key_added}_case"] = sparse.hstack(list(parts), format="csc")
    return data if copy else None


def _junction_lookup(mdata: MuData) -> Callable[[np.ndarray], Junctions]:
    """Make the function that fetches the junctions of some events."""
    adata, junctions = resolve.splicing(mdata), resolve.modality(mdata, keys.JUNCTIONS)
    rows = resolve.rows(adata.obs_names, junctions, JUNCTION_SOURCE)
    if (rows < 0).any():
        raise ValueError(
            f"{JUNCTION_SOURCE} lacks {(rows < 0).sum():,} cells of 'splicing'. Subset both to the same cells."
        )
    junctions = beside_junctions(junctions, mdata.mod.get(keys.BOUNDARIES))
    events, contigs = from_var(adata.var, junctions.var)
    members = pd.concat([events.members, _foreign_introns(events.members)], ignore_index=True)
    n_ranks = members["rank"].max() + 1
    slots = np.arange(3 * n_ranks * adata.n_vars).reshape(adata.n_vars, -1)
    matched = matched_columns(members, on_axis(junctions.var, contigs))
    slot = slots[matched["event"], matched["isoform"] * n_ranks + matched["rank"]]
    picks = picking(matched.assign(event=slot), junctions.n_vars, slots.size)
    main = members[members["main"]]
    sizes = np.bincount(3 * main["event"] + main["isoform"], minlength=3 * adata.n_vars).reshape(-1, 3)
    counts, n_rows = by_column(junctions.X), junctions.n_obs

    def junctions_of(events: np.ndarray) -> Junctions:
        pick = Columns.of(picks[:, slots[events].ravel()])
        needed, places = np.unique(pick.rows, return_inverse=True)
        # This runs inside a task, which must not wait for the cluster.
        part = as_counts(take(counts, needed, scheduler="synchronous"), JUNCTION_SOURCE)
        return Junctions(Columns.of(part), pick._replace(rows=places), sizes[events], rows, n_rows)

    return junctions_of


def _foreign_introns(introns: pd.DataFrame) -> pd.DataFrame:
    """Return the junctions that skip both of two mutually exclusive exons, and those that join them."""
    paired = introns[introns["main"] & (introns.groupby("event")["main"].transform("sum") == 4)]
    before, after = (paired[paired["rank"] == rank].groupby("event") for rank in (0, 1))
    place = before[["main"]].first().assign(isoform=FOREIGN)
    neither = place.assign(start=before["start"].min(), end=after["end"].max(), rank=0)
    both = place.assign(start=after["start"].min(), end=before["end"].max(), rank=1)
    return pd.concat([neither, both]).reset_index()
