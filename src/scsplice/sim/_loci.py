"""Where the simulated genes lie. Each has five exons, of which the third is the cassette exon."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._events.ids import event_ids, junction_ids
from scsplice._events.rows import describe_events
from scsplice.sim._population import numbered

EXONS = "true_exons"
CASSETTE = 2
# The exons that each junction joins, in genome order: constitutive, including, skipping, including, constitutive.
_JOINED = np.array([(0, 1), (1, 2), (1, 3), (2, 3), (3, 4)])
_N_CHROMOSOMES = 9
_GENE_SPACING = 20_000


class Loci(NamedTuple):
    """The `var` of each modality, and genes x exons x (start, end)."""

    genes: pd.DataFrame
    junctions: pd.DataFrame
    events: pd.DataFrame
    exons: np.ndarray


def draw_loci(isoform_lengths: np.ndarray, rng: np.random.Generator) -> Loci:
    """Lay out genes whose two isoforms have the given lengths, in genome order, on both strands."""
    including, skipping = isoform_lengths.T
    n_genes = len(skipping)
    inner = np.minimum(skipping // 4, 150)
    first = skipping // 2 - inner
    widths = np.column_stack([first, inner, including - skipping, inner, skipping - first - 2 * inner])
    gaps = rng.integers(300, 2000, widths.shape)
    chromosome, place = np.divmod(np.arange(n_genes), -(-n_genes // _N_CHROMOSOMES))
    ends = _GENE_SPACING * place[:, None] + np.cumsum(gaps + widths, axis=1)
    exons = np.stack([ends - widths + 1, ends], axis=-1)
    introns = np.stack([exons[:, _JOINED[:, 0], 1] + 1, exons[:, _JOINED[:, 1], 0] - 1], axis=-1)
    chrom = np.char.add("chr", (chromosome + 1).astype(str))
    strand = rng.choice(["+", "-"], n_genes)

    ids = numbered("SIMG", n_genes)
    genes = pd.DataFrame({keys.GENE_ID: ids, keys.GENE_NAME: [f"Gene{n}" for n in range(n_genes)]}, index=ids)
    junctions = pd.DataFrame(
        {
            "chrom": chrom.repeat(len(_JOINED)),
            "start": introns[..., 0].ravel(),
            "end": introns[..., 1].ravel(),
            "strand": strand.repeat(len(_JOINED)),
            keys.GENE_ID: ids.repeat(len(_JOINED)),
            keys.CONSTITUTIVE: np.tile([True, False, False, False, True], n_genes),
        }
    )
    junctions.index = pd.Index(junction_ids(*(junctions[key] for key in ("chrom", "start", "end", "strand"))))
    events = describe_events(
        "SE", chrom, strand, exon=exons[:, CASSETTE], inclusion=introns[:, [1, 3]], exclusion=introns[:, [2]]
    )
    spans = pd.DataFrame({"chrom": chrom, "start": events["exon_start"], "end": events["exon_end"], "strand": strand})
    # As `find_events` names a cassette exon and its locus.
    events = events.set_axis(event_ids(events["type"], spans, np.full(n_genes, "")))
    events = events.assign(
        **{keys.ALL_JUNCTIONS: True, keys.LOCUS: events[keys.EXCLUSION_JUNCTIONS], keys.NOVEL: False}
    )
    return Loci(genes, junctions, events.join(genes.set_axis(events.index)), exons)
