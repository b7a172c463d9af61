from collections import Counter

import numpy as np
import pandas as pd
import pysam
import pytest
from junction_files import A, counted, write_bam
from long_alignments import SPACING, pooled_psi, write_long_reads

import scsplice as sp
from scsplice.cli import main


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    return folder, *write_long_reads(folder, 24, 300)


def found(folder, groups, annotation):
    mdata = sp.io.read_bam(folder / "reads.bam", annotation=annotation, cells=list(groups.index))
    sp.pp.find_events(mdata, annotation)
    mdata["splicing"].obs["group"] = groups
    return mdata


@pytest.mark.parametrize("annotated", [True, False])
def test_each_true_event_is_one_row_and_truncation_leaves_psi_alone(experiment, annotated):
    folder, groups, psi = experiment
    adata = found(folder, groups, folder / "genes.gtf" if annotated else None)["splicing"]
    gene = adata.var["exon_start"].to_numpy() // SPACING
    assert sorted(gene) == list(range(24))
    assert ((adata.var["type"] == "SE") == (gene % 4 < 3)).all()
    assert list(adata.var["strand"]) == ["+-"[each // 4 % 2] for each in gene]
    cassettes = gene % 4 < 3
    for group in "ab":  # Reads that span the exon would give 0.07 too little in b.
        assert abs((pooled_psi(adata[adata.obs["group"] == group]) - psi[gene])[cassettes].mean()) < 0.02


def test_a_molecule_counts_once_however_its_reads_wobble(tmp_path):
    groups, _ = write_long_reads(tmp_path, 3, 40, lengths=(1e9, 1e9), copies=3)
    with pysam.AlignmentFile(tmp_path / "reads.bam") as file:
        truth = Counter(
            (cell, int(umi.split(".")[0]), n)
            for cell, umi, n in {(r.get_tag("CB"), r.get_tag("UB"), r.cigarstring.count("N")) for r in file}
        )
    mdata = found(tmp_path, groups, tmp_path / "genes.gtf")
    for data in (mdata, sp.concat([mdata])):
        adata = data["splicing"]
        assert (adata.var["n_inclusion_junctions"] == 1).all()
        assert (adata.var["inclusion_junctions"].str.count(",") == 1).all()
        for layer, n_introns in (("inclusion", 4), ("exclusion", 3)):
            expected = [[truth[cell, gene, n_introns] for gene in range(3)] for cell in adata.obs_names]
            np.testing.assert_array_equal(adata.layers[layer].toarray(), expected)


def reads_at(shifts):
    """Make as many reads as asked for each shift of the acceptor from base 600."""
    cigars = [f"400M{100 + shift}N400M" for shift, n in shifts.items() for _ in range(n)]
    return [(f"r{at}", 0, cigar, "") for at, cigar in enumerate(cigars)]


@pytest.mark.parametrize(
    ("seen", "annotated", "expected"),
    [
        ({0: 100, 1: 2, -3: 2, 6: 1, 7: 1}, [], {0: 105, 7: 1}),
        ({0: 100, 3: 30, -4: 2, 1: 2}, [], {0: 102, 3: 30}),
        ({0: 100, 3: 1, 1: 2}, [0, 3], {0: 102, 3: 1}),
        ({2: 2}, [0], {0: 2}),
        ({3: 50, 2: 1}, [0], {3: 51}),
        ({0: 1, 20: 1}, [], {0: 1, 20: 1}),
    ],
)
def test_sites_move_only_where_errors_explain_them(tmp_path, seen, annotated, expected):
    rows = [
        f'1\tx\texon\t{start}\t{end}\t.\t+\t.\tgene_id "G"; transcript_id "T{shift}";\n'
        for shift in annotated
        for start, end in ((1, 500), (601 + shift, 1200))
    ]
    (tmp_path / "genes.gtf").write_text("".join(rows))
    path = write_bam(tmp_path / "a.bam", reads_at(seen))
    counts = counted(sp.io.read_bam(path, annotation=tmp_path / "genes.gtf" if annotated else None))
    assert {end - 600: count for (*_, end), count in counts.items()} == expected
    assert len(counted(sp.io.read_bam(path, long_reads=False))) == len(seen)


def test_cells_in_their_own_files_share_their_sites(tmp_path):
    for name, shifts in (("a", {0: 50}), ("b", {2: 1})):
        write_bam(tmp_path / f"{name}.bam", reads_at(shifts))
    assert counted(sp.io.read_bam(tmp_path)) == {("a", "1", 501, 600): 50, ("b", "1", 501, 600): 1}


def test_long_and_short_reads_are_not_joined(tmp_path, experiment):
    short = sp.io.read_bam(write_bam(tmp_path / "a.bam", [("r", 0, "10M100N10M", f"CB:Z:{A} UB:Z:ACGT")]))
    with pytest.raises(ValueError, match="long reads and the others short"):
        sp.concat([short, sp.io.read_bam(experiment[0] / "reads.bam")])


def test_the_command_takes_long_reads(experiment, tmp_path):
    folder, groups, _ = experiment
    groups.rename("group").to_csv(tmp_path / "cells.csv", index_label="cell")
    options = ["--gtf", folder / "genes.gtf", "--cells", tmp_path / "cells.csv", "--groupby", "group"]
    assert not main(list(map(str, ["run", folder / "reads.bam", *options, "--out", tmp_path / "out"])))
    results = pd.read_csv(tmp_path / "out/tables/differential.tsv", sep="\t")
    assert results["pval"].count() == 24
    assert results["pval_adj"].min() > 0.05


def test_real_reads_lose_junctions_but_no_molecules(shared):
    path, gtf = shared / "long_reads/bam/bambu_chr9.names.bam", shared / "long_reads/bam/bambu_chr9.gtf.gz"
    raw, mended = (sp.io.read_bam(path, annotation=gtf, long_reads=each)["junctions"] for each in (False, None))
    assert mended.X.sum() == raw.X.sum()
    assert mended.n_vars < raw.n_vars
