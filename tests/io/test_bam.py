import gzip
import tracemalloc
from collections import Counter

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from junction_files import SPLICED, A, C, counted, write_bam

import scsplice as sp
from scsplice.io._junctions.bam import blocks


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


@pytest.mark.parametrize("n_files", [1, 4])
def test_records_may_span_pieces_and_a_damaged_file_is_named(tmp_path, monkeypatch, n_files):
    monkeypatch.setattr(blocks, "_BLOCKS_PER_TASK", 1)
    monkeypatch.setattr(sp.settings, "n_jobs", 2)
    path = write_bam(
        tmp_path / "0.bam", [(f"r{at // 2}", 1, f"9M{at // 2 % 7 + 1}N9M", "NH:i:1") for at in range(9000)]
    )
    content = gzip.decompress(path.read_bytes())
    for number in range(n_files):
        with pysam.BGZFile(str(tmp_path / f"{number}.bam"), "wb") as file:  # Its blocks end within records.
            file.write(content)
    assert counted(sp.io.read_bam(tmp_path)) == {
        (str(number), *place): count
        for number in range(n_files)
        for (_, *place), count in plain_count(path, "").items()
    }
    whole = path.read_bytes()
    with pysam.BGZFile(str(path), "wb") as file:
        file.write(content[:-5])
    flipped = whole[:-300] + bytes(20) + whole[-280:]
    for damaged in (path.read_bytes(), whole[: len(whole) // 2], whole[:-200] + whole[-28:], flipped, b"no BAM\n"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"0\.bam (is truncated|cannot be read)"):
            sp.io.read_bam(tmp_path)


operations = st.lists(st.tuples(st.integers(1, 4), st.sampled_from("MMNNDI=X")), max_size=6)
other_tags = st.sets(
    st.sampled_from(["ZB:B:s,1,-2,3", "ZF:f:0.5", "ZH:H:1A", "ZI:i:-70000", "ZA:A:x", "ZZ:Z:", "XS:i:43"])
)


@given(
    st.lists(
        st.tuples(operations, other_tags, st.sampled_from([0, 16, 256, 1024, 2048]), st.integers(1, 2)), max_size=30
    )
)
def test_any_records_count_as_with_pysam(tmp_path_factory, rows):
    reads = [("first", 0, "5M5N5M", "NH:i:1")]
    for at, (cigar, tags, flag, places) in enumerate(rows):
        inner = "".join(f"{length}{operation}1M" for length, operation in cigar)
        reads.append((f"r{at}", flag, f"2S3M{inner}", " ".join([*sorted(tags), f"NH:i:{places}"])))
    path = write_bam(tmp_path_factory.mktemp("bam") / "a.bam", reads)
    assert counted(sp.io.read_bam(path)) == plain_count(path, "a")


def test_a_cigar_too_long_for_its_field_is_read_from_its_tag(tmp_path):
    path = write_bam(tmp_path / "a.bam", [("r", 0, "1M1I" * 40_000 + "100N10M", "")])
    assert counted(sp.io.read_bam(path)) == {("a", "1", 40_101, 40_200): 1}


def test_cram_is_refused_with_the_remedy(tmp_path):
    with pysam.AlignmentFile(
        tmp_path / "a.cram", "wc", header={"SQ": [{"SN": "1", "LN": 9}]}, format_options=[b"no_ref=1"]
    ):
        pass
    with pytest.raises(ValueError, match="samtools view -b"):
        sp.io.read_bam(tmp_path / "a.cram")


def test_sam_text_is_read(tmp_path):
    path = write_bam(tmp_path / "a.sam", [("r", 0, SPLICED, "")], mode="w")
    assert counted(sp.io.read_bam(path)) == {("a", "1", 111, 210): 1}


def totals(mdata):
    return mdata["junctions"].to_df().sum(axis=1).to_dict()


MOLECULES = [(A, "ACGTACGT"), (A, "ACGTACGT"), (A, "TTGGCCAA"), (C, "ACGTACGT"), (C, "ACGTACGT")]


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("r{at}", "BC:Z:GGGGAAAA CR:Z:N{cell} UR:Z:ACGTAC{at} CB:Z:{cell} UB:Z:{umi}"),
        ("r{at}", "XC:Z:T{cell} CB:Z:{cell} XM:Z:{umi}"),
        ("r{at}", "CB:Z:{cell} pN:Z:{umi}"),
        ("r{at}", "CB:Z:{cell} MR:Z:ACGTAC{at} MA:Z:{umi}"),
        ("r{at}", "BC:Z:{cell} UB:Z:{umi}"),
        ("r{at}", "BC:Z:{cell} U8:Z:{umi}"),
        ("r{at}", "CR:Z:{cell} UR:Z:{umi} XM:i:0"),
        ("{cell}_{umi}#r{at}_+1of1", ""),
        ("r{at}_{cell}_{umi}", ""),
        ("r{at}:CELL_{cell}:UMI_{umi}", ""),
    ],
)
def test_each_platform_gives_its_cells_and_molecules(tmp_path, name, tags):
    # Every read of a molecule may be flagged as a duplicate, where the one that is not is unspliced.
    fields = [{"at": at, "cell": cell, "umi": umi} for at, (cell, umi) in enumerate(MOLECULES)]
    reads = [(name.format(**each), 1024, SPLICED, tags.format(**each)) for each in fields]
    mdata = sp.io.read_bam(write_bam(tmp_path / "run.bam", reads))
    assert totals(mdata) == {A: 2, C: 1}
    assert mdata["junctions"].uns["umi"]


