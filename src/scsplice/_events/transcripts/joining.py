"""Join the transcripts of several samples, whose tools number what they discover anew in each."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.messages import logger, some
from scsplice._core.names import is_in
from scsplice._events.axis import SPAN, components
from scsplice._events.transcripts.counts import gene_numbers
from scsplice._events.transcripts.models import (
    EXONS,
    GENE,
    MODEL,
    accessions,
    chains_of,
    exons_of,
    has_model,
    introns_between,
    tracks_of,
)

# Of PacBio, IsoQuant, Bambu, StringTie and Cufflinks
_NUMBERED = r"(?:PB\.\d|transcript\d+\.|novel_?[gG]ene_|Bambu(Tx|Gene)\d|M?STRG\.\d|.*stringtie\.\d|TCONS_\d|XLOC_\d)"


def united_transcripts(
    samples: Mapping[str, pd.DataFrame], *, one_annotation: bool
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return the `var` of all samples together, and where each sample's transcripts stand in it.

    Ids are trusted if `one_annotation` described all samples. Else they are one transcript only if their splice sites
    agree, and transcripts with the same splice sites are paired whatever their ids, those with the nearest ends first.
    """
    tables = [_plain(var) for var in samples.values()]
    united, places, n_paired = tables[0], [np.arange(len(tables[0]))], 0
    for name, var in zip(list(samples)[1:], tables[1:], strict=True):
        found = _by_id(var, united, name, trusted=one_annotation)
        if not one_annotation and has_model(var)[found < 0].any():
            own, known = _by_structure(var, united, found)
            found[own], n_paired = known, n_paired + len(own)
        new = var[found < 0]
        found[found < 0] = len(united) + np.arange(len(new))
        new.index = pd.Index(np.where(is_in(new.index, united.index), new.index + f"-{name}", new.index), dtype=object)
        united = pd.concat([united, new]) if len(new) else united
        united = united.where(united.notna(), var.set_axis(united.index[found]).reindex_like(united))
        places.append(found)
    if n_paired:
        logger.info(f"Joined {n_paired:,} transcripts to those of another sample with the same splice sites.")
    if not one_annotation and len(tables) > 1:
        n_samples = np.bincount(np.concatenate(places))
        if n_partial := (united.index.str.match(_NUMBERED) & (n_samples < len(tables))).sum():
            logger.warning(
                f"{n_partial:,} transcripts were discovered in only some samples, and count 0 in the others. "
                "Before you compare samples, quantify all against one set of models."
            )
        united[keys.GENE_ID] = _united_genes(dict(zip(samples, tables, strict=True)), places, len(united))
        united[keys.GENE_NAME] = united.groupby(gene_numbers(united))[keys.GENE_NAME].transform("first")
    return united, places


def _plain(var: pd.DataFrame) -> pd.DataFrame:
    var = var.reindex(columns=list(dict.fromkeys([*GENE, *MODEL, *var])))
    text = [*GENE, "chrom", "strand", EXONS, *var.select_dtypes("category")]
    return var.astype(dict.fromkeys(MODEL, float) | dict.fromkeys(text, object)).set_axis(var.index.astype(object))


def _by_id(var: pd.DataFrame, united: pd.DataFrame, name: str, *, trusted: bool) -> np.ndarray:
    found = united.index.get_indexer(var.index)
    own, known = var[found >= 0], united.iloc[found[found >= 0]]
    both = has_model(own) & has_model(known)
    is_same = ~both | (
        (chains_of(own) == chains_of(known)) & (tracks_of(own) == tracks_of(known)) & _overlap(own, known)
    )
    is_numbered = np.asarray(own.index.str.match(_NUMBERED), bool) & is_same
    in_other_gene = (own[keys.GENE_ID] != known[keys.GENE_ID])[is_numbered]
    if 2 * in_other_gene.sum() > len(in_other_gene) if trusted else (is_numbered & ~both).any():
        raise ValueError(
            f"Ids such as {some(own.index[is_numbered], 2)} stand for other transcripts in each sample, so {name!r} "
            "can be joined only by its models. Give each sample its own GTF or GFF file, in a dict as `annotation`."
        )
    found[found >= 0] = np.where(is_same, found[found >= 0], -1)
    return found


