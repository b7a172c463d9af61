"""Find the cell column that names the samples, and tell whether what is tested lies between them."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from scsplice._core import resolve
from scsplice._core.messages import some
from scsplice._core.resolve import Data
from scsplice._model.design import Question, numbered, partition

# What such columns are called, with the best units first. Batches serve only where the groups lie between them.
_INDIVIDUAL, _SAMPLE, _RUN, _BATCH = range(4)
_WORDS = {
    _INDIVIDUAL: "donor|patient|mouse|mice|rat|animal|subject|individual|participant|person|volunteer|embryo|organoid",
    _SAMPLE: "sample|specimen|biopsy|replicate|rep|origident",
    _RUN: "run|experiment|library|channel",
    _BATCH: "batch|plate|lane",
}
_NAME = "(?:bio|biological|orig|original|source)?(?:{})s?(?:id|ids|ident|name|no|nr|num|number|label|code|uuid)?"
# A contrast lies between samples if no more than this share of its information lies within them. A sample's own
# effect then cannot be adjusted for. A numeric column loses more by that adjustment, so it has a higher bound.
_BETWEEN, _BETWEEN_FOR_NUMBERS = 0.1, 0.5
_UNEVEN_BELOW = 0.01


class Samples(NamedTuple):
    """A column of samples, and how a test allows for them."""

    column: str | None
    codes: np.ndarray  # For each cell; -1 where it is missing
    are_units: bool = False
    adjust: bool = False  # Cells are the units, and each sample has an effect of its own.
    caution: str = ""
    batch_caution: str = ""


class _Candidate(NamedTuple):
    kind: int
    n_samples: int
    column: str
    codes: np.ndarray
    names: list[str]


def no_samples(n_cells: int) -> Samples:
    """Take cells as the units, with no regard to where they came from."""
    return Samples(None, np.zeros(n_cells, np.int32))


def choose(data: Data, question: Question, cells: np.ndarray, taken: Collection[str]) -> Samples:
    """Choose what ``replicate="auto"`` stands for. The `taken` columns have another part in the design."""
    has_groups = question.contrasts.shape[1] > 1
    candidates = _candidates(data, cells, taken, group=question.part if has_groups else None)
    bound = _BETWEEN if has_groups else _BETWEEN_FOR_NUMBERS
    replicated, alone, crossing, batches = [], [], [], []
    for each in candidates:
        labelled = cells & (each.codes >= 0)
        if len(np.unique(question.level[question.part[labelled]])) < 2:
            continue
        shares = within_shares(question, each.codes, labelled)
        if (shares <= bound).any() and each.n_samples > 1 + (shares <= bound).sum():
            replicated.append(each)
        elif (shares <= _BETWEEN).any():
            alone.append(each)
        elif each.kind != _BATCH:
            crossing.append(each)
        elif _is_uneven(question, each.codes + 1, cells):
            batches.append(each)
    if replicated:
        chosen = replicated[0]
        donors = [each for each in crossing if each.kind == _INDIVIDUAL and _lies_in(chosen, each, cells)]
        single = [each for each in alone if each.kind == _INDIVIDUAL and each.column not in question.columns]
        chosen = donors[0] if donors else chosen  # Each donor's samples are then paired.
        return Samples(chosen.column, chosen.codes, True, caution=_unreplicated(single[0], cells) if single else "")
    samples = no_samples(len(cells))
    if crossing:
        finest = max(crossing, key=lambda each: each.n_samples)
        samples = Samples(finest.column, finest.codes + 1, adjust=_is_uneven(question, finest.codes + 1, cells))
        batches = [each for each in batches if not (samples.adjust and _lies_in(finest, each, cells))]
    if batches:  # Not adjusted for unasked, since batches are often sorted by the very thing that is tested.
        samples = samples._replace(batch_caution=_uneven_batches(question, batches[0]))
    return samples._replace(caution=_unreplicated(alone[0], cells) if alone else "")


def of_cells(data: Data, replicate: str | None, cells: np.ndarray) -> Samples:
    """Return the samples of a test that has no groups: the named column or, for ``"auto"``, the finest one.

    Its caution holds if the differences between them are kept.
    """
    if replicate not in (None, "auto"):
        return Samples(replicate, resolve.groups(data, replicate).codes, adjust=True)
    found = _candidates(data, cells, (), worst=_RUN) if replicate else []
    if not found:
        return no_samples(len(cells))
    finest = max(found, key=lambda each: each.n_samples)
    return Samples(finest.column, finest.codes, adjust=True, caution=_unreplicated(finest, cells))


def within_shares(question: Question, sample: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return, for each independent contrast, the share of its information that lies within samples (equation 25)."""
    part, family = question.part[cells], question.family[cells]

    def information(blocks: np.ndarray) -> np.ndarray:
        counts = _crosstab(blocks, part, len(question.contrasts))
        about_means = np.diag(counts.sum(axis=0)) - (counts.T / counts.sum(axis=1)) @ counts
        return question.contrasts.T @ about_means @ question.contrasts

    values, vectors = np.linalg.eigh(information(numbered(family)))
    basis = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    return np.linalg.eigvalsh(basis.T @ information(numbered(family, sample[cells])) @ basis)


