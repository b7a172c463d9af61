"""The block driver: every tool reads its observations through it, a few events at a time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsplice._core import block, columns, keys, resolve
from scsplice._core.block import Block
from scsplice._core.checks import as_counts, as_psi
from scsplice._core.messages import missing_step, unknown
from scsplice._core.settings import settings

# Kernels hold a few arrays per event, so empty events also count towards a block's size.
_ENTRIES_PER_EVENT = 64
_FILTERS = {
    keys.RELIABLE: "sp.tl.filter_molecules",
    keys.ENOUGH_READS: "sp.tl.filter_reads",
    keys.COMPATIBLE: "sp.tl.filter_junctions",
}


class _Recipe(NamedTuple):
    """What turns columns of the layers into a block."""

    has_counts: bool
    n_inclusion: np.ndarray
    n_exclusion: np.ndarray
    seen_twice: np.ndarray
    cells: np.ndarray | None

    def block(self, events: np.ndarray, *parts: Any) -> Block:
        entries, unmasked = self.flagged(events, *parts)
        return entries.select(unmasked) if len(unmasked) else entries

    def flagged(self, events: np.ndarray, *parts: Any) -> tuple[Block, np.ndarray]:
        """Return the masked entries too, with flags on the others; with no mask there are no flags."""
        events = np.ascontiguousarray(events)  # Or every kernel would be compiled for strided ones too
        if self.has_counts:
            inclusion, exclusion = (
                as_counts(parts[0], "The layer 'inclusion'"),
                as_counts(parts[1], "The layer 'exclusion'"),
            )
            entries = block.from_counts(
                inclusion, exclusion, events, self.n_inclusion[events], self.n_exclusion[events]
            )
            if len(self.seen_twice):
                entries = entries._replace(seen_twice=self.seen_twice[events])
        else:
            entries = block.from_psi(as_psi(parts[0], "The layer 'psi'"), events)
        entries = entries if self.cells is None else entries.select(self.cells[entries.cells])
        masks = parts[1 + self.has_counts :]
        return entries, entries.flagged_in(sparse.csc_matrix(masks[0])) if masks else np.empty(0, bool)


class Observations:
    """The observed entries of `splicing`, from its counts or else from its Psi.

    `mask` names a boolean layer, `cells` flags the cells to keep, and `events` lists positions in `var`.
    """

    def __init__(
        self,
        adata: AnnData,
        *,
        mask: str | None = None,
        cells: np.ndarray | None = None,
        events: np.ndarray | None = None,
    ) -> None:
        self.has_counts = resolve.has_counts(adata)
        if self.has_counts:
            resolve.require_sound_counts(adata)
        self.n_cells = adata.n_obs
        self.events = np.arange(adata.n_vars) if events is None else np.asarray(events, dtype=np.int64)
        kept = None if cells is None or cells.all() else cells
        self._recipe = _Recipe(self.has_counts, *junctions_per_isoform(adata), shares_seen_twice(adata), kept)
        names = [keys.INCLUSION, keys.EXCLUSION] if self.has_counts else [keys.PSI]
        layers = [adata.layers[name] for name in names] + ([] if mask is None else [_mask_layer(adata, mask)])
        self._layers = [columns.for_passes(layer) for layer in layers]

    def each[Result](
        self, kernel: Callable[..., Result], description: str, *, flagged: bool = False
    ) -> Iterator[Result]:
        """Yield the kernel's result for each block, in the order of the events.

        With `flagged`, blocks keep their masked entries, and the kernel also gets flags on the others, if any.
        """
        layers, positions = self._layers, self.events
        if lazy := [layer for layer in layers if columns.is_lazy(layer)]:
            spans = columns.chunk_runs(lazy[0], positions)
            layers = [columns.by_column(layer) for layer in layers]
        else:
            layers, positions = (
                [columns.by_column(columns.take(layer, positions)) for layer in layers],
                np.arange(len(positions)),
            )
            sizes = [
                np.diff(layer.indptr) if sparse.issparse(layer) else np.full(len(positions), self.n_cells)
                for layer in layers
            ]
            spans = _even_spans(np.sum(sizes, axis=0) + _ENTRIES_PER_EVENT)
        recipe, events = self._recipe, self.events  # Not `self`, which would send the layers along to a cluster.

        def work(number: int, *parts: Any) -> Result:
            own = events[spans[number]]
            return kernel(*recipe.flagged(own, *parts)) if flagged else kernel(recipe.block(own, *parts))

        return columns.map_columns(work, layers, [positions[span] for span in spans], description)

    def map(self, kernel: Callable[..., Any], description: str, *, flagged: bool = False) -> Any:
        """Run a kernel that returns an array, or a tuple of arrays, with a row per event; stack the rows."""
        parts = list(self.each(kernel, description, flagged=flagged))
        if not isinstance(parts[0], tuple):
            return np.concatenate(parts)
        stacked = [np.concatenate(field) for field in zip(*parts, strict=True)]
        return getattr(type(parts[0]), "_make", tuple)(stacked)

    def sum(self, kernel: Callable[[Block], np.ndarray], description: str) -> Any:
        """Add up the arrays that a kernel returns, such as totals per cell."""
        return sum(self.each(kernel, description))

    def flag(self, passes: Callable[[Block], np.ndarray], description: str) -> sparse.csc_matrix:
        """Make a sparse boolean layer from a kernel that returns one flag per entry."""

        def kernel(entries: Block) -> sparse.csc_matrix:
            kept = np.flatnonzero(passes(entries))
            layout = entries.cells[kept], kept.searchsorted(entries.indptr)
            return sparse.csc_matrix((np.ones(len(kept), bool), *layout), (entries.n_cells, len(entries.events)))

        return sparse.hstack(list(self.each(kernel, description)), format="csc")

    def collect(self) -> Block:
        """Return all of the events as one block, for work on a chosen few."""
        return self._recipe.block(self.events, *(columns.take(layer, self.events) for layer in self._layers))

    def dense_psi(self) -> np.ndarray:
        """Return Psi as cells x events, NaN where unobserved, unless that would be too large."""
        size = self.n_cells * len(self.events)
        if size > settings.max_dense_size:
            raise ValueError(
                f"Psi of {self.n_cells:,} cells x {len(self.events):,} events would take {size * 8e-9:.2g} GB. "
                "No tool needs it: take the events that you want with `sp.get.psi(data, events=...)`, "
                "or raise `sp.settings.max_dense_size`."
            )
        psi, done = np.empty((self.n_cells, len(self.events)), order="F"), 0
        for part in self.each(Block.dense_psi, "Psi"):
            psi[:, done : done + part.shape[1]] = part
            done += part.shape[1]
        return psi


def junctions_per_isoform(adata: AnnData) -> tuple[np.ndarray, np.ndarray]:
    """Return nI and nE for each event."""
    found = []
    for name in (keys.N_INCLUSION, keys.N_EXCLUSION):
        values = adata.var[name].to_numpy() if resolve.has_counts(adata) else np.ones(adata.n_vars)
        if values.dtype.kind not in "iuf" or not ((values >= 1) & (values % 1 == 0)).all():
            raise ValueError(f"`var[{name!r}]` must hold a whole number of at least 1 for every event.")
        found.append(values.astype(np.int64))
    return found[0], found[1]


def shares_seen_twice(adata: AnnData) -> np.ndarray:
    """Return each event's share of UMIs on one junction that are on the isoform's other too; nothing for reads."""
    if not resolve.is_umi(adata):
        return np.empty(0)
    shares = np.broadcast_to(adata.var.get(keys.SEEN_TWICE, 0), adata.n_vars).astype(np.float64)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"`var[{keys.SEEN_TWICE!r}]` must hold a share from 0 to 1 for every event.")
    return shares


def _even_spans(sizes: np.ndarray) -> list[slice]:
    """Split events into blocks of at most about `settings.block_size`, so that the threads finish together."""
    n_blocks = int(sizes.sum()) // settings.block_size + 1
    if n_blocks > 1:
        n_blocks += -n_blocks % max(settings.n_jobs, 1)
    return columns.runs(sizes, sizes.sum() // n_blocks + 1)


def _mask_layer(adata: AnnData, name: str) -> Any:
    if name not in adata.layers:
        if name in _FILTERS:
            raise missing_step(f"layer {name!r}", _FILTERS[name])
        raise unknown("mask layer", name, filter(None, adata.layers))
    if adata.layers[name].dtype != bool:
        raise ValueError(f"The layer {name!r} is not boolean, so it cannot be a mask. Use a filter's layer.")
    return adata.layers[name]
