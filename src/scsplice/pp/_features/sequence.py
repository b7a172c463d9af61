"""Features read off the genome: strand, GC content and splice-site strength."""

import numpy as np
import pandas as pd

from scsplice._core import store
from scsplice._core.docs import shared_params
from scsplice._core.messages import logger
from scsplice._core.resolve import Data
from scsplice._math.features import maxent
from scsplice._math.features.bases import encode_rows, gc_content
from scsplice.io._features.models import read_maxent
from scsplice.io._paths import File
from scsplice.pp._features.exons import check_flank, ends_by_strand, exons_of, matching_genome, note_strands
from scsplice.pp._features.fields import SIDES, annotated, write_features


@shared_params
def annotate_strands(data: Data, genome: File, *, copy: bool = False) -> Data | None:
    """Find the strand of the cassette and mutually exclusive exons that have none, from their splice sites.

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to.
    {copy}

    Returns
    -------
    Fills `var["strand"]` where both sites are canonical on one strand only. Known strands and event ids stay.

    Examples
    --------
    >>> sp.pp.annotate_strands(mdata, "genome.fa")
    """
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    with matching_genome(genome, exons, check=True) as sequences:
        plus, minus = (ends == 2 for ends in ends_by_strand(exons, sequences))
    unknown = exons.strand == "."
    found = unknown & (plus != minus)
    store.record(adata, "strands", tool="annotate_strands", params={"genome": genome})
    adata.var["strand"] = pd.Categorical(np.where(found, np.where(plus, "+", "-"), exons.strand).astype(object))
    logger.info(f"Found the strand of {found.sum():,} of the {unknown.sum():,} events that had none.")
    return data if copy else None


@shared_params
def annotate_gc(
    data: Data, genome: File, *, flank: int = 200, check_genome: bool = True, copy: bool = False
) -> Data | None:
    """Measure the GC content of each exon and its flanks (Song et al. 2017).

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to. Case is ignored, and so are bases other than A, C, G and T.
    flank
        Bases on either side of the exon.
    check_genome
        Whether to refuse a genome in which the exons lack canonical splice sites.
    {copy}

    Returns
    -------
    Writes the shares `gc_content`, `upstream_gc_content` and `downstream_gc_content` to `var`.

    Examples
    --------
    >>> sp.pp.annotate_gc(mdata, "genome.fa")
    """
    check_flank(flank)
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    note_strands(exons, "flanks")
    spans = {"gc_content": exons} | {f"{side}_gc_content": exons.window(side, flank) for side in SIDES}
    with matching_genome(genome, exons, check_genome) as sequences:
        var = {name: span.spread(gc_content(span.sequences(sequences))) for name, span in spans.items()}
    write_features(adata, "gc", tool="annotate_gc", params={"genome": genome, "flank": flank}, var=var)
    return data if copy else None


@shared_params
def annotate_splice_sites(
    data: Data, genome: File, tables: File, *, check_genome: bool = True, copy: bool = False
) -> Data | None:
    """Score each exon's splice sites with MaxEntScan (Yeo and Burge 2004).

    The acceptor (3' splice site) is 20 intronic and 3 exonic bases, and the donor (5' splice site) 3 exonic and
    6 intronic ones. The donor ``CAGGTAAGT`` scores 10.86.

    Parameters
    ----------
    {data}
    genome
        The FASTA file that the reads were aligned to. Case is ignored.
    tables
        Folder with ``score5_matrix.txt`` and ``score3_matrix.txt``, plain or compressed, in maxentpy's layout.
    check_genome
        Whether to refuse a genome in which the exons lack canonical splice sites.
    {copy}

    Returns
    -------
    Writes `acceptor_score` and `donor_score` to `var`, in bits. A site with an unknown base is NaN. A5SS and AFE
    events have only a donor, and A3SS and ALE events only an acceptor.

    Examples
    --------
    >>> sp.pp.annotate_splice_sites(mdata, "genome.fa", "maxent/")
    """
    data, adata = annotated(data, copy)
    exons = exons_of(adata.var)
    note_strands(exons, "splice-site scores", needed=True)
    donor_table, acceptor_tables = read_maxent(tables)
    acceptors, donors = exons.window("upstream", 20, 3), exons.window("downstream", 6, 3)
    with matching_genome(genome, exons, check_genome) as sequences:
        acceptor = maxent.acceptor_scores(encode_rows(acceptors.sequences(sequences), 23), acceptor_tables)
        donor = maxent.donor_scores(encode_rows(donors.sequences(sequences), 9), donor_table)
    var = {"acceptor_score": acceptors.spread(acceptor), "donor_score": donors.spread(donor)}
    params = {"genome": genome, "tables": tables}
    write_features(adata, "splice_sites", tool="annotate_splice_sites", params=params, var=var)
    return data if copy else None
