"""Count events that are already defined, without losing what was counted before."""

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import columns, keys, store
from scsplice._core.checks import as_counts
from scsplice._core.driver import Observations
from scsplice._core.messages import logger, some
from scsplice._events.counting import count_events, side_counts
from scsplice._events.members import LISTS, SIZES, Events, first_alike, from_var, lists_all_junctions, stacked
from scsplice._events.rows import stack_events

LAYERS = (keys.INCLUSION, keys.EXCLUSION)


def united_events(tables: list[pd.DataFrame], *others: pd.DataFrame) -> tuple[Events, pd.Series]:
    """Join tables of events, on an axis that has the contigs of the other tables too.

    Rows with one id are one event, with the main junctions of the first and the further ones of all. Rows with the same
    junctions are one event too, under the first id.
    """
    ids = pd.Index(np.concatenate([table.index.to_numpy(object) for table in tables]))
    definitions = [
        table.reindex(columns=["type", *LISTS, *SIZES, keys.ALL_JUNCTIONS]).astype(object) for table in tables
    ]
    every, contigs = from_var(pd.concat(definitions), *others)
    number = pd.factorize(ids)[0]
    first = np.unique(number, return_index=True)[1]
    is_first = np.isin(np.arange(len(ids)), first)
    event = every.members["event"].to_numpy()
    joins = is_first | (lists_all_junctions(every.table) & lists_all_junctions(every.table)[first[number]])
    members = every.members.assign(event=number[event], main=every.members["main"] & is_first[event])[joins[event]]
    members = members.sort_values("main", ascending=False, kind="stable").drop_duplicates(["event", "start", "end"])
    table = stack_events([table.assign(**{keys.ALL_JUNCTIONS: lists_all_junctions(table)}) for table in tables])
    return stacked([Events(table, members)]), contigs


def without_repeats(events: Events, n_fixed: int = 0) -> Events:
    """Drop the events after the first `n_fixed` that repeat an earlier one's junctions; they fill its gaps."""
    first = first_alike(events)
    first[:n_fixed] = np.arange(n_fixed)
    if (is_first := first == np.arange(len(first))).all():
        return events
    repeats = events.table.index[~is_first]
    logger.info(f"{len(repeats):,} events, such as {some(repeats, 2)}, have the junctions of another, and take its id.")
    table = stack_events([events.table.set_axis(events.table.index[first])])
    return events.keep(is_first)._replace(table=table)


def with_flags(var: pd.DataFrame) -> pd.DataFrame:
    """Keep `novel` a flag where only some of the joined tables knew it."""
    return var.assign(**{keys.NOVEL: pd.array(var.get(keys.NOVEL, [None] * len(var)), "boolean")})


def recount_old_umis(mdata: MuData) -> None:
    """Sum the UMIs that format version 1 took from each isoform's larger junction, unless junctions are gone."""
    adata, junctions = mdata[keys.SPLICING], mdata[keys.JUNCTIONS]
    rows = junctions.obs_names.get_indexer(adata.obs_names)
    if (rows < 0).any() or adata.is_view or mdata.is_view:
        return
    kept = AnnData(columns.by_column(junctions.X)[rows], var=junctions.var, uns={keys.UMI: True})
    summed = count_events(kept, *from_var(adata.var, junctions.var), adata.obs[[]])
    larger = sparse.csc_matrix.maximum(*(as_counts(side, "A junction") for side in side_counts(kept, adata.var)))
    paired = np.flatnonzero(summed.var[keys.N_INCLUSION] == 2)
    stored, counted = ([as_counts(each.layers[name], name) for name in LAYERS] for each in (adata, summed))
    if (larger != stored[0])[:, paired].nnz or any((old > new).nnz for old, new in zip(stored, counted, strict=True)):
        return
    adata.layers.update({name: summed.layers[name] for name in LAYERS})
    for name in (*SIZES, keys.SEEN_TWICE):
        adata.var[name] = summed.var[name].to_numpy()
    if keys.PSI in adata.layers:
        adata.layers[keys.PSI] = Observations(adata).dense_psi()
    store.mark_old_umis(adata)
    logger.warning(
        "An earlier scsplice counted these UMIs with a bias, so they are now recounted from 'junctions'. "
        "Run your filters and tools again."
    )
