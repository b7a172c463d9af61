"""Differences in mean Psi between groups, under the molecule model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scsplice._core import resolve, store
from scsplice._core.block import Block
from scsplice._core.docs import shared_params
from scsplice._core.driver import Observations
from scsplice._core.messages import some, warn
from scsplice._core.parallel import thread_map
from scsplice._core.resolve import Data, Groups
from scsplice._math import fdr
from scsplice._math.molecules import groups as tests
from scsplice._math.molecules import regression, replicates, weights
from scsplice._math.molecules.groups import Comparison, Outcome
from scsplice.tl._design import Covariates, confounded, partition, rank, read_covariates
from scsplice.tl._technical import technical_model

Sides = dict[str | None, np.ndarray]  # For each test, each group's side or -1. `None` tests all groups at once.


class _Setup(NamedTuple):
    groupby: str
    groups: Groups
    sides: Sides
    covariates: Covariates
    cells: np.ndarray
    min_cells: int


@shared_params
def differential(
    data: Data,
    groupby: str,
    *,
    reference: str = "rest",
    covariates: str | Sequence[str] | None = None,
    replicate: str | None = None,
    min_cells: int = 10,
    mask: str | None = None,
    key_added: str = "differential",
    copy: bool = False,
) -> Data | None:
    """Test whether mean Psi differs between groups, weighing each cell by the molecules behind its reads.

    All groups are tested at once, and each against the reference. A difference in depth or in expression is
    not taken for one in splicing.

    Parameters
    ----------
    {data}
    {groupby}
    reference
        The group to compare each other group with, or ``"rest"`` for all other cells together.
    covariates
        Cell columns to adjust for. Numeric ones enter as slopes, so make numbered batches categorical.
    replicate
        Cell column that names the animal or donor. These then are the units of the test, as they must be when
        groups are conditions. Where most replicates have cells in several groups, the test is paired.
    {min_cells}
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `delta_psi`, its 95% interval `delta_low` to `delta_high`, `statistic` (F),
    `pval`, `pval_adj` and `n_cells`. ``sp.get.results(data, "differential")`` gives the test of all groups, where
    `delta_psi` is the highest minus the lowest. With ``group=`` it gives that group minus the reference.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.differential(mdata, "group", reference="0")
    >>> hits = sp.get.results(mdata, "differential", group="1").query("pval_adj < 0.05")
    """
    data = resolve.writable(data, copy)
    adata, groups = resolve.splicing(data), resolve.groups(data, groupby)
    adjusted = read_covariates(data, covariates)
    donors = resolve.groups(data, replicate)
    cells = (groups.codes >= 0) & (donors.codes >= 0) & adjusted.known()
    observations = Observations(adata, mask=mask, cells=cells)
    resolve.require_counts(adata, "`sp.tl.differential`", "`sp.tl.kruskal` works on Psi alone.")
    if len(np.unique(groups.codes[cells])) < 2:
        raise ValueError(
            f"{groupby!r} has fewer than two groups, so there is nothing to compare. Choose another column."
        )

    setup = _Setup(groupby, groups, _sides(groups, str(reference)), adjusted, cells, min_cells)
    if replicate is None:
        outcomes = _by_cell(data, observations, setup)
    else:
        outcomes = _by_replicate(data, observations, setup, donors, replicate)
    tables = {name: each._asdict() | {"pval_adj": fdr.adjust(each.pval)} for name, each in outcomes.items()}
    store.write(
        adata,
        key_added,
        tool="differential",
        params={
            "groupby": groupby,
            "reference": str(reference),
            "covariates": adjusted.names,
            "replicate": replicate,
            "min_cells": min_cells,
            "mask": mask,
        },
        rank_by=["pval", "-statistic"],
        overall=tables[None],
        by_group={name: table for name, table in tables.items() if name is not None},
    )
    return data if copy else None


def _sides(groups: Groups, reference: str) -> Sides:
    positions = np.arange(len(groups.names))
    against = positions >= 0 if reference == "rest" else positions == groups.position(reference)
    sides: Sides = {None: positions}
    for at, name in enumerate(groups.names):
        if reference == "rest" or name != reference:
            sides[name] = np.select([positions == at, against], [0, 1], -1)
    return sides


def _is_estimable(compared: Comparison) -> bool:
    used = compared.design.matrix[compared.side >= 0]
    return (
        rank(used) - rank(used[:, : compared.design.stops[0]]) == len(np.unique(compared.side[compared.side >= 0])) - 1
    )


def _by_cell(data: Data, observations: Observations, setup: _Setup) -> dict[str | None, Outcome]:
    group, covariates = setup.groups.codes, setup.covariates
    levels = partition(setup.cells, group, covariates.codes)
    strata = partition(setup.cells, levels.codes, covariates.numbers)
    matrix = covariates.matrix(strata.example)
    comparisons = {
        name: tests.comparison(side[group[strata.example]], side.max() + 1, matrix, signed=name is not None)
        for name, side in setup.sides.items()
    }
    if not _is_estimable(comparisons[None]):
        raise confounded(setup.groupby, covariates.names)
    technical = technical_model(data)
    kappa, n_levels = technical.kappa(), len(levels.example)
    on_side = [side[group[levels.example], None] == np.arange(side.max() + 1) for side in setup.sides.values()]

    def kernel(block: Block) -> np.ndarray:
        weighted = weights.weigh(block, kappa, levels.codes, n_levels)
        means = weights.levels(block, weighted, levels.codes, n_levels)
        sums = regression.strata_of_cells(block, weighted, means, strata.codes, levels.codes[strata.example])
        options = {"min_cells": setup.min_cells, "isoform_bias": technical.isoform_bias}
        outcomes = [
            tests.compare(sums, compared, means.n_cells @ member, means.df, **options)  # type: ignore[arg-type]
            for compared, member in zip(comparisons.values(), on_side, strict=True)
        ]
        return np.array(outcomes).transpose(2, 0, 1)

    found = observations.map(kernel, "Differential splicing")
    outcomes = [Outcome(*values) for values in found.transpose(1, 2, 0)]
    return {
        name: each._replace(n_cells=each.n_cells.astype(int)) for name, each in zip(comparisons, outcomes, strict=True)
    }


def _by_replicate(
    data: Data, observations: Observations, setup: _Setup, donors: Groups, replicate: str
) -> dict[str | None, Outcome]:
    levels = partition(setup.cells, setup.groups.codes, donors.codes)
    n_replicates = np.bincount(setup.groups.codes[levels.example], minlength=len(setup.groups.names))
    alone = [name for name, count in zip(setup.groups.names, n_replicates, strict=True) if count < 2]
    problem = f"The groups {some(alone)} have cells of fewer than two replicates in {replicate!r}"
    testable = [
        name for name, side in setup.sides.items() if name and (n_replicates @ (side[:, None] == [0, 1]) > 1).all()
    ]
    if (n_replicates > 1).sum() < 2 or not testable:
        raise ValueError(f"{problem}, so their effect cannot be told from a replicate's. Add replicates.")
    designs = {name: _replicate_design(setup, side, donors, name is not None) for name, side in setup.sides.items()}
    overall = designs[None][1]
    if not _is_estimable(overall):
        raise confounded(setup.groupby, setup.covariates.names or [replicate])
    if rank(overall.design.matrix) == len(overall.side):
        raise ValueError(
            f"The groups and covariates use up all replicates in {replicate!r}, leaving none to measure "
            "their scatter. Drop a covariate, or add replicates."
        )
    if alone:
        warn(f"{problem}, and are not tested.")
    technical = technical_model(data)
    kappa, n_levels = technical.kappa(), len(levels.example)

    def kernel(block: Block) -> replicates.Units:
        means = weights.levels(block, weights.weigh(block, kappa, levels.codes, n_levels), levels.codes, n_levels)
        return replicates.Units(means.n_cells, means.psi, means.size, means.shielded)

    def test(design: tuple[np.ndarray, Comparison]) -> Outcome:
        merged = units.merged(design[0][levels.example])
        return replicates.compare(merged, design[1], min_cells=setup.min_cells, isoform_bias=technical.isoform_bias)

    units = observations.map(kernel, "Replicate means")
    return dict(zip(designs, thread_map(test, list(designs.values()), "Differential splicing"), strict=True))


def _replicate_design(setup: _Setup, side: np.ndarray, donors: Groups, signed: bool) -> tuple[np.ndarray, Comparison]:
    """Return each cell's unit, and the comparison of the units, whose covariates are their cells' means."""
    side_of_cell = side[setup.groups.codes]
    units = partition(setup.cells & (side_of_cell >= 0), side_of_cell, donors.codes)
    cells = np.flatnonzero(units.codes >= 0)
    totals = np.zeros((len(units.example), setup.covariates.matrix(cells[:0]).shape[1]))
    np.add.at(totals, units.codes[cells], setup.covariates.matrix(cells))
    matrix = totals / np.bincount(units.codes[cells])[:, None]
    member = donors.codes[units.example, None] == np.unique(donors.codes[units.example])
    n_paired = (member.sum(axis=0) > 1).sum()
    if n_paired > 1 and n_paired >= member.shape[1] / 2:
        matrix = np.column_stack([member[:, 1:], matrix])
    return units.codes, tests.comparison(side_of_cell[units.example], side.max() + 1, matrix, signed=signed)
