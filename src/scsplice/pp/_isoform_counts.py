"""Count the isoforms of events from junction counts."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import columns, keys, resolve
from scsplice._core.checks import as_counts
from scsplice._core.container import new_splicing
from scsplice._core.coordinates import parse_junctions, standard_contigs
from scsplice._core.messages import JUNCTION_SOURCE, logger, some
from scsplice._math.column_sums import sum_columns
from scsplice._math.splice_graph import is_among

# Columns of `sp.pp.calculate_qc_metrics`, which are wrong for other counts.
_QC = ["total_reads", "n_observed", "observed_share", "binary_share", "mean_psi", "testable", "well_covered"]


def _count_isoform(counts: Any, junctions: Sequence[sparse.csc_matrix], *, umi: bool) -> sparse.csc_matrix:
    """Count one isoform, given a 0/1 matrix of columns x events for its first, second, ... junction."""
    counts = as_counts(counts, JUNCTION_SOURCE)
    # One molecule can be seen on both junctions of an isoform.
    parts = [sum_columns(counts, pick) for pick in (junctions if umi else [sum(junctions)])]
    return as_counts(reduce(sparse.csc_matrix.maximum, parts), "The sum over an isoform's junctions")


def event_introns(events: pd.DataFrame) -> pd.DataFrame:
    """List the junctions of events, with `isoform` (0 for inclusion) and their `rank` in it, in genome order."""
    isoforms = []
    for isoform, column in enumerate((keys.INCLUSION_JUNCTIONS, keys.EXCLUSION_JUNCTIONS)):
        introns = parse_junctions(events[column] if column in events else pd.Series([], dtype=object))
        if len(lacking := events.index[np.bincount(introns["event"], minlength=len(events)) == 0]):
            raise ValueError(
                f"The events {some(lacking, 3)} have no junctions, as `chrom:start-end:strand`, in `var[{column!r}]`. "
                "Take events from `sp.pp.find_events` or `sp.io.read_events`."
            )
        introns = introns.sort_values(["event", "start"])
        isoforms.append(introns.assign(isoform=isoform, rank=introns.groupby("event").cumcount()))
    return pd.concat(isoforms, ignore_index=True)


def junction_columns(junctions: pd.DataFrame, introns: pd.DataFrame, n_events: int) -> list[list[sparse.csc_matrix]]:
    """Match introns to the `var` of `junctions`: for each isoform and rank, a matrix of columns x events."""
    place = ["chrom", "start", "end"]
    nearby = np.flatnonzero(is_among(junctions["start"], introns["start"]))
    offered = junctions[[*place, "strand"]].iloc[nearby].assign(column=nearby)
    offered, wanted = (each.assign(chrom=standard_contigs(each["chrom"])) for each in (offered, introns))
    pairs = wanted.merge(offered, on=place, suffixes=("", "_seen"))
    strand, seen = pairs["strand"].to_numpy(dtype=object), pairs["strand_seen"].to_numpy(dtype=object)
    # Reads of unknown strand go to the strand that asks for them, and to + alone if both do.
    claimed = pairs["column"].isin(pairs["column"][strand == "+"]).to_numpy()
    pairs = pairs[(strand == seen) | (strand == ".") | ((seen == ".") & ~claimed) | ((seen == ".") & (strand == "+"))]

    def matrix(isoform: int, rank: int) -> sparse.csc_matrix:
        chosen = pairs[(pairs["isoform"] == isoform) & (pairs["rank"] == rank)]
        entries = (np.ones(len(chosen), dtype=np.int32), (chosen["column"], chosen["event"]))
        return sparse.csc_matrix(entries, shape=(len(junctions), n_events))

    ranks = range(introns["rank"].to_numpy().max(initial=1) + 1)
    return [[matrix(isoform, rank) for rank in ranks] for isoform in np.union1d([0, 1], introns["isoform"])]


def counted_events(junctions: AnnData, events: pd.DataFrame, introns: pd.DataFrame, obs: pd.DataFrame) -> AnnData:
    """Make the `splicing` modality for some events and their `event_introns`, in all cells of `junctions`."""
    umi = resolve.is_umi(junctions)
    inclusion, exclusion = (
        columns.products(partial(_count_isoform, umi=umi), junctions.X, picks)
        for picks in junction_columns(junctions.var, introns, len(events))
    )
    sizes = {
        name: np.bincount(introns["event"][introns["isoform"] == isoform], minlength=len(events))
        for isoform, name in enumerate((keys.N_INCLUSION, keys.N_EXCLUSION))
    }
    return new_splicing(inclusion, exclusion, obs=obs, var=events.assign(**sizes), umi=umi)


def inherited_obs(mdata: MuData) -> pd.DataFrame:
    """Return the cell annotation for a new `splicing`: that of `junctions`, and of the one that it replaces."""
    obs = mdata[keys.JUNCTIONS].obs.copy()
    if keys.SPLICING in mdata.mod:
        logger.info("Replacing 'splicing': its cell annotation is kept, but filters and tools must run again.")
        earlier = without_qc(resolve.modality(mdata, keys.SPLICING).obs)
        for name, values in earlier.items():
            if name not in obs or not values.equals(obs[name].reindex(earlier.index)):
                obs[name] = values.reindex(obs.index)
    return obs


def without_qc(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `obs` or `var` of `splicing` without the columns that summarise its counts."""
    return table.drop(columns=_QC, errors="ignore")
