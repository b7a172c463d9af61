from collections import Counter

import numpy as np
import pandas as pd
import pysam
import pytest
from junction_files import A, counted, write_bam
from long_alignments import write_long_reads

import scsplice as sp
from scsplice._core.store import records


def write_gtf(path, *transcripts):
    """Write transcripts of (gene, strand, exons)."""
    rows = [
        f'1\tx\texon\t{start}\t{end}\t.\t{strand}\t.\tgene_id "{gene}"; transcript_id "T{at}";\n'
        for at, (gene, strand, exons) in enumerate(transcripts)
        for start, end in exons
    ]
    path.write_text("".join(rows))
    return path


def crossed(mdata):
    return counted({"junctions": mdata["boundaries"]})


def plain_count(path, cell, boundaries, *, anchor=1, library="unstranded", tags=False):
    """Count by pysam's coordinates of each read."""
    seen, places = set(), {}
    for chrom, start, strand in boundaries[["chrom", "start", "strand"]].itertuples(index=False):
        places.setdefault(chrom, []).append((start, strand))
    with pysam.AlignmentFile(path) as file:
        for read in file:
            is_unique = read.get_tag("NH") == 1 if read.has_tag("NH") else read.mapping_quality > 3
            if read.flag & (0x904 if tags else 0xD04) or not is_unique:
                continue
            if tags and not (read.has_tag("CB") and read.has_tag("UB")):
                continue
            introns = [(start + 1, end) for start, end in file.find_introns([read])]
            fragment = "-" if read.is_reverse != read.is_read2 else "+"
            for start, strand in places.get(read.reference_name, ()):
                first, last = start - anchor + 1, start + anchor
                if not read.reference_start < first <= last <= read.reference_end:
                    continue
                if library != "unstranded" and (fragment == strand) != (library == "forward"):
                    continue
                if not any(left <= last and first <= right for left, right in introns):
                    who = (read.get_tag("UB"), read.get_tag("CB")) if tags else (read.query_name, cell)
                    seen.add((*who, read.reference_name, start, start + 1))
    return Counter(row[1:] for row in seen)


GENE = ("G", "+", [(1, 110), (211, 400)])
SPLICED = [(f"s{at}", 0, "10M100N10M", "") for at in range(60)]


def test_which_reads_cross(tmp_path):
    reads = [
        ("to the edge", 0, "10M", ""),
        ("clipped", 0, "10M5S", ""),
        ("one base", 0, "11M", ""),
        ("pair", 99, "20M", ""),
        ("pair", 147, "120M", ""),
        ("repeat", 0, "120M", "NH:i:2"),
        ("duplicate", 1024, "120M", ""),
        ("spliced later", 0, "30M200N10M", ""),
        ("spliced", 0, "10M100N10M", ""),
    ]
    path, gtf = write_bam(tmp_path / "a.bam", reads), write_gtf(tmp_path / "genes.gtf", GENE)
    mdata = sp.io.read_bam(path, annotation=gtf, retention=True)
    assert crossed(mdata) == {("a", "1", 110, 111): 3, ("a", "1", 210, 211): 1}
    assert counted(mdata) == counted(sp.io.read_bam(path))
    assert mdata["junctions"].obs["pre_mrna_share"].item() == 4 / 6
    assert crossed(sp.io.read_bam(path, annotation=gtf, retention=True, min_anchor=2))["a", "1", 110, 111] == 2


