"""Find every choice that the junctions show, and give each one name."""

import pandas as pd

from scsplice._events import sites
from scsplice._events.axis import SPAN, distinct, is_among, mirrored
from scsplice._events.cassettes import find_cassettes
from scsplice._events.completion import completed
from scsplice._events.exons import infer_exons
from scsplice._events.gene_models import GeneModels
from scsplice._events.members import Events, stacked

NO_SPANS = pd.DataFrame({"start": [], "end": []}, dtype="int64")


def find_choices(
    junctions: pd.DataFrame, models: GeneModels | None, kinds: list[str], max_exon_length: int, min_cells: int
) -> Events:
    """Find events among the junctions that `support.judge` returned.

    The first name that fits is taken: MXE, SE, A5SS or A3SS, AFE or ALE, and last JUNC.
    """
    annotated = NO_SPANS if models is None else models.exons[SPAN].drop_duplicates()
    defining, seen = junctions[junctions["defines"]], junctions[(junctions["reads"] > 0) | junctions["removed"]]
    exons = infer_exons(defining, annotated, max_exon_length, min_cells)
    *found, cassettes = find_cassettes(defining, exons, min_cells)
    known = pd.concat([annotated, exons.variants.loc[exons.variants["exon"].isin(cassettes), SPAN]])

    def facing(spans: pd.DataFrame, turned: bool) -> pd.DataFrame:
        return mirrored(spans[SPAN]) if turned else spans[SPAN]

    def chosen(parts: list[Events]) -> Events:
        events = stacked(parts)
        return completed(events.keep(events.table["type"].isin(kinds)), seen)

    forms = {turned: sites.rival_forms(junctions, turned=turned) for turned in (False, True)}
    for turned, rivals in forms.items():
        entered = distinct(facing(junctions[junctions["supported"]], turned)["end"] + 1)
        found.append(sites.exon_variants(rivals, facing(known, turned), entered, turned=turned))
    named, others = chosen(found), []
    for turned, rivals in forms.items():
        terminal = facing(_terminal_exons(models, kinds, turned), turned)
        # Incomplete transcripts start at inner exons.
        terminal = terminal[~is_among(terminal["end"], facing(exons.variants, turned)["end"])]
        others.append(sites.other_choices(rivals, named, terminal, turned=turned))
    return stacked([named, chosen(others)])


def _terminal_exons(models: GeneModels | None, kinds: list[str], turned: bool) -> pd.DataFrame:
    if models is None or not {"AFE", "ALE"} & set(kinds):
        return NO_SPANS
    outer, inner = ("rightmost", "leftmost") if turned else ("leftmost", "rightmost")
    return models.exons[models.exons[outer] & ~models.exons[inner]]
