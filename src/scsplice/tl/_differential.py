"""Differences in mean Psi between groups, under the molecule model."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scsplice._core import keys, resolve, store
from scsplice._core.columns import converts_once
from scsplice._core.docs import shared_params
from scsplice._core.driver import junctions_per_isoform
from scsplice._core.messages import logger, some
from scsplice._core.resolve import Data, Groups
from scsplice._events.retention import is_intron
from scsplice._math import fdr
from scsplice._model import comparisons
from scsplice._model.comparisons import Compared
from scsplice._model.design import as_list
from scsplice._model.retention import beyond_pre_mrna
from scsplice._model.study import Analysis, Study
from scsplice.tl._held_out import psi_column, run_held_out

Sides = dict[str | None, np.ndarray]  # For each test, each group's side or -1. `None` tests all groups at once.
Table = dict[str, Any]
Tables = dict[tuple[str | None, int], Table]  # By test and family

# Long reads are shallow, and a few molecules can show a switch. Among many groups, so few would often be the extremes.
_FEWEST_WITH_TRANSCRIPTS = 3
_ONE_WAY = (
    "Most exons differ in the same direction. That can be biology, but another read length or protocol does it too, "
    "and so does degraded RNA, which only the MuData's junctions let the test allow for."
)


@converts_once
@shared_params
def differential(
    data: Data,
    groupby: str | Sequence[str],
    *,
    groups: str | Iterable[str] | None = None,
    reference: str | None = None,
    within: str | Sequence[str] | None = None,
    covariates: str | Sequence[str] | None = None,
    replicate: str | None = "auto",
    made_from_psi: bool | None = None,
    min_cells: int | None = None,
    mask: str | None = None,
    key_added: str = "differential",
    copy: bool = False,
) -> Data | None:
    """Test whether mean Psi differs between groups, weighing each cell by the molecules behind its reads.

    All groups are tested at once, and each against the reference. A difference in depth, in expression or in the
    slope of coverage is not taken for one in splicing. :doc:`/designs` has an example of each design, and
    :doc:`/model` the test (equations 8 to 20).

    Parameters
    ----------
    {data}
    groupby
        Cell column with the groups. With several columns, each combination is a group, named as in ``"T_treated"``.
    groups
        Compare only these groups, and the reference; other cells are left out. A single group with no reference
        is compared with all other cells.
    reference
        The group to compare each other group with. By default it is all other cells together, as it is for
        ``"rest"`` unless a group has that name.
    within
        Cell column, such as the cell type, in each of whose levels the groups are compared. One FDR covers all levels.
    covariates
        Cell columns to adjust for. Numeric ones enter as slopes, so make numbered batches categorical.
    {replicate}
    {made_from_psi}
    min_cells
        Fewest observed cells with which a group is tested: by default 10, or 2 where rows are pools or bulk samples.
        On transcripts it is 3, except in the test of three or more groups at once.
    {mask}
    {key_added}
    {copy}

    Returns
    -------
    Writes `varm[key_added]`, with `delta_psi`, its 95% interval `delta_low` to `delta_high`, `statistic` (F),
    `pval`, `pval_adj` and `n_cells`.

    ``sp.get.results(data, "differential")``
        The test of all groups. `delta_psi` is `psi_highest` minus `psi_lowest`, those of the groups `highest` and
        `lowest`.
    ``sp.get.results(data, "differential", group=...)``
        The group's `psi` minus `psi_reference`, from `n_cells` and `n_cells_reference` observed cells. Each Psi has
        its 95% interval, as in `psi_low` and `psi_high`.

    With `within`, there is a row per event and level, and the column `within`. `pval_interaction` and
    `pval_interaction_adj` test whether the difference itself differs between levels. Where each group is one sample,
    the column `caution` says so.

    Retained introns are tested beyond their gene's pre-mRNA, and add `delta_psi_raw` and `pval_raw`: see
    :doc:`/retention`.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, n_groups=2, delta_psi=0.3, rng=0)
    >>> sp.tl.differential(mdata, "group", reference="0")
    >>> hits = sp.get.results(mdata, "differential", group="1").query("pval_adj < 0.05")
    """
    data = resolve.writable(data, copy)
    if column := psi_column(data, groupby, made_from_psi):
        design = {"groupby": groupby, "groups": groups, "reference": reference, "within": within}
        options = {"covariates": covariates, "replicate": replicate, "min_cells": min_cells, "mask": mask}
        run_held_out(differential, data, column, key_added, **design, **options)
        return data if copy else None
    adata, families = resolve.splicing(data), resolve.groups(data, within)
    chosen, reference, sides = _choose(resolve.groups(data, groupby), groups, reference)
    resolve.require_counts(adata, "`sp.tl.differential`", "`sp.tl.kruskal` works on Psi alone.")
    question = comparisons.question(as_list(groupby), chosen, as_list(within), families)
    study = Study(data, question, covariates=covariates, replicate=replicate, mask=mask)
    comparisons.check(study)
    study.prepare()
    min_of_all = study.min_cells if min_cells is None else min_cells
    if min_cells is None and keys.TRANSCRIPT_ID in adata.var:
        min_cells = min(min_of_all, _FEWEST_WITH_TRANSCRIPTS)
    min_cells = min_of_all if min_cells is None else min_cells
    params = {
        "groupby": groupby if isinstance(groupby, str) else as_list(groupby),
        "groups": None if groups is None else [name for name in sides if name is not None],
        "reference": reference,
        "within": within if within is None or isinstance(within, str) else as_list(within),
        "min_cells": min_cells,
    } | study.describe()

    tabulate = partial(_tabulate, study, sides, chosen.names, min_cells, min_of_all)
    tables, lean_one_way = tabulate()
    if lean_one_way:
        params["cautions"] = [*study.cautions(), _ONE_WAY]
        logger.warning(_ONE_WAY)
    tables = beyond_pre_mrna(study, tables, lambda: tabulate()[0])
    if within is None:
        stored: Table = {
            "overall": tables.pop((None, 0)),
            "by_group": {name: each for (name, _), each in tables.items()},
        }
    else:
        stored = {"by_level": {(name, families.names[family]): each for (name, family), each in tables.items()}}
        tested = {family for (_, family), table in tables.items() if np.isfinite(table["pval"]).any()}
        if untested := [name for family, name in enumerate(families.names) if family not in tested]:
            logger.warning(f"Nothing could be tested within {some(untested)}, for lack of groups, cells or replicates.")
    store.write(
        data,
        key_added,
        tool="differential",
        params=params,
        rank_by=["pval", "-statistic"],
        cells=study.cells,
        **stored,
    )
    return data if copy else None


def _choose(every: Groups, groups: str | Iterable[str] | None, reference: object) -> tuple[Groups, str | None, Sides]:
    """Return the groups that take part, the reference's name, and the sides of each test."""
    is_rest = reference is None or (reference == "rest" and reference not in every.names)
    against = [] if is_rest else [every.position(reference)]
    asked = list(range(len(every.names))) if groups is None else sorted({*map(every.position, as_list(groups))})
    if groups is not None and not set(asked) - set(against):
        raise ValueError(f"`groups` names no group besides the reference. Choose from {some(every.names, 10)}.")
    if is_rest and len(asked) == 1 < len(every.names):
        name, codes = every.names[asked[0]], np.where(every.codes < 0, -1, every.codes != asked[0])
        return Groups(codes, [name, f"not {name}"]), None, dict.fromkeys((None, name), np.arange(2))
    kept = sorted({*asked, *against})
    position = np.full(len(every.names) + 1, -1, np.int32)  # The last is for the cells in no group.
    position[kept] = np.arange(len(kept))
    sides: Sides = {None: np.arange(len(kept))}
    for at in (at for at in asked if at not in against):
        sides[every.names[at]] = np.select([np.equal(kept, at), np.isin(kept, against or kept)], [0, 1], -1)
    return Groups(position[every.codes], [every.names[at] for at in kept]), None if is_rest else str(reference), sides