@pytest.mark.parametrize(
    ("other", "library", "expected"),
    [
        (("G", "+", [(1, 150), (211, 400)]), "forward", [150, 210]),
        (("G", "+", [(1, 400)]), "forward", [110, 210]),
        (("H", "+", [(180, 600)]), "forward", [110]),
        (("H", "-", [(180, 600)]), "forward", [110, 210]),
        (("H", "-", [(180, 600)]), "unstranded", [110]),
    ],
)
def test_boundaries_that_others_cover_are_left_out(tmp_path, other, library, expected):
    path, gtf = (
        write_bam(tmp_path / "a.bam", [*SPLICED, ("r", 0, "200M", "")]),
        write_gtf(tmp_path / "g.gtf", GENE, other),
    )
    mdata = sp.io.read_bam(path, annotation=gtf, retention=True, library=library)
    assert mdata["boundaries"].var["start"].tolist() == expected
    sp.pp.find_events(mdata, gtf)
    row = mdata["splicing"].var.loc["RI:chr1:111-210:+"]
    assert row["n_inclusion_junctions"] == len({110, 210} & set(expected))
    assert row["novel"] == (other[2] != [(1, 400)])
    assert (row["gene_id"], row["exclusion_junctions"]) == ("G", "1:111-210:+")


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize(("flags", "n_crossing"), [((0, 0), 2), ((16, 16), 3), ((83, 163), 3), ((0, 16), 5)])
def test_the_library_tells_which_strand_counts(tmp_path, strand, flags, n_crossing):
    reads = [(name, flags[at % 2], cigar, "") for at, (name, _, cigar, _) in enumerate(SPLICED)]
    reads += [(f"r{at}", 16 * (at > 1), "20M", "") for at in range(5)]
    gtf = write_gtf(tmp_path / "genes.gtf", ("G", strand, GENE[2]))
    mdata = sp.io.read_bam(write_bam(tmp_path / "a.bam", reads), annotation=gtf, retention=True)
    assert crossed(mdata) == {("a", "1", 110, 111): n_crossing}


def test_a_file_of_another_library_is_refused(tmp_path):
    write_bam(tmp_path / "a.bam", SPLICED * 20)
    write_bam(tmp_path / "b.bam", [(name, 16, cigar, "") for name, _, cigar, _ in SPLICED])
    with pytest.raises(ValueError, match=r"b\.bam is not of a forward library"):
        sp.io.read_bam(tmp_path, annotation=write_gtf(tmp_path / "genes.gtf", GENE), retention=True)


@pytest.mark.parametrize(("strand", "run", "expected"), [("+", "A", True), ("-", "T", True), ("-", "A", False)])
def test_a_run_of_a_in_the_intron_is_flagged(tmp_path, strand, run, expected):
    (tmp_path / "genome.fa").write_text(">chr1\n" + "C" * 150 + run * 6 + "G" + run * 6 + "C" * 300 + "\n")
    gtf = write_gtf(tmp_path / "genes.gtf", ("G", strand, GENE[2]))
    path = write_bam(tmp_path / "a.bam", [*SPLICED, ("r", 0, "20M", "")])
    mdata = sp.io.read_bam(path, annotation=gtf, retention=True, genome=tmp_path / "genome.fa")
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var["internal_priming"].to_dict() == {f"RI:chr1:111-210:{strand}": expected}


def test_skipping_a_neighbouring_exon_is_not_retention(tmp_path):
    forms = [(1, 110), (211, 260), (361, 500)]
    gtf = write_gtf(tmp_path / "genes.gtf", ("G", "+", forms), ("G", "+", forms[::2]))
    for cell, n_including in (("a", 2), ("b", 8)):
        cigars = ["10M100N50M100N10M"] * n_including + ["10M250N10M"] * (10 - n_including) + ["280M"] * 5
        write_bam(tmp_path / f"{cell}.bam", [(f"r{at}", 0, cigar, "") for at, cigar in enumerate(cigars)])
    mdata = sp.io.read_bam(tmp_path, annotation=gtf, retention=True)
    sp.pp.find_events(mdata, gtf)
    psi = sp.get.psi(mdata)
    assert list(psi) == ["SE:chr1:211-260:+", "RI:chr1:111-210:+", "RI:chr1:261-360:+"]
    np.testing.assert_allclose(psi, [[0.2, 1 / 3, 1 / 3], [0.8, 1 / 3, 1 / 3]])
    pd.testing.assert_frame_equal(sp.get.psi(sp.concat([mdata])), psi)
    sp.pp.add_events(mdata, mdata["splicing"].var, replace=True)
    pd.testing.assert_frame_equal(sp.get.psi(mdata), psi)
    assert [text.get_text() for text in sp.pl.sashimi(mdata, psi.columns[1], show=False).texts].count("10") == 5


