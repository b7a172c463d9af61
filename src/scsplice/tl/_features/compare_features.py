"""Tests of exon features between classes of events."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData

from scsplice._core.docs import shared_params
from scsplice._core.messages import missing_step
from scsplice._core.resolve import Data
from scsplice._math.enrichment import bonferroni
from scsplice._math.features.counts import compare_counts
from scsplice._math.features.kmers import matching_kmers, set_statistics
from scsplice._math.features.mann_whitney import mann_whitney
from scsplice.io._paths import File
from scsplice.pp._features.fields import feature_records, record_of
from scsplice.tl._features.samples import CONTROL, Feature, event_classes, exon_sets, feature_of, gene_set_feature

REST = "rest"
_LABELS = ["group", "feature", "side", "item", "label", "reference", "test"]
_NUMBERS = ["n", "n_reference", "mean", "mean_reference", "median", "median_reference", "statistic", "fold", "z", "t"]
# These annotators' columns of `var` are sequences, names and bookkeeping.
_NOT_FEATURES = ("annotate_kmers", "annotate_motifs", "annotate_proteins")

Classes = dict[str, np.ndarray]


@shared_params
def compare_features(
    data: Data,
    features: str | Iterable[str] | None = None,
    *,
    by: str | pd.Series = "modality",
    group: str | None = None,
    control: Data | pd.DataFrame | None = None,
    gene_sets: File | None = None,
) -> pd.DataFrame:
    """Test which features mark the events of each modality, or of any other classes (Song et al. 2017).

    Measures, and each position of a profile, get a two-sided Mann-Whitney test between each pair of classes. Flags,
    categories and gene sets get a hypergeometric test for enrichment in each class, against the group's other events.
    So do k-mers and motifs, where a hit is an event with more of them than the median. Missing values are left out.

    Gene sets and the columns of :func:`scsplice.pp.annotate_genes` count genes: a gene is once in each class that has
    one of its events, and the background is the genes of the group's classes.

    Parameters
    ----------
    {data}
    features
        Columns of `var`, or matrices such as ``"kmers"``, ``"motifs"`` and ``"conservation_profile"``. By default the
        annotated columns of `var`, or none if `gene_sets` is given.
    by
        Key of a result of :func:`scsplice.tl.modality`, a column of `var`, or a Series of classes indexed by event.
        Events that have no class, or are `undetermined`, are left out.
    group
        The one group of cells whose modalities to use; by default each in turn.
    control
        Exons from :func:`scsplice.io.from_exons`, annotated like the events. Each class is then also tested against
        them, under the name ``"constitutive"``.
    gene_sets
        GMT file.

    Returns
    -------
    A row per test, the most significant first, that compares the class `label` with `reference` in a `group`.
    `feature`, `side` and `item` (a position, category, k-mer, motif or gene set) say what was tested. `n`, `mean` and
    `median` describe the class, and their ``_reference`` twins the other side; the mean of a flag is its share.
    `statistic` is U, or the class's hits. Enrichments have `fold`, hits over those expected, and `z`, the class's mean
    in standard deviations from that of both sides together. Motifs have `t`, the paper's score of their k-mers' `z`.
    `pval_adj` is `pval` with Bonferroni's correction over the whole table.

    Examples
    --------
    >>> mdata = sp.sim.simulate(n_cells=100, n_genes=60, rng=0)
    >>> sp.pp.annotate_lengths(mdata)
    >>> table = sp.tl.compare_features(mdata, "exon_length", by="strand")
    >>> table[["label", "reference", "test"]].to_numpy().tolist()
    [['+', '-', 'mann-whitney']]
    """
    sets = exon_sets(data, control)
    groups = event_classes(data, by, group, sets)
    if features is None:
        names = [] if gene_sets is not None else _annotated_columns(sets[0])
        # A control has no second isoform, so it need not have every feature.
        chosen = [feature_of(name, sets if name in sets[-1].var else sets[:1]) for name in names]
        if names and not any(name in sets[-1].var for name in names):
            feature_of(names[0], sets)
    else:
        chosen = [
            feature_of(name, sets) for name in dict.fromkeys([features] if isinstance(features, str) else features)
        ]
    chosen += [] if gene_sets is None else [gene_set_feature(gene_sets, sets)]

    parts = [
        part.assign(group=name, feature=feature.name)
        for feature in chosen
        for name, classes in groups.items()
        for part in _tests(feature, classes, sets)
    ]
    if not parts:
        raise ValueError(
            "There is nothing to compare: no feature has values in two classes. Check `by` and `features`."
        )
    table = pd.concat([part.reindex(columns=[*_LABELS, *_NUMBERS, "pval"]) for part in parts], ignore_index=True)
    table["pval_adj"] = bonferroni(table["pval"].to_numpy())
    table["item"] = table["item"].map(str, na_action="ignore").astype(object)  # A column of one type can be saved.
    labels = list(dict.fromkeys(label for classes in groups.values() for label in classes))
    table["label"] = pd.Categorical(table["label"], labels).remove_unused_categories()
    return table.sort_values("pval", kind="stable", ignore_index=True)


def _annotated_columns(adata: AnnData) -> list[str]:
    names = [
        field
        for record in feature_records(adata).values()
        for field in record.params["fields"][: 1 if record.tool == "annotate_domains" else None]
        if field in adata.var and record.tool not in _NOT_FEATURES
    ]
    if not names:
        raise missing_step("annotated columns to compare, and `features` names none", "sp.pp.annotate_lengths(mdata)")
    return names


def _tests(feature: Feature, classes: Classes, sets: list[AnnData]) -> Iterator[pd.DataFrame]:
    classes = {label: feature.rows(members) for label, members in classes.items()}
    if not feature.known:
        return _rank_tests(feature, classes)
    record, has_control = record_of(sets[0], feature.name), len(sets) > 1
    parts = _enrichments(feature, classes, has_control)
    if record is None or record.tool != "annotate_motifs":
        return parts
    kmers = feature_of(record.params["kmers"], sets)
    lengths = feature_records(sets[0])[kmers.name].params["k"]
    members = matching_kmers(list(sets[0].uns[feature.name]["patterns"]), lengths)
    scores = {_comparison(part): part["z"].to_numpy() for part in _enrichments(kmers, classes, has_control)}
    unscored = np.full(len(members), np.nan)
    return (part.assign(t=set_statistics(scores.get(_comparison(part), unscored), members)) for part in parts)


def _comparison(part: pd.DataFrame) -> tuple[str, ...]:
    return tuple(part[["side", "label", "reference"]].iloc[0])


def _rank_tests(feature: Feature, classes: Classes) -> Iterator[pd.DataFrame]:
    labels, pairs = np.array(list(classes)), np.array(list(combinations(range(len(classes)), 2)))
    if not len(pairs):
        return
    results = []
    for column in feature.values.T:
        samples = [values[np.isfinite(values)].astype(np.float64) for values in (column[at] for at in classes.values())]
        summary = np.array([(len(x), x.mean(), np.median(x)) if len(x) else (0, np.nan, np.nan) for x in samples])
        results.append(np.column_stack([summary[pairs[:, 0]], summary[pairs[:, 1]], *mann_whitney(samples, pairs)]))
    names = ["n", "mean", "median", "n_reference", "mean_reference", "median_reference", "statistic", "pval"]
    table = pd.DataFrame(np.concatenate(results), columns=names).astype({"n": np.int64, "n_reference": np.int64})
    table[["label", "reference"]] = np.tile(labels[pairs], (len(results), 1))
    table = table.join(
        feature.columns.astype(object).iloc[np.repeat(range(len(results)), len(pairs))].reset_index(drop=True)
    )
    if table["pval"].notna().any():
        yield table.dropna(subset="pval").assign(test="mann-whitney")


def _enrichments(feature: Feature, classes: Classes, has_control: bool) -> Iterator[pd.DataFrame]:
    for side, known in feature.known.items():
        at = np.flatnonzero(feature.columns["side"].isin([side]))
        own = {label: rows[known[rows]] for label, rows in classes.items() if known[rows].any()}
        control = own.pop(CONTROL, None) if has_control else None
        if not own or not len(at):
            continue
        values = feature.values[:, at[0] : at[-1] + 1]
        comparisons = [(REST, own, np.unique(np.concatenate(list(own.values()))))]
        if control is not None:
            comparisons += [(CONTROL, {label: rows}, np.union1d(rows, control)) for label, rows in own.items()]
        for reference, tested, everyone in comparisons:
            members = np.array([np.isin(everyone, rows) for rows in tested.values()])
            results = compare_counts(values[everyone], members, are_flags=values.dtype == bool)
            for row, (label, rows) in enumerate(tested.items()):
                if n_others := len(everyone) - len(rows):
                    described = {"label": label, "reference": reference, "n": len(rows), "n_reference": n_others}
                    numbers = {name: result[row] for name, result in results.items()}
                    yield feature.columns.iloc[at].assign(test="hypergeometric", **described, **numbers)
