"""Test groups that were made from Psi, without letting an event shape the groups that it is tested on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core import keys, resolve, store
from scsplice._core.container import new_mudata
from scsplice._core.messages import logger, some, without_repeats
from scsplice._core.resolve import Data
from scsplice._events.loci import loci_of
from scsplice._math import fdr
from scsplice._math.stand_ins import stand_ins
from scsplice._model.circular import are_psi_clusters
from scsplice._model.design import as_list
from scsplice._model.technical import technical_model
from scsplice.tl._components import principal_components

_N_FOLDS, _FEWEST_CELLS = 4, 10


class Inseparable(ValueError):
    """The other genes find only one of the groups."""


def psi_column(data: Data, groupby: str | Sequence[str], made_from_psi: bool | None) -> str | None:
    """Return the column of `groupby` whose groups come from Psi, if one does."""
    columns = as_list(groupby)
    found = [] if made_from_psi is False else [name for name in columns if are_psi_clusters(data, name)]
    if len(found := found or (columns if made_from_psi else [])) > 1:
        raise ValueError(f"Only one column can be made from Psi, not {some(found)}. Combine them into one.")
    return found[0] if found else None


def run_held_out(test: Callable[..., Any], data: Data, column: str, key_added: str, **options: Any) -> None:
    """Run a test on each fold of the genes, with the groups of `column` as the other folds find them."""
    adata, groups = resolve.splicing(data), resolve.groups(data, column)
    for name in as_list(options.get("groups")) if options["groupby"] == column else ():
        groups.position(name)
    if resolve.has_counts(adata):
        technical_model(data)
    fold, tables, agreements = _folds(adata.var), [], []
    said = {store.NOTHING_TESTED.format(test.__name__)}  # Another fold may have tested some.
    for number in np.unique(fold) if fold.any() else ():
        # The means of k groups span fewer than k directions; further components would add only noise.
        scores = principal_components(adata, np.flatnonzero(fold != number), len(groups.names), _FEWEST_CELLS).scores
        codes = stand_ins(scores, groups.codes)
        agreements.append((codes == groups.codes)[codes >= 0].mean())
        labels = pd.Categorical.from_codes(codes, pd.Index(groups.names, dtype=object))
        if (narrowed := _of_found_groups(options, labels, column)) is not None:
            part = _with_labels(data, fold == number, column, labels)
            with without_repeats(said):
                test(part, **narrowed, made_from_psi=False)
            tables.append(resolve.splicing(part).varm[test.__name__])
            record = store.records(resolve.splicing(part))[test.__name__]
    if not tables:
        raise Inseparable(f"The groups of {column!r} cannot be tested: without a gene, the others no longer find them.")
    agreement = float(np.mean(agreements))
    logger.info(
        f"{column!r} was made from Psi, so each gene is tested on the groups as other genes find them. "
        f"These put {agreement:.0%} of the cells in their own group."
    )
    params = record.params | {"made_from_psi": column, "agreement": agreement}
    if options.get("groups") is not None:
        params["groups"] = as_list(options["groups"])
    store.write_table(data, key_added, _joined(tables, adata.var_names), record._replace(params=params))


def _folds(var: pd.DataFrame) -> np.ndarray:
    """Deal out the genes in turn. A locus stays whole, and counts as a gene if it lies in none."""
    loci, genes = loci_of(var), var.reindex(columns=[keys.GENE_ID, keys.GENE_NAME]).astype(object)
    gene = (
        genes[keys.GENE_ID].where(genes[keys.GENE_ID].notna(), genes[keys.GENE_NAME]).groupby(loci).transform("first")
    )
    return pd.factorize(gene.where(gene.notna(), loci))[0] % _N_FOLDS


def _of_found_groups(options: dict[str, Any], labels: pd.Categorical, column: str) -> dict[str, Any] | None:
    """Narrow a test's options to the groups that have stand-ins, or return None if nothing is left to compare."""
    lost = set(labels.categories) - set(labels.dropna())
    if len(labels.categories) - len(lost) < 2 <= len(labels.categories):
        return None
    if options["groupby"] != column:
        return options
    if str(options.get("reference")) in lost:
        return None
    if options.get("groups") is None:
        return options
    asked = as_list(options["groups"])
    kept = [name for name in asked if name not in lost and name != str(options.get("reference"))]
    # One group alone would be compared with all other cells.
    return (
        options | {"groups": kept} if len(kept) >= (2 if len(asked) > 1 and not options["reference"] else 1) else None
    )


def _with_labels(data: Data, events: np.ndarray, column: str, labels: pd.Categorical) -> Data:
    """Return new modalities over the same counts, with some of the events, and with `labels` in place of a column."""
    adata, (bare, owners) = resolve.splicing(data), resolve.column_owners(data, column)
    parts = {name: AnnData(obs=part.obs.copy()) for name, part in resolve.modalities(data).items()}
    for name, part in resolve.modalities(data).items():
        if name in (keys.JUNCTIONS, keys.BOUNDARIES):
            parts[name] = AnnData(part.X, obs=part.obs.copy(), var=part.var, uns=part.uns)
    layers = {name: layer[:, events] for name, layer in adata.layers.items() if name is not None}
    parts[keys.SPLICING] = AnnData(obs=adata.obs.copy(), var=adata.var[events], layers=layers, uns=dict(adata.uns))
    for name in data.obs.columns.difference([name for part in parts.values() for name in part.obs]):
        parts[keys.SPLICING].obs[name] = data.obs[name]
    for name in owners:
        parts.get(name, parts[keys.SPLICING]).obs[bare] = pd.Series(labels, adata.obs_names)
    return new_mudata(parts)


def _joined(tables: list[pd.DataFrame], events: pd.Index) -> pd.DataFrame:
    """Stack the folds' stored tables, and control each FDR over all of them."""
    labelled = {name for each in tables for name in each.select_dtypes("category")}
    joined = pd.concat([each.astype({name: object for name in labelled if name in each}) for each in tables])
    joined = joined.reindex(events).astype(dict.fromkeys(labelled, "category"))
    adjusted = [name for name in joined if name.split("@")[0].endswith("_adj")]
    # The levels of `within`, which follow a second "@", share one FDR.
    for _, names in pd.Series(adjusted).groupby([str(name.split("@")[:2]) for name in adjusted]):
        joined[list(names)] = fdr.adjust(joined[[name.replace("_adj", "", 1) for name in names]].to_numpy())
    return joined