def test_long_reads_count_once_and_wobble_is_no_retention(tmp_path):
    write_long_reads(tmp_path, 8, 30)
    mdata = sp.io.read_bam(tmp_path / "reads.bam", annotation=tmp_path / "genes.gtf", retention=True)
    assert mdata["boundaries"].X.sum() == 0
    cigars = ["10M100N400M", "12M98N400M", "510M"]
    reads = [(f"r{at}", 0, cigar, f"CB:Z:{A} UB:Z:{cigar}") for at, cigar in enumerate(cigars * 2)]
    gtf = write_gtf(tmp_path / "one.gtf", GENE)
    mdata = sp.io.read_bam(write_bam(tmp_path / "a.bam", reads), annotation=gtf, retention=True)
    sp.pp.find_events(mdata)
    assert [mdata["splicing"].layers[name].sum() for name in ("inclusion", "exclusion")] == [1, 2]


def test_what_retention_needs_is_named(tmp_path):
    path = write_bam(tmp_path / "a.bam", SPLICED)
    with pytest.raises(ValueError, match="`annotation=`"):
        sp.io.read_bam(path, retention=True)
    with pytest.raises(ValueError, match=r"Read BAM files with .*retention=True"):
        sp.pp.find_events(sp.io.read_bam(path), types="RI")
    other = write_gtf(tmp_path / "other.gtf", ("G", "+", [(1, 50), (300, 400)]))
    with pytest.raises(ValueError, match="another genome"):
        sp.io.read_bam(path, annotation=other, retention=True)


def test_events_of_rmats_and_suppa(tmp_path):
    path = write_bam(tmp_path / "a.bam", [*SPLICED, ("r", 0, "200M", "")])
    mdata = sp.io.read_bam(path, annotation=write_gtf(tmp_path / "genes.gtf", GENE), retention=True)
    rmats = {"ID": 0, "chr": "chr1", "strand": "+", "riExonStart_0base": 0, "upstreamEE": 110, "downstreamES": 210}
    pd.DataFrame([rmats]).to_csv(tmp_path / "fromGTF.RI.txt", sep="\t", index=False)
    (tmp_path / "RI.ioe").write_text("event_id\nG;RI:1:1:110-211:400:+\nG;RI:1:1:900-950:990:+\n")
    for name in ("fromGTF.RI.txt", "RI.ioe"):
        sp.pp.add_events(mdata, tmp_path / name, replace=True)
        assert sp.get.psi(mdata).to_dict("list") == {"RI:chr1:111-210:+": [1 / 61]}
    with pytest.raises(ValueError, match="retention=True"):
        sp.pp.add_events(sp.io.read_bam(path), tmp_path / "RI.ioe")


@pytest.mark.parametrize(("folder", "anchor"), [("sgseq", 1), ("splicewiz", 1), ("splicewiz", 5)])
def test_real_files_equal_a_plain_count(shared, folder, anchor):
    folder = shared / "retention" / folder
    mdata = sp.io.read_bam(folder, annotation=folder / "transcripts.gtf.gz", retention=True, min_anchor=anchor)
    library, expected = records(mdata["junctions"])["read_bam"].params["library"], Counter()
    for path in folder.rglob("*.bam"):
        expected += plain_count(path, path.stem, mdata["boundaries"].var, anchor=anchor, library=library)
    assert expected.total() > 20
    assert crossed(mdata) == expected


def test_cell_ranger_equals_a_plain_count(shared):
    path = shared / "formats/bam_10x/neuron_1k.bam"
    mdata = sp.io.read_bam(path, annotation=shared / "formats/brie/events.gff3.gz", retention=True)
    var = mdata["boundaries"].var
    assert set(var["strand"][np.ravel(mdata["boundaries"].X.sum(axis=0)) > 0]) == {"+", "-"}
    assert crossed(mdata) == plain_count(path, None, var, library="forward", tags=True)
