"""Compare calls of frame and NMD with Ensembl's biotypes and LeafCutter2's classes.

    python benchmarks/consequences.py DATA

DATA is the folder of outside test data. Each comparison is repeated with the NMD transcripts taken out of the
annotation, so that their forms are as good as novel.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import pandas as pd

import scsplice as sp
from scsplice._events.members import introns_of
from scsplice.io._annotation import read_annotation

DECAYED = "nonsense_mediated_decay"


def annotated_introns(gtf):
    exons = read_annotation(gtf).drop(columns="frame").sort_values(["transcript_id", "start"])
    following = exons.groupby("transcript_id", observed=True)["start"].shift(-1)
    introns = exons.assign(start=exons["end"] + 1, end=following - 1).dropna(subset="end")
    return introns.astype({"end": int, "chrom": str, "strand": str, "transcript_biotype": str})


def events_of_annotation(gtf):
    """Find events among an annotation's own junctions."""
    introns = annotated_introns(gtf)
    ids = (introns["chrom"] + ":" + introns["start"].astype(str) + "-" + introns["end"].astype(str)).str.cat(
        introns["strand"], sep=":"
    )
    mdata = sp.io.from_junctions(pd.DataFrame(20, index=list("abc"), columns=ids.unique()))
    sp.pp.find_events(mdata, gtf)
    return mdata


def without_decayed(gtf, folder):
    path = Path(folder, "kept.gtf")
    with gzip.open(gtf, "rt") as lines:
        path.write_text("".join(line for line in lines if DECAYED not in line))
    return path


def forms_of(var):
    """Return a row per event, form and main junction, with the form's calls."""
    forms = introns_of(var).query("main").astype({"chrom": str, "strand": str})
    for field in ("nmd", "frame"):
        both = var[[f"{field}_inclusion", f"{field}_exclusion"]].to_numpy(object)
        forms[field] = both[forms["event"], forms["isoform"]]
    return forms.assign(call=forms["nmd"].map({1: "NMD", 0: "no NMD"}).fillna("unknown"))


def against_biotypes(var, gtf):
    """Count forms by call, and by whether a coding transcript has them, or only NMD transcripts."""
    forms = forms_of(var)
    forms["n_junctions"] = forms.groupby(["event", "isoform"])["start"].transform("size")
    found = forms.merge(annotated_introns(gtf), on=["chrom", "start", "end", "strand"])
    found = found[
        found.groupby(["event", "isoform", "transcript_id"], observed=True)["start"].transform("size")
        == found["n_junctions"]
    ]
    found = found[found["transcript_biotype"].isin(["protein_coding", DECAYED])]
    rows = pd.read_csv(gtf, sep="\t", comment="#", header=None, usecols=[8])[8]
    tagged = rows[rows.str.contains("cds_end_NF|NMD_exception")].str.extract('transcript_id "([^"]+)')[0]
    is_doubtful = found["transcript_id"].isin(tagged) & (found["transcript_biotype"] != DECAYED)
    found["biotype"] = found["transcript_biotype"].mask(is_doubtful, "only without a stop, or an NMD exception")
    # A coding transcript outranks the others, and its name comes last.
    each = found.sort_values("biotype").drop_duplicates(["event", "isoform"], keep="last")
    return pd.crosstab(each["biotype"], each["call"]), pd.crosstab(each["biotype"], each["frame"].fillna("unknown"))


def against_leafcutter(var, folder):
    """Count the forms that are a single junction, by call and by that junction's class."""
    names = pd.read_csv(folder / "junction_counts.txt.gz", sep=" ", usecols=[0]).iloc[:, 0].str.split(":", expand=True)
    classes = pd.DataFrame({"start": names[1].astype(int) + 1, "end": names[2].astype(int), "class": names[4]})
    forms = forms_of(var).drop_duplicates(["event", "isoform"], keep=False).drop_duplicates(["start", "end"])
    found = forms.merge(classes, on=["start", "end"])
    return pd.crosstab(found["class"], found["call"]), pd.crosstab(found["class"], found["frame"].fillna("unknown"))


def main(data):
    pd.set_option("display.width", 200, "display.max_columns", 20)
    gtex, wiz = data / "bulk" / "gtex", data / "retention" / "splicewiz"
    with tempfile.TemporaryDirectory() as folder:
        for gtf, genomes in (
            (gtex / "chr10.gtf.gz", [None]),
            (wiz / "transcripts.gtf.gz", [wiz / "genome.fa.gz", None]),
        ):
            mdata = events_of_annotation(gtf)
            for genome in genomes:
                for name, given in (("whole", gtf), ("without NMD transcripts", without_decayed(gtf, folder))):
                    sp.pp.annotate_consequences(mdata, genome, given)
                    print(f"\n{gtf.name}, {name}, {'with' if genome else 'no'} genome")
                    print(*against_biotypes(mdata["splicing"].var, gtf), sep="\n")
    mdata = sp.io.read_junctions(sorted(gtex.glob("*.bed.gz")))
    sp.pp.find_events(mdata, gtex / "chr10.gtf.gz")
    sp.pp.annotate_consequences(mdata, annotation=gtex / "chr10.gtf.gz")
    print("\nLeafCutter2", *against_leafcutter(mdata["splicing"].var, gtex), sep="\n")
    print(mdata["splicing"].var["consequence"].value_counts(dropna=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