def test_a_file_sorted_by_barcode_keeps_its_corrected_tags(tmp_path):
    reads = [("r", 0, SPLICED, f"CR:Z:{A} UR:Z:ACGTAC")] * 2500
    reads += [("r", 0, SPLICED, f"CR:Z:N{cell} UR:Z:ACGTAC CB:Z:{cell} UB:Z:{umi}") for cell, umi in MOLECULES]
    pysam.sort("-t", "CB", "-o", str(tmp_path / "sorted.bam"), str(write_bam(tmp_path / "run.bam", reads)))
    assert totals(sp.io.read_bam(tmp_path / "sorted.bam")) == {A: 2, C: 1}


def test_rhapsody_numbers_its_cells_and_0_is_none(tmp_path):
    reads = [("r", 0, SPLICED, f"CB:i:{cell} MA:Z:ACGTACGT") for cell in (0, 7, 7, 1203456)]
    assert totals(sp.io.read_bam(write_bam(tmp_path / "run.bam", reads))) == {"7": 1, "1203456": 1}


@pytest.mark.parametrize(
    ("name", "tags", "option", "choice"),
    [
        ("r{at}", "ZC:Z:{cell} UB:Z:{umi}", "cell_tag", "ZC"),
        ("r{at}", "CB:Z:{cell} ZU:Z:{umi}", "umi_tag", "ZU"),
        ("{cell}:r{at}", "UB:Z:{umi}", "cell_tag", r"^(\w+):"),
        ("r{at}:{umi}", "CB:Z:{cell}", "umi_tag", r":(\w+)$"),
    ],
)
def test_unknown_barcodes_are_refused_until_they_are_named(tmp_path, name, tags, option, choice):
    fields = [{"at": at, "cell": cell, "umi": umi} for at, (cell, umi) in enumerate([*MOLECULES, (A, "TTGGCCAA")])]
    path = write_bam(tmp_path / "run.bam", [(name.format(**each), 0, SPLICED, tags.format(**each)) for each in fields])
    with pytest.raises(ValueError, match=rf"run\.bam is of no known platform.*`{option}`"):
        sp.io.read_bam(path)
    assert totals(sp.io.read_bam(path, **{option: choice})) == {A: 2, C: 1}


def test_a_sample_index_with_errors_is_no_cell(tmp_path):
    reads = [(f"r{at}", 0, SPLICED, f"BC:Z:ACGTACG{'T' if at else 'N'}") for at in range(10)]
    assert totals(sp.io.read_bam(write_bam(tmp_path / "a.bam", reads))) == {"a": 10}