def _overlap(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """Flag the pairs that are spliced, or that share half of their span."""
    starts, ends = (np.sort([first[side], second[side]], axis=0) for side in SPAN)
    return (chains_of(first) != "-") | (2 * (ends[0] - starts[1]) >= ends[1] - starts[0])


def _by_structure(var: pd.DataFrame, united: pd.DataFrame, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair the transcripts that are still alone. Return their positions in `var`, and those in `united`."""
    own = np.flatnonzero((found < 0) & has_model(var))
    known = np.setdiff1d(np.flatnonzero(has_model(united)), found)
    both = pd.concat([var.iloc[own], united.iloc[known]])
    ids, both = accessions(both.index), both.reset_index(drop=True)
    table = pd.DataFrame({"chain": chains_of(both), "place": _clusters(both), "at": both.index})
    pairs = table[: len(own)].merge(table[len(own) :], on=["chain", "place"])
    first, second = pairs["at_x"].to_numpy(), pairs["at_y"].to_numpy()
    distance = np.abs(both[SPAN].to_numpy()[first] - both[SPAN].to_numpy()[second]).sum(axis=1)
    # A reference's two transcripts stay two, though they differ only in their ends.
    are_two = pd.notna(ids[first]) & pd.notna(ids[second]) & (ids[first] != ids[second]) & (distance > 0)
    pairs = pairs.assign(distance=distance)[_overlap(both.iloc[first], both.iloc[second]) & ~are_two]
    pairs, taken = pairs.sort_values("distance", kind="stable"), [pairs[:0]]
    while len(pairs):
        taken.append(pairs[~pairs["at_x"].duplicated() & ~pairs["at_y"].duplicated()])
        pairs = pairs[~pairs["at_x"].isin(taken[-1]["at_x"]) & ~pairs["at_y"].isin(taken[-1]["at_y"])]
    pairs = pd.concat(taken)
    return own[pairs["at_x"]], known[pairs["at_y"] - len(own)]


def _clusters(models: pd.DataFrame) -> pd.Series:
    """Number the runs of overlapping transcripts on each strand."""
    ordered = models[SPAN].assign(track=tracks_of(models)).sort_values(["track", "start"])
    reach = ordered.groupby("track")["end"].cummax().groupby(ordered["track"]).shift()
    return (~(ordered["start"] <= reach)).cumsum().reindex(models.index)


def _united_genes(samples: Mapping[str, pd.DataFrame], places: list[np.ndarray], size: int) -> np.ndarray:
    """Return each joined transcript's gene id.

    Two samples' genes are one if they share a transcript, an id at one place, or an intron where a tool numbered them.
    """
    table = pd.concat(samples, names=["sample", "id"]).reset_index().assign(column=np.concatenate(places))
    table = table[table[keys.GENE_ID].notna()].reset_index(drop=True)
    table["node"] = table.groupby(["sample", keys.GENE_ID], sort=False).ngroup()
    nodes = table.groupby("node").agg(
        {"sample": "first", keys.GENE_ID: "first", "chrom": "first", "strand": "first", "start": "min", "end": "max"}
    )
    place = _clusters(nodes[nodes["start"].notna()]).reindex(nodes.index)
    place = place.fillna(place.groupby(nodes[keys.GENE_ID]).transform("first")).fillna(0)
    numbered = table[table[keys.GENE_ID].str.match(_NUMBERED).astype(bool)]
    introns = introns_between(exons_of(numbered))
    links = [
        (table["node"], [table["column"]]),
        (nodes.index, [nodes[keys.GENE_ID], place]),
        (numbered["node"].iloc[introns["transcript"]], [introns[name] for name in ("chrom", "strand", *SPAN)]),
    ]
    edges = [
        (own, pd.Series(np.asarray(own)).groupby(list(map(np.asarray, by))).transform("first")) for own, by in links
    ]
    first, second = (np.concatenate(side).astype(np.int64) for side in zip(*edges, strict=True))
    gene = components(first, second, len(nodes))
    named = nodes.groupby(gene).first()
    names = named[keys.GENE_ID].mask(named[keys.GENE_ID].duplicated(), named[keys.GENE_ID] + "-" + named["sample"])
    ids = np.full(size, None, object)
    ids[table["column"]] = names.to_numpy(object)[gene[table["node"]]]
    return ids