def _tabulate(study: Study, sides: Sides, names: list[str], min_cells: int, min_of_all: int) -> tuple[Tables, bool]:
    """Run each test in each family, and tell whether one's exons lean one way.

    Two groups need one fit, which each of the tests reads in its own way.
    """
    is_pair, families = len(names) == 2, np.unique(study.family).tolist()
    fitted, min_of_all = ({None: sides[None]}, min_cells) if is_pair else (sides, min_of_all)
    analyses: dict[tuple[str | None, int | None], Analysis] = {
        (name, family): comparisons.comparison(
            study, side, family, min_of_all if name is None else min_cells, signed=is_pair or name is not None
        )
        for name, side in fitted.items()
        for family in families
    }
    if study.question.within:
        # These take longest, so the threads start with them.
        analyses = {
            (name, None): comparisons.interaction(study, side, min_cells) for name, side in fitted.items()
        } | analyses
    found = dict(zip(analyses, study.run(list(analyses.values()), "Differential splicing"), strict=True))

    tables = {}
    for name, side in sides.items():
        source = None if is_pair else name
        compared: list[Compared] = [found[source, family] for family in families]
        if is_pair:
            compared = [each.as_range() if name is None else each.seen_from(int(side.argmin())) for each in compared]
        shared: Table = study.caution_column()
        if study.question.within:
            pval = found[source, None].pval
            shared = {"pval_interaction": pval, "pval_interaction_adj": fdr.adjust(pval)} | shared
        adjusted = fdr.adjust(np.array([each.pval for each in compared]))
        for family, each, pval_adj in zip(families, compared, adjusted, strict=True):
            test = {"delta_psi": each.delta_psi, "delta_low": each.delta_low, "delta_high": each.delta_high}
            test |= {"statistic": each.statistic, "pval": each.pval, "pval_adj": pval_adj}
            tables[name, family] = test | (_of_all(each, names, min_cells) if name is None else _of_one(each)) | shared
    adata = resolve.splicing(study.data)
    are_exons = np.greater(*junctions_per_isoform(adata)) & ~is_intron(adata.var)
    signed = (found[name, family] for name in fitted for family in families if is_pair or name is not None)
    return tables, not study.given and any(comparisons.lean_one_way(each, are_exons) for each in signed)


def _of_all(compared: Compared, names: list[str], min_cells: int) -> Table:
    return {
        "n_cells": (compared.n_cells * (compared.n_cells >= min_cells)).sum(axis=1),
        "highest": _labels(compared.pair[:, 0], names),
        "lowest": _labels(compared.pair[:, 1], names),
        "psi_highest": compared.psi[:, 0],
        "psi_lowest": compared.psi[:, 1],
    }


def _of_one(compared: Compared) -> Table:
    return {
        "n_cells": compared.n_cells[:, 0],
        "n_cells_reference": compared.n_cells[:, 1],
        "psi": compared.psi[:, 0],
        "psi_low": compared.psi_low[:, 0],
        "psi_high": compared.psi_high[:, 0],
        "psi_reference": compared.psi[:, 1],
        "psi_reference_low": compared.psi_low[:, 1],
        "psi_reference_high": compared.psi_high[:, 1],
    }


def _labels(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