def test_smart_seq3_counts_its_internal_reads(tmp_path):
    for cell, barcode in (("a", A), ("b", C)):
        umis = ["ACGTACGT", "TTGGCCAA", "", "", ""]
        write_bam(
            tmp_path / f"{cell}.bam",
            [(f"r{at}", 0, SPLICED, f"BC:Z:{barcode} UB:Z:{umi}") for at, umi in enumerate(umis)],
        )
    reads, molecules = sp.io.read_bam(tmp_path), sp.io.read_bam(tmp_path, umi_tag="UB")
    assert (totals(reads), reads["junctions"].uns["umi"]) == ({"a": 5, "b": 5}, False)
    assert (totals(molecules), molecules["junctions"].uns["umi"]) == ({"a": 2, "b": 2}, True)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([{"ID": "x"}, {"ID": "y"}, {"ID": "empty"}], {"x": 2, "y": 1, "empty": 0}),
        ([{"ID": "x", "SM": "one"}, {"ID": "y", "SM": "one"}], {"plate": 3}),
        ([{"ID": "x", "SM": "one"}, {"ID": "y", "SM": "one"}, {"ID": "z", "SM": "two"}], {"one": 3, "two": 0}),
        ([{"ID": "c_L001"}, {"ID": "c_L002"}], {"plate": 3}),
    ],
)
def test_read_groups_are_cells_unless_they_are_lanes(tmp_path, groups, expected):
    reads = [(f"r{at}", 0, SPLICED, f"RG:Z:{groups[at // 2]['ID']}") for at in range(3)]
    assert totals(sp.io.read_bam(write_bam(tmp_path / "plate.bam", reads, RG=groups))) == expected


def test_read_groups_that_reads_do_not_name_are_refused(tmp_path):
    path = write_bam(tmp_path / "plate.bam", [("r", 0, SPLICED, "")], RG=[{"ID": "x"}, {"ID": "y"}])
    with pytest.raises(ValueError, match="do not say which"):
        sp.io.read_bam(path)


def test_a_file_of_another_kind_does_not_vanish_among_tagged_ones(tmp_path):
    write_bam(tmp_path / "run.bam", [("r", 0, SPLICED, f"CB:Z:{A} UB:Z:ACGTACGT")])
    write_bam(tmp_path / "cell.bam", [("r", 0, SPLICED, "")])
    with pytest.raises(ValueError, match=r"cell\.bam have no cell or UMI tag"):
        sp.io.read_bam(tmp_path)


@pytest.mark.parametrize(
    ("genome", "twin"),
    [
        ("{}_Aligned.sortedByCoord.out.bam", "{}_Aligned.toTranscriptome.out.bam"),
        ("{}/Aligned.out.bam", "{}/Aligned.toTranscriptome.out.bam"),
        ("{}.bam", "{}.renamed.bam"),
    ],
)
def test_alignments_to_the_transcriptome_are_no_cells(tmp_path, genome, twin):
    for cell in "ab":
        write_bam(tmp_path / genome.format(cell), [("r", 0, SPLICED, "")] * (cell == "a"))
        write_bam(tmp_path / twin.format(cell), [], SQ=[{"SN": "ENST00000000001", "LN": 900}])
    assert (
        totals(sp.io.read_bam(tmp_path)) == totals(sp.io.read_bam(sorted(tmp_path.rglob("*.bam")))) == {"a": 1, "b": 0}
    )
    with pytest.raises(ValueError, match="transcriptome"):
        sp.io.read_bam(tmp_path / twin.format("a"))


def test_memory_follows_molecules_and_not_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCKS_PER_TASK", 1)
    reads = [("r", 0, SPLICED, f"CB:Z:{A} UB:Z:{at}") for at in range(1000)]
    one, peaks = write_bam(tmp_path / "one.bam", reads), []
    for n_copies in (20, 20, 200):
        pysam.cat("-o", str(tmp_path / "all.bam"), *[str(one)] * n_copies)
        tracemalloc.start()
        assert totals(sp.io.read_bam(tmp_path / "all.bam")) == {A: 1000}
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2 * 180_000  # Two bytes for each further read


def test_cell_ranger_equals_a_plain_count_of_molecules(shared):
    path, seen = shared / "formats/bam_10x/neuron_1k.bam", set()
    with pysam.AlignmentFile(path) as file:
        for read in file:
            if not read.is_secondary and read.get_tag("NH") == 1 and read.has_tag("CB") and read.has_tag("UB"):
                for start, end in file.find_introns([read]):
                    seen.add((read.get_tag("UB"), read.get_tag("CB"), read.reference_name, start + 1, end))
    assert counted(sp.io.read_bam(path)) == Counter(row[1:] for row in seen)


def test_long_reads_have_their_cells(shared):
    for name, n_cells in (("sicelore_clta.BC_U8.bam", 20), ("bambu_chr9.names.bam", 20)):
        adata = sp.io.read_bam(shared / "long_reads/bam" / name)["junctions"]
        assert adata.uns["umi"]
        assert adata.n_obs > n_cells
        assert adata.obs_names.str.fullmatch("[ACGT]{16}").all()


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
