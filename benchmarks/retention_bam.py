"""What counting boundaries costs, on the tagged file of `tagged_bam.py`; and agreement with SGSeq and SpliceWiz."""

from bisect import bisect_left
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pysam
from harness import SHARED, megabytes, report, reset_peak, seconds, table_of
from tagged_bam import write_run

import scsplice as sp

OF_ITS_GENES, WHOLE_GENOME = SHARED / "formats/brie/events.gff3.gz", SHARED / "annotation/GRCm38.gtf.gz"


def pysam_loop(path, boundaries):
    """Count the molecules on junctions and on the boundaries of a forward library."""
    places = {key: sorted(own["start"]) for key, own in boundaries.groupby(["chrom", "strand"], observed=True)}
    junctions, crossed = set(), set()
    with pysam.AlignmentFile(path) as file:
        for read in file:
            if read.flag & 0x904 or read.get_tag("NH") != 1 or not (read.has_tag("CB") and read.has_tag("UB")):
                continue
            who = read.get_tag("CB"), read.get_tag("UB"), read.reference_name
            own = places.get((read.reference_name, "+-"[read.is_reverse]), [])
            start = end = read.reference_start
            for operation, length in [*read.cigartuples, (3, 0)]:
                if operation == 3:
                    crossed.update((who, place) for place in own[bisect_left(own, start + 1) : bisect_left(own, end)])
                    if length:
                        junctions.add((who, end, length))
                    start = end + length
                end += length * (operation in (0, 2, 3, 7, 8))
    return len(junctions), len(crossed)


def speed(name, path, annotation, *, with_loop):
    def read():
        return sp.io.read_bam(path, annotation=annotation, retention=True)

    mdata, idle = read(), reset_peak()
    ours, peak = seconds(read, repeats=2, warm=False), megabytes("VmHWM") - idle
    report(name, ours, "without retention", seconds(lambda: sp.io.read_bam(path), repeats=2, warm=False), 0.333)
    if with_loop:
        found = []
        theirs = seconds(lambda: found.extend(pysam_loop(path, mdata["boundaries"].var)), repeats=1, warm=False)
        assert found == [mdata[modality].X.sum() for modality in ("junctions", "boundaries")]
        report(name, ours, "pysam loop", theirs, 2)
    print(f"{mdata['boundaries'].n_vars:,} boundaries; peak memory above the idle process: {peak:.0f} MB.")


def compare(name, ours, theirs):
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    print(f"{name}: {(ours == theirs).sum()} of {len(ours)} equal, r = {np.corrcoef(ours, theirs)[0, 1]:.3f}, ", end="")
    print(f"totals {ours.sum():,.4g} and {theirs.sum():,.4g}.")


def counts_by(adata, *columns):
    return table_of(adata).T.groupby([adata.var[name] for name in columns]).sum()


def sgseq(folder):
    mdata = sp.io.read_bam(folder / "bam", annotation=folder / "transcripts.gtf.gz", retention=True)
    table, samples = pd.read_csv(folder / "sgseq_feature_counts.tsv.gz", sep="\t"), mdata["junctions"].obs_names
    rows = table[table["type"] == "J"]
    own = counts_by(mdata["junctions"], "start", "end").reindex([*zip(rows["start"] + 1, rows["end"] - 1, strict=True)])
    compare("SGSeq's junctions", own.fillna(0), rows[samples])
    rows = table[table["type"].isin(["D", "A"])]  # The exon's base; on the minus strand a donor is right of its intron
    own = counts_by(mdata["boundaries"], "start").reindex(rows["start"] - (rows["type"] == "D"))
    compare("SGSeq's boundaries", own.dropna(), rows[samples][own.notna().all(axis=1).to_numpy()])


def splicewiz(folder):
    mdata = sp.io.read_bam(folder, annotation=folder / "transcripts.gtf.gz", retention=True)
    sp.pp.find_events(mdata, folder / "transcripts.gtf.gz")
    events = pd.read_csv(folder / "events.tsv.gz", sep="\t", index_col=0).query("EventType == 'IR'")
    ids = "RI:" + events["EventRegion"].str.replace("/", ":")
    adata = mdata["splicing"]
    ids = ids[ids.isin(adata.var_names[adata.var["n_inclusion_junctions"] == 2])]
    up, down, included, excluded = (
        pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", index_col=0).loc[ids.index, adata.obs_names].T
        for name in ("Up_Inc", "Down_Inc", "Included", "Excluded")
    )
    print(f"{len(ids)} of SpliceWiz's {len(events)} IR events are rows with two boundaries.")
    compare("SpliceWiz's boundaries", adata[:, list(ids)].layers["inclusion"].toarray(), up + down)
    compare("SpliceWiz's spliced reads", adata[:, list(ids)].layers["exclusion"].toarray(), excluded)
    compare("SpliceWiz's Psi", sp.get.psi(mdata)[list(ids)], included / (included + excluded))


if __name__ == "__main__":
    sp.settings.n_jobs = 2
    sgseq(SHARED / "retention/sgseq")
    splicewiz(SHARED / "retention/splicewiz")
    with TemporaryDirectory() as folder:
        usual, deep = write_run(Path(folder, "usual.bam")), Path(folder, "deep.bam")
        pysam.cat("-o", str(deep), *[str(usual)] * 10)
        speed("Retention, the annotation of the file's genes", usual, OF_ITS_GENES, with_loop=True)
        speed("Retention, a whole genome's", usual, WHOLE_GENOME, with_loop=True)
        speed("Retention, a whole genome's, ten times the reads", deep, WHOLE_GENOME, with_loop=False)
