"""Each annotator, and the comparisons, on random genes of three exons. Argument: events.

The time of `annotate_domains` includes hmmer's own, for three models.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import SHARED, report, seconds

import scsplice as sp
from scsplice._events.rows import describe_events

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from bigwig_files import write_bigwig

LIMIT, SPACING = 10, 3_000
EXONS = np.array([(101, 820), (1301, 1420), (1901, 2620)])
MODELS = SHARED / "formats" / "seq"


def write_files(folder, n_events, rng):
    """Write a contig of genes on alternating strands, and return their events."""
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), (n_events, SPACING))
    for start, end in EXONS:
        bases[:, start - 1 : end : 3] = rng.choice(np.frombuffer(b"ACG", np.uint8), (n_events, (end - start + 1) // 3))
        bases[:, [start - 3, start - 2, end, end + 1]] = list(b"AGGT")
    is_minus = np.arange(n_events) % 2 == 1
    complement = np.frombuffer(bytes.maketrans(b"ACGT", b"TGCA"), np.uint8)
    bases[is_minus] = complement[bases[is_minus, ::-1]]
    (folder / "genome.fa").write_bytes(b">chr1\n" + b"\n".join(map(bytes, bases.reshape(-1, 60))) + b"\n")
    exons = np.where(is_minus[:, None, None], SPACING + 1 - EXONS[::-1, ::-1], EXONS)
    exons, strands = exons + SPACING * np.arange(n_events)[:, None, None], np.where(is_minus, "-", "+")

    with (folder / "genes.gtf").open("w") as gtf:
        for gene, (spans, strand) in enumerate(zip(exons, strands, strict=True)):
            for step in (1, 2):
                names = f'gene_id "G{gene}"; transcript_id "T{gene}.{step}";'
                for start, end in spans[::step]:
                    gtf.writelines(
                        f"chr1\t.\t{row}\t{start}\t{end}\t.\t{strand}\t0\t{names}\n" for row in ("exon", "CDS")
                    )
    starts = rng.integers(bases.size - 20, size=50 * n_events)
    repeats = pd.DataFrame({"chrom": "chr1", "start": starts, "end": starts + 20, "name": starts % 500})
    repeats.to_csv(folder / "repeats.bed", sep="\t", header=False, index=False)
    scores = (
        ("chr1", at, at + 1, at % 7 / 7) for start, end in exons[:, 1].tolist() for at in range(start - 250, end + 250)
    )
    write_bigwig(folder / "scores.bw", {"chr1": bases.size}, scores)
    pd.DataFrame({"gene": [f"G{n}" for n in range(n_events)], "age": rng.integers(19, size=n_events)}).to_csv(
        folder / "ages.csv", index=False
    )
    sets = (
        "\t".join([f"set{n}", "", *(f"G{g}" for g in rng.integers(n_events, size=80))]) for n in range(n_events // 4)
    )
    (folder / "sets.gmt").write_text("\n".join(sets))

    introns = np.stack([exons[:, [0, 1, 0], 1] + 1, exons[:, [1, 2, 2], 0] - 1], axis=-1)
    spans = {"exon": exons[:, 1], "inclusion": introns[:, :2], "exclusion": introns[:, 2:]}
    events = describe_events("SE", ["chr1"] * n_events, strands, **spans)
    return events.assign(gene_id=[f"G{n}" for n in range(n_events)], kind=rng.integers(5, size=n_events))


if __name__ == "__main__":
    n_events = int(sys.argv[1]) if sys.argv[1:] else 20_000
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mdata = sp.io.from_psi(np.zeros((2, n_events)), var=write_files(folder, n_events, np.random.default_rng(0)))
        genome, gtf = folder / "genome.fa", folder / "genes.gtf"
        annotators = {
            "lengths": (),
            "strands": (genome,),
            "gc": (genome,),
            "splice_sites": (genome, MODELS / "maxent"),
            "conservation": (folder / "scores.bw",),
            "overlap": (folder / "repeats.bed",),
            "genes": (folder / "ages.csv",),
            "kmers": (genome,),
            "motifs": (MODELS / "cisbp",),
            "proteins": (genome, gtf),
            "protein_properties": (),
            "domains": (MODELS / "pfam",),
        }
        steps = {
            f"`pp.annotate_{name}`": partial(getattr(sp.pp, f"annotate_{name}"), mdata, *files)
            for name, files in annotators.items()
        }
        compare = partial(sp.tl.compare_features, mdata, by="kind")
        for feature in (None, "conservation_profile", "kmers", "motifs"):
            steps[f"`tl.compare_features` of {feature or 'all columns'}"] = partial(compare, feature)
        steps["`tl.compare_features` of gene sets"] = partial(compare, gene_sets=folder / "sets.gmt")
        for step, work in steps.items():
            report(f"{step}, {n_events:,} events", seconds(work, repeats=1, warm=False), "limit", LIMIT, 1)