def _candidates(
    data: Data, cells: np.ndarray, taken: Collection[str], worst: int = _BATCH, group: np.ndarray | None = None
) -> list[_Candidate]:
    found, bare = [], {name.rpartition(":")[2] for name in taken}
    for kind, column in _named_like_samples(data, bare, worst):
        try:
            codes, names = resolve.groups(data, column)
        except ValueError:  # Empty or continuous, so no names of samples
            continue
        if group is not None and len(names) > 1 and (codes[cells] < 0).any():
            # Controls often have no patient. Such a group is one sample, and is not left out.
            is_unnamed = cells & ~np.isin(group, group[cells & (codes >= 0)])
            codes, names = np.where(is_unnamed, len(names) + group, codes), names + ["unnamed"] * (group.max() + 1)
        labels = codes[cells & (codes >= 0)]
        n_samples = int(np.count_nonzero(np.bincount(labels)))
        # On plates, "sample" and "run" often name the cell itself.
        if n_samples > 1 and len(labels) >= max(cells.sum() / 2, 2 * n_samples):
            found.append(_Candidate(kind, n_samples, column, codes, names))
    return sorted(found, key=lambda each: (each.kind, each.n_samples, each.column))


def _named_like_samples(data: Data, skipped: Collection[str], worst: int) -> Iterator[tuple[int, str]]:
    columns = {column for part in (data, *resolve.modalities(data).values()) for column in part.obs}
    for column in columns - set(skipped):
        letters = re.sub(r"[\s_.-]", "", str(column).lower())
        for kind in (
            kind for kind, words in _WORDS.items() if kind <= worst and re.fullmatch(_NAME.format(words), letters)
        ):
            try:
                resolve.column(data, column, quiet=True)
            except ValueError:  # The modalities disagree, so each one's column is judged by itself.
                yield from ((kind, f"{name}:{column}") for name in resolve.column_owners(data, column)[1])
            else:
                yield kind, column


def _crosstab(rows: np.ndarray, columns: np.ndarray, n_columns: int) -> np.ndarray:
    return np.bincount(rows * n_columns + columns, minlength=(rows.max() + 1) * n_columns).reshape(-1, n_columns)


def _is_uneven(question: Question, sample: np.ndarray, cells: np.ndarray) -> bool:
    """Tell whether samples differ in their mix of levels by more than chance. If not, they confound nothing."""
    from scipy.stats import chi2_contingency  # scipy.stats is slow to import.

    level = numbered(question.family[cells], question.level[question.part[cells]])
    return bool(chi2_contingency(_crosstab(numbered(sample[cells]), level, level.max() + 1)).pvalue < _UNEVEN_BELOW)


def _lies_in(finer: _Candidate, coarser: _Candidate, cells: np.ndarray) -> bool:
    labelled = cells & (finer.codes >= 0)
    pairs = partition(labelled, finer.codes, coarser.codes)
    return len(pairs.example) == finer.n_samples and bool((coarser.codes[labelled] >= 0).all())


def _unreplicated(samples: _Candidate, cells: np.ndarray) -> str:
    names = [samples.names[code] for code in np.unique(samples.codes[cells & (samples.codes >= 0)])]
    return (
        f"These results compare the samples {some(names)} of {samples.column!r}, not the conditions that they stand "
        "for: with one sample a group, a sample's own splicing cannot be told from its group's."
    )


def _uneven_batches(question: Question, batches: _Candidate) -> str:
    return (
        f"The batches in {batches.column!r} differ in their mix of {some(question.columns)}, so a batch's own splicing "
        f"can pass for an effect. To adjust for it, give {batches.column!r} as a covariate."
    )
