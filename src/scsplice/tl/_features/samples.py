"""The classes of events, and a feature's values, in the form that comparisons and their plots take.

Rows are the events, followed by the control's exons.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted
from scipy import sparse

from scsplice._core import keys, resolve, store
from scsplice._core.checks import check_unique
from scsplice._core.messages import some, unknown
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice.io._features.exons import from_exons
from scsplice.io._features.gmt import read_gmt
from scsplice.io._paths import File
from scsplice.pp._features.fields import Matrix, record_of, stored_matrix
from scsplice.pp._features.genes import comparable, gene_positions
from scsplice.tl._distributions.labels import UNDETERMINED, stored_labels

CONTROL = "constitutive"
_MOST_CLASSES = 50


class Feature(NamedTuple):
    """Values as rows x `columns`: dense measures, or sparse flags or counts."""

    name: str
    values: Any
    columns: pd.DataFrame  # Each one's `side` and `item`
    known: dict[str | None, np.ndarray]  # Sparse values only: for each side, the rows that are not missing
    stands_for: np.ndarray  # The row that counts in each row's place: itself, or the first of its gene

    def rows(self, members: np.ndarray) -> np.ndarray:
        """Return the distinct rows that count for a class. A control that lacks the feature has none."""
        return np.unique(self.stands_for[members[members < len(self.stands_for)]])


def exon_sets(data: Data, control: Data | pd.DataFrame | None) -> list[AnnData]:
    """Return the events, and the control if there is one."""
    control = from_exons(control) if isinstance(control, pd.DataFrame) else control
    return [resolve.modality(part, keys.SPLICING) for part in (data, control) if part is not None]


def event_classes(
    data: Data, by: str | pd.Series, group: str | None, sets: list[AnnData]
) -> dict[str, dict[str, np.ndarray]]:
    """Return the rows of each class that has any, for each group."""
    adata = sets[0]
    if isinstance(by, str) and (by not in adata.var or by in adata.varm):
        if by != "modality" and by not in adata.varm:
            raise unknown("modality result or event column", by, [*store.records(adata), *adata.var])
        labels = stored_labels(data, by)
        codes = np.where(labels.codes == UNDETERMINED, -1, labels.codes)
        columns = {
            name: pd.Categorical.from_codes(codes[:, at], keys.MODALITIES) for at, name in enumerate(labels.groups)
        }
    else:
        columns = {"all": _own_classes(adata, by)}
    if group is not None and str(group) not in columns:
        raise unknown("group", group, columns)
    classes, control = {}, {CONTROL: adata.n_vars + np.arange(sets[1].n_vars)} if len(sets) > 1 else {}
    for name in columns if group is None else [str(group)]:
        column = columns[name].remove_unused_categories()
        found = {str(label): np.flatnonzero(column.codes == at) for at, label in enumerate(column.categories)}
        if control and CONTROL in found:
            raise ValueError(f"A class is named {CONTROL!r}, as the control is. Rename it, or leave out `control`.")
        if found:
            classes[name] = found | control
    if not classes:
        raise ValueError("No event has a class: all are unlabelled or `undetermined`. Choose another `by` or `group`.")
    return classes


def _own_classes(adata: AnnData, by: str | pd.Series) -> pd.Categorical:
    if isinstance(by, str):
        by = adata.var[by]
    if not isinstance(by, pd.Series) or not is_in(by.index, adata.var_names).any():
        raise ValueError(f"`by` must be a key, or a Series indexed by event ids such as {some(adata.var_names, 2)}.")
    check_unique(by.index, "event", "`by`")
    if by.nunique() > _MOST_CLASSES:
        raise ValueError(f"`by` has {by.nunique():,} different values, but {_MOST_CLASSES} is the limit. Bin them.")
    return _categories(by.reindex(adata.var_names))


def _categories(values: pd.Series) -> pd.Categorical:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    values = values.convert_dtypes().astype(object)  # Class 1.0 is "1".
    return pd.Categorical(values, categories=natsorted(values.dropna().unique()))


def feature_of(name: str, sets: list[AnnData]) -> Feature:
    """Return a column of `var`, or an annotated matrix."""
    records = [record_of(part, name) for part in sets]
    if len(sets) > 1 and (name in sets[0].var or name in sets[0].varm):
        if name not in sets[1].var and name not in sets[1].varm:
            raise ValueError(f"The control has no {name!r}. Annotate `sp.io.from_exons(table)` as you did the events.")
        _check_alike(name, *records)
    if name not in sets[0].var:
        return _from_matrices(name, [stored_matrix(part, name) for part in sets])

    parts = [part.var[name] for part in sets]
    values = pd.concat([part.astype(object) for part in parts], ignore_index=True)
    is_per_gene = records[0] is not None and records[0].tool == "annotate_genes"
    stands_for = _first_of_gene(sets, values.notna().to_numpy()) if is_per_gene else np.arange(len(values))
    if not pd.api.types.is_numeric_dtype(parts[0]):
        order = dict.fromkeys(
            level for part in parts for level in _categories(part).remove_unused_categories().categories
        )
        codes = pd.Index(list(order), dtype=object).get_indexer(values)
        flags = _flags(np.flatnonzero(codes >= 0), codes[codes >= 0], (len(values), len(order)))
        return Feature(name, flags, _columns(list(map(str, order))), {None: codes >= 0}, stands_for)
    numbers = values.where(values.notna(), np.nan).to_numpy(dtype=np.float64)[:, None]
    known = np.isfinite(numbers[:, 0])
    if np.isin(numbers[known], [0, 1]).all():
        return Feature(name, sparse.csr_matrix(numbers == 1), _columns([None]), {None: known}, stands_for)
    return Feature(name, numbers, _columns([None]), {}, stands_for)


def _check_alike(name: str, own: store.Record | None, control: store.Record | None) -> None:
    if own is None or control is None:
        return
    for option in ("flank", "k", "threshold", "stranded", "within"):
        first, second = own.params.get(option), control.params.get(option)
        if bool(first) != bool(second) or (option != "within" and first != second):
            raise ValueError(
                f"{name!r} has {option}={first} for the events, but {second} for the control. Use the same."
            )


def _from_matrices(name: str, parts: list[Matrix]) -> Feature:
    first, n_rows = parts[0], sum(part.values.shape[0] for part in parts)
    known = {side: np.concatenate([part.known[side] for part in parts]) for side in first.known}
    if first.record.tool == "annotate_overlap":  # Each set lists only the names that it overlaps.
        names = pd.Index(natsorted({item for part in parts for item in part.columns["item"]}), dtype=object)
        shapes = [(part.values.shape[0], len(names)) for part in parts]
        places = [(part.values.nonzero(), names.get_indexer(part.columns["item"])) for part in parts]
        flags = [_flags(row, at[column], shape) for ((row, column), at), shape in zip(places, shapes, strict=True)]
        return Feature(name, sparse.vstack(flags, format="csr"), _columns(list(names)), known, np.arange(n_rows))
    if not all(part.columns.equals(first.columns) for part in parts):
        raise ValueError(f"{name!r} has other columns in the control than in the events. Annotate both alike.")
    stack = sparse.vstack if known else np.vstack
    return Feature(name, stack([part.values for part in parts]), first.columns, known, np.arange(n_rows))


def gene_set_feature(path: File, sets: list[AnnData]) -> Feature:
    """Flag the sets of a GMT file that each row's gene is in. Sets with none of these genes are left out."""
    listed = pd.Series(read_gmt(path), dtype=object).explode().dropna()
    spelling, spellings = pd.factorize(listed)
    gene, genes = pd.factorize(comparable(pd.Series(spellings)))
    found = np.concatenate([gene_positions(part.var, pd.Index(genes, dtype=object), str(path)) for part in sets])
    is_used = np.isin(gene[spelling], found[found >= 0])
    column, names = pd.factorize(listed.index[is_used])
    # The last row stays empty, for the genes in no set.
    flags = _flags(gene[spelling][is_used], column, (len(genes) + 1, len(names)))[found]
    has_gene = np.concatenate([part.var.filter([keys.GENE_ID, keys.GENE_NAME]).notna().any(axis=1) for part in sets])
    return Feature("gene_sets", flags, _columns(list(names)), {None: has_gene}, _first_of_gene(sets, found >= 0))


def _first_of_gene(sets: list[AnnData], has_value: np.ndarray) -> np.ndarray:
    """Return, for each row, the first of its gene that has a value, or else the first of its gene."""
    table = pd.concat([part.var.reindex(columns=[keys.GENE_ID, keys.GENE_NAME]).astype(object) for part in sets])
    ids, names = (comparable(column) for _, column in table.items())
    # A row with only a name joins the rows that have both.
    id_of_name = ids.groupby(names).transform("first")
    gene = pd.factorize(ids.fillna(id_of_name).fillna(names), use_na_sentinel=False)[0]
    order = np.lexsort([~has_value, gene])
    return order[np.unique(gene[order], return_index=True)[1]][gene]


def _flags(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def _columns(items: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({"side": [None] * len(items), "item": items}, dtype=object)
