from collections import Counter

import pytest
from junction_files import counted

import scsplice as sp
from scsplice.io import _bam

pysam = pytest.importorskip("pysam")


def write_bam(path, reads):
    """Write reads of (name, flag, cigar, tags), which all start at base 101."""
    with pysam.AlignmentFile(path, "wb", header={"SQ": [{"SN": "1", "LN": 10_000}]}) as file:
        for name, flag, cigar, tags in reads:
            fields = [name, flag, 1, 101, 60, cigar, "*", 0, 0, "*", "*", *tags.split()]
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), file.header))
    return path


def plain_count(path, cell):
    seen = set()
    with pysam.AlignmentFile(path) as file:
        for read in file:
            if read.is_unmapped or read.is_secondary or read.is_supplementary or read.is_duplicate:
                continue
            if read.get_tag("NH") == 1:
                for start, end in file.find_introns([read]):
                    seen.add((read.query_name, cell, read.reference_name, start + 1, end))
    return Counter(row[1:] for row in seen)


def test_which_records_count(tmp_path):
    spliced = "10M100N10M"
    reads = [
        ("pair", 99, spliced, "NH:i:1 XS:A:-"),
        ("clipped", 0, "5S10M100N2M", "NH:i:1"),
        ("indels", 16, "4M2D2M3I2M100N10M50N10M", ""),
        ("deletion", 0, "10M100D10M", "NH:i:1"),
        ("multi", 0, spliced, "NH:i:2"),
        *((f"flag{flag}", flag, spliced, "NH:i:1") for flag in (256, 1024, 2048)),
        ("pair", 147, spliced, "NH:i:1 XS:A:-"),
    ]
    path = write_bam(tmp_path / "a.Aligned.sortedByCoord.out.bam", reads)
    first, second = ("a", "1", 111, 210, "-"), ("a", "1", 221, 270, ".")
    assert counted(sp.io.read_bam(path), strand=True) == {first: 3, second: 1}
    assert counted(sp.io.read_bam(path, min_anchor=3), strand=True) == {first: 2, second: 1}
    assert counted(sp.io.read_bam(path, duplicates=True), strand=True) == {first: 4, second: 1}
    with pytest.raises(ValueError, match="No junction read is left"):
        sp.io.read_bam(path, min_anchor=50)
    (tmp_path / "genome.fa").write_text(">chr1\n" + "A" * 220 + "GT" + "A" * 46 + "AG" + "A" * 30 + "\n")
    assert list(sp.io.read_bam(path, genome=tmp_path / "genome.fa")["junctions"].var["strand"]) == ["-", "+"]


@pytest.mark.parametrize(("cell", "umi"), [("CB", "UB"), ("XC", "XM")])
def test_a_molecule_counts_once(tmp_path, cell, umi):
    tagged = [("AAAA-1", "x"), ("AAAA-1", "x"), ("AAAA-1", "y"), ("CCCC-1", "x"), ("-", "x"), ("AAAA-1", "-")]
    reads = [(f"r{at}", 0, "10M100N10M", f"{cell}:Z:{b} {umi}:Z:{u}") for at, (b, u) in enumerate(tagged)]
    path = write_bam(tmp_path / "run.bam", [*reads, ("bare", 0, "10M100N10M", "")])
    adata = sp.io.read_bam(path, cells=["TTTT", "AAAA"])["junctions"]
    assert adata.to_df().iloc[:, 0].to_dict() == {"TTTT": 0, "AAAA": 2}
    assert adata.uns["umi"]
    both = sp.io.read_bam({"p": path, "q": path}, umi_tag=None)["junctions"].to_df().iloc[:, 0]
    assert both.to_dict() == {"AAAA-1-p": 4, "CCCC-1-p": 1, "AAAA-1-q": 4, "CCCC-1-q": 1}
    with pytest.raises(ValueError, match="none of the cells"):
        sp.io.read_bam(path, cells=["GGGG"])


def test_processes_give_the_same_counts_and_name_a_damaged_file(tmp_path, monkeypatch):
    for number in range(3):
        write_bam(tmp_path / f"{number}.bam", [(f"r{at}", 1, f"9M{at % 7 + 1}N9M", "") for at in range(3000 * number)])
    expected = counted(sp.io.read_bam(tmp_path))
    monkeypatch.setattr(_bam, "_BYTES_IN_PROCESS", 0)
    monkeypatch.setattr(sp.settings, "n_jobs", 2)
    assert counted(sp.io.read_bam(tmp_path)) == expected
    assert sum(expected.values()) == 9000
    whole = (tmp_path / "2.bam").read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:-200] + whole[-28:], b"not a BAM file\n"):
        (tmp_path / "2.bam").write_bytes(damaged)
        with pytest.raises(ValueError, match=r"2\.bam is truncated"):
            sp.io.read_bam(tmp_path)


def test_brie_cells_equal_a_plain_count(shared):
    files, expected = list((shared / "formats/brie/bam").glob("*.bam")), Counter()
    for file in files:
        expected.update(plain_count(file, file.stem))
    assert len(files) == 130
    assert counted(sp.io.read_bam(shared / "formats/brie/bam")) == expected


def test_every_route_gives_the_same_junctions(shared):
    ggal = shared / "formats/ggal"
    bam, star = counted(sp.io.read_bam(ggal / "star")), counted(sp.io.read_star(ggal / "star"))
    assert len(star) > 150
    assert star.items() <= bam.items()  # STAR leaves doubtful junctions out of its table.
    solo = sp.io.read_starsolo(ggal / "solo_droplet")
    tagged = counted(sp.io.read_bam(ggal / "solo_droplet/aligned.bam", cells=solo.obs_names))
    assert counted(solo).items() <= tagged.items()
    assert counted(sp.io.read_junctions(ggal / "featurecounts")) == bam


def test_regtools_agrees_with_its_bam(shared):
    folder = shared / "formats/junc/regtools"
    regtools = counted(sp.io.read_junctions(folder / "hcc1395.junc.gz"), strand=True)
    bam = counted(sp.io.read_bam(folder / "hcc1395.bam", duplicates=True), strand=True)
    # regtools also counts multi-mapped reads, and both mates.
    assert {key for key, count in regtools.items() if count > 3} <= set(bam)
    assert all(count <= regtools[key] for key, count in bam.items() if key in regtools)
