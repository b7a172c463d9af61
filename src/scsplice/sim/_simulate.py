"""The simulator's entry point."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, store
from scsplice._core.container import new_mudata, new_splicing, storable
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_choice, logger
from scsplice._core.parallel import thread_map
from scsplice._core.settings import settings
from scsplice._events.removed import remember
from scsplice.sim import _population as population
from scsplice.sim._experiment import Counts, Experiment, run_batch
from scsplice.sim._library import PAPER_DEPTH, draw_transcripts
from scsplice.sim._loci import EXONS, Loci, draw_loci
from scsplice.sim._options import Seed, check_options
from scsplice.sim._transcription import draw_kinetics

_PAPER_GENES = 1500
_ENTRIES_PER_BATCH = 60_000  # Fixed, since the batches decide which random numbers a cell gets


@shared_params
def simulate(
    *,
    n_cells: int = 300,
    n_genes: int = _PAPER_GENES,
    regime: Literal["unimodal", "bimodal"] = "unimodal",
    capture: float = 0.1,
    depth: float | None = None,
    n_groups: int = 1,
    group_sizes: Sequence[float] | None = None,
    delta_psi: float = 0,
    changed_share: float = 0.3,
    expression_fold: float = 1,
    expression_share: float = 1,
    trajectory: bool = False,
    n_donors: int | None = None,
    donor_sd: float = 0.05,
    umi: bool = False,
    seen_twice: float = 0.3,
    rng: Seed = None,
) -> MuData:
    """Simulate an experiment in which the splicing of each cell is known (Buen Abad Najar et al. 2020).

    Genes are transcribed in bursts, and each has one cassette exon. Molecules are spliced at the cell's own
    Psi, captured, amplified one by one with a bias for short ones, fragmented and sequenced.

    Parameters
    ----------
    n_cells, n_genes
        The size. A third of the exons are alternative, a third nearly always included, a third nearly never.
    regime
        Whether cells make both isoforms of an alternative exon, or mostly one or the other.
    capture
        Share of a cell's molecules that reach the library.
    depth
        Mean reads per cell. By default 100,000 for every 1,500 genes, as in the paper.
    n_groups
        Groups of cells, named ``"0"``, ``"1"``, ... Along a trajectory they are its successive stretches.
    group_sizes
        Relative sizes of the groups, such as ``(9, 1)``. By default they are equal.
    delta_psi
        Highest minus lowest mean Psi of each changed exon. Among groups, the exon is higher in one of them.
        Along a trajectory it rises steadily (module 0), switches off (1), or peaks half-way (2).
    changed_share
        Share of the alternative exons that `delta_psi` changes.
    expression_fold
        Molecules in the last group over those in the first, or at the end of the trajectory over its start.
        Psi and reads per molecule stay the same, so a cell's depth grows with its molecules.
    expression_share
        Share of the genes that `expression_fold` changes.
    trajectory
        Whether cells change gradually with `pseudotime`. Otherwise that column is unrelated to anything.
    n_donors
        Donors in all, each within one group: 6 donors in 2 groups are 3 against 3.
    donor_sd
        Standard deviation between donors of an exon's mean Psi at 0.5. It shrinks towards 0 and 1.
    umi
        Count molecules in place of reads. `capture` is then the share that is seen on any one junction.
    seen_twice
        With UMIs, the share of the molecules on one inclusion junction that are seen on the other too. It is
        at least 2 - 1 / `capture`.
    {rng}

    Returns
    -------
    The modalities `rna` (TPM), `junctions` and `splicing`. The truth is in `splicing`:

    `obs`
        `group`, `pseudotime`, `donor`, and `true_coverage_rate` (expected reads per junction per captured molecule).
    `var`
        `truth`, `changed`, `module` (-1 if unchanged), `true_mean_psi`, `expression_changed`, and `marker` for
        the genes that tell groups or stages apart in `rna`. Their exons are all but constitutive.
    `varm`
        `true_mean_psi` (events x groups, without donor effects) and `true_exons` (the gene's coordinates).
    `layers`
        `true_psi`, `true_molecules` and `true_captured`. They are dense, so they are left out of
        simulations larger than ``sp.settings.max_dense_size``.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> int(mdata["splicing"].var["changed"].sum())
    6
    """
    params = dict(locals(), rng=rng if isinstance(rng, int | np.integer) else None)
    _check_design(params)
    sizes = _cells_per_group(n_cells, n_groups, group_sizes, n_donors)
    random = np.random.default_rng(rng)

    cells = population.draw_cells(sizes, trajectory=trajectory, n_donors=n_donors, rng=random)
    n_modules = cells.splicing.shape[1]
    exons = population.draw_exons(
        n_genes, regime=regime, delta_psi=delta_psi, changed_share=changed_share, n_modules=n_modules, rng=random
    )
    markers = population.choose_markers(exons) if trajectory or n_groups > 1 else np.arange(0)
    fold = np.ones(n_genes)
    fold[population.choose_share(np.arange(n_genes), expression_share, random)] = expression_fold
    donor_shifts = np.zeros((n_donors or 1, n_genes))
    if n_donors and donor_sd:
        donor_shifts = population.draw_donor_shifts(exons, n_donors, donor_sd, random)
    experiment = Experiment(
        cells=cells,
        kinetics=draw_kinetics(n_genes, random),
        markers=markers,
        mean_marker_molecules=population.marker_molecules(cells.markers.mean(axis=0), len(markers)),
        fold=fold,
        exons=exons,
        donor_shifts=donor_shifts,
        transcripts=draw_transcripts(n_genes, random),
        capture=capture,
        seen_twice=max(seen_twice, 2 - 1 / capture),
        depth=None if umi else depth or PAPER_DEPTH * n_genes / _PAPER_GENES,
    )
    loci = draw_loci(experiment.transcripts.length, random)
    mdata = _assemble(experiment, loci, *_run(experiment, random))
    store.record(mdata[keys.SPLICING], "simulate", tool="simulate", params=params)
    return mdata


def _check_design(options: dict[str, Any]) -> None:
    check_choice("regime", options["regime"], ("unimodal", "bimodal"))
    check_options(**options)
    for name, no_change in (("delta_psi", 0), ("expression_fold", 1)):
        if options[name] != no_change and options["n_groups"] == 1 and not options["trajectory"]:
            raise ValueError(f"`{name}` needs cells that differ. Pass `n_groups=2` or `trajectory=True`.")
    if options["umi"] and options["depth"] is not None:
        raise ValueError("UMI counts have no `depth`. Lower `capture` to get fewer of them.")


def _cells_per_group(n_cells: int, n_groups: int, relative: Sequence[float] | None, n_donors: int | None) -> list[int]:
    shares = np.ones(n_groups) if relative is None else np.asarray(relative, dtype=float)
    if shares.shape != (n_groups,) or not (np.isfinite(shares) & (shares > 0)).all():
        raise ValueError(f"`group_sizes` must hold a positive number for each of the `n_groups={n_groups}` groups.")
    if n_donors is not None and n_donors < n_groups:
        raise ValueError(f"Each donor is in one group, so `n_donors` must be at least `n_groups={n_groups}`.")
    sizes = np.diff(np.rint(n_cells * shares.cumsum() / shares.sum()), prepend=0).astype(int)
    if (sizes < [len(own) for own in np.array_split(np.arange(n_donors or n_groups), n_groups)]).any():
        raise ValueError(f"{n_cells} cells leave a group or a donor empty. Raise `n_cells`.")
    return sizes.tolist()


def _run(experiment: Experiment, rng: np.random.Generator) -> tuple[Counts, dict[str, np.ndarray], np.ndarray]:
    """Return the counts, the true layers and the true coverage rates of all cells."""
    shape = n_cells, n_genes = len(experiment.cells.obs), len(experiment.fold)
    layers = {}
    if n_cells * n_genes <= settings.max_dense_size:
        dtypes = {"true_psi": np.float64, "true_molecules": np.int32, "true_captured": np.int32}
        layers = {name: np.empty(shape, dtype) for name, dtype in dtypes.items()}
    else:
        logger.warning("The true layers are left out: they would be larger than `sp.settings.max_dense_size`.")
    step = max(1, _ENTRIES_PER_BATCH // n_genes)
    spans = [slice(start, start + step) for start in range(0, n_cells, step)]
    tasks = list(zip(spans, rng.integers(2**63, size=len(spans)), strict=True))
    batches = thread_map(lambda task: run_batch(experiment, task[0], np.random.default_rng(task[1])), tasks, "Cells")

    pieces: list[list[sparse.csr_matrix]] = [[] for _ in Counts._fields]
    rates = np.empty(n_cells)
    for rows, (counts, truth) in zip(spans, batches, strict=True):
        for collected, piece in zip(pieces, counts, strict=True):
            collected.append(piece)
        for name, layer in layers.items():
            layer[rows] = getattr(truth, name.removeprefix("true_"))
        rates[rows] = truth.coverage_rate
    # Popping frees each matrix's pieces before the next is joined.
    return Counts(*(sparse.vstack(pieces.pop(0), format="csr") for _ in Counts._fields)), layers, rates


def _assemble(
    experiment: Experiment, loci: Loci, counts: Counts, layers: dict[str, np.ndarray], coverage_rates: np.ndarray
) -> MuData:
    cells, exons, umi = experiment.cells, experiment.exons, experiment.depth is None
    var = loci.events.assign(
        **{keys.SEEN_TWICE: experiment.seen_twice} if umi else {},
        truth=pd.Categorical.from_codes(exons.truth, pd.Index(population.TRUTHS, dtype=object)),
        changed=exons.module >= 0,
        module=exons.module,
        true_mean_psi=exons.mean(cells.splicing.mean(axis=0, keepdims=True))[0],
        expression_changed=experiment.fold != 1,
        marker=np.isin(np.arange(len(loci.events)), experiment.markers),
    )
    obs = cells.obs.assign(true_coverage_rate=coverage_rates, **{keys.SIMULATED: True})
    splicing = new_splicing(counts.inclusion.tocsc(), counts.exclusion.tocsc(), obs=obs, var=var, umi=umi)
    splicing.layers.update(layers)
    activity = pd.DataFrame(cells.splicing).groupby(obs["group"].array, observed=True).mean()
    splicing.varm["true_mean_psi"] = pd.DataFrame(
        exons.mean(activity.to_numpy()).T, index=splicing.var_names, columns=list(activity.index)
    )
    splicing.varm[EXONS] = loci.exons.reshape(len(var), -1)

    rna = AnnData(counts.tpm, obs=obs[[]], var=storable(loci.genes), layers={keys.TPM: counts.tpm.copy()})
    junctions = AnnData(counts.junctions.tocsc(), obs=obs[[]], var=storable(loci.junctions), uns={keys.UMI: umi})
    remember(junctions, np.ravel(counts.junctions.sum(axis=0)))
    return new_mudata({keys.RNA: rna, keys.JUNCTIONS: junctions, keys.SPLICING: splicing})
