import re
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from bigwig_files import write_bigwig
from Bio.SeqUtils import gc_fraction
from numpy.testing import assert_allclose, assert_array_equal
from toy_genes import bare, place, random_text, toy_gene, with_psi

import scsplice as sp
from scsplice._events.rows import describe_events
from scsplice._math.features.kmers import kmer_names
from scsplice.io._annotation import read_annotation


def flanks(gene, size=200):
    return {"upstream": "".join(gene.parts[:2])[-size:], "downstream": "".join(gene.parts[3:])[:size]}


def test_lengths_from_junctions_or_from_the_annotation(toy):
    listed, control = with_psi(toy.var), sp.io.from_exons(bare(toy.var))
    sp.pp.annotate_lengths(listed)
    sp.pp.annotate_lengths(control)
    assert control.var["upstream_intron_length"].isna().all()
    sp.pp.annotate_lengths(control, toy.gtf)
    for adata in (listed, control):
        found = adata.var[["upstream_intron_length", "exon_length", "downstream_intron_length"]]
        assert_array_equal(found, [[len(part) for part in gene.parts[1:4]] for gene in toy.genes])
        assert_array_equal(adata.var["frame_preserving"], 1)


def test_frame_is_that_of_the_difference_between_isoforms():
    def event(kind, strand, exon, inclusion, exclusion):
        spans = {"exon": np.array([exon]), "inclusion": np.array([inclusion]), "exclusion": np.array([exclusion])}
        return describe_events(kind, ["1"], [strand], **spans)

    events = [
        event("SE", "+", (201, 300), [(101, 200), (301, 450)], [(101, 450)]),
        event("MXE", "+", (201, 300), [(101, 200), (301, 900)], [(101, 500), (595, 900)]),
        event("A5SS", "+", (1, 110), [(111, 200)], [(102, 200)]),
        event("A3SS", "-", (1, 110), [(111, 200)], [(107, 200)]),
        event("AFE", "+", (1, 99), [(100, 900)], [(500, 900)]),
    ]
    var = sp.pp.annotate_lengths(with_psi(pd.concat(events)), copy=True).var
    assert_array_equal(var["length_change"], [100, 6, 9, 4, np.nan])
    assert_array_equal(var["frame_preserving"], [0, 1, 1, 0, np.nan])
    assert_array_equal(var["upstream_intron_length"], [100, 100, np.nan, 90, np.nan])
    assert_array_equal(var["downstream_intron_length"], [150, 600, 90, np.nan, 801])


def test_gc_content(toy):
    var = sp.pp.annotate_gc(with_psi(bare(toy.var)), toy.genome, copy=True).var
    assert_allclose(var["gc_content"], [gc_fraction(gene.parts[2]) for gene in toy.genes])
    for side in ("upstream", "downstream"):
        assert_allclose(var[f"{side}_gc_content"], [gc_fraction(flanks(gene)[side]) for gene in toy.genes])


def test_maxent_gives_the_published_scores(shared, tmp_path):
    rng = np.random.default_rng(0)
    sites = [("ttccaaacgaacttttgtAGgga", "cagGTAAGT"), ("tgtctttttctgtgtggcAGtgg", "gagGTAAGT")]
    sites += [("ttctctcttcagacttatAGcaa", "taaATAAGT"), ("CAGgga", "cagGTANGT")]
    genes = [
        toy_gene(rng, ["A", (three[-3:] + "CC" + five[:3]).upper(), "A"], [three[:-3].upper(), five[3:]])
        for three, five in sites
        for _ in "+-"
    ]
    toy = place(genes, tmp_path, rng)
    var = sp.pp.annotate_splice_sites(with_psi(bare(toy.var)), toy.genome, shared / "formats/seq/maxent", copy=True).var
    assert_allclose(var["acceptor_score"], np.repeat([2.89, 8.19, -0.08, np.nan], 2), atol=0.005)
    assert_allclose(var["donor_score"], np.repeat([10.86, 11.08, -0.12, np.nan], 2), atol=0.005)


def test_maxent_tables_are_read_by_word_and_must_be_whole(toy, tmp_path):
    sizes = [4**7] * 5 + [64, 256, 64, 256]
    (tmp_path / "score3_matrix.txt").write_text(
        "".join(f"{t}\t{w}\t2\n" for t, n in enumerate(sizes) for w in range(n))
    )
    lines = [f"{word}\t{1 + word.count('A')}\n" for word in reversed(kmer_names([7]))]
    (tmp_path / "score5_matrix.txt").write_text("".join(lines))
    var = sp.pp.annotate_splice_sites(with_psi(toy.var), toy.genome, tmp_path, copy=True).var
    n_adenines = np.array([(gene.parts[2][-3:] + gene.parts[3][:6]).count("A") for gene in toy.genes])
    assert_allclose(2 ** var["donor_score"], (1 + n_adenines) * 0.9896 / 0.23 * 0.9884 / 0.27)
    assert_allclose(2 ** var["acceptor_score"], 2 * 0.9903 / 0.27 * 0.9905 / 0.23)
    (tmp_path / "score5_matrix.txt").write_text("".join(lines[:-3]))
    with pytest.raises(ValueError, match="lacks a positive value for 3 words"):
        sp.pp.annotate_splice_sites(with_psi(toy.var), toy.genome, tmp_path)


def count_words(text):
    return Counter(
        text[at : at + k] for k in (4, 5, 6) for at in range(len(text) - k + 1) if "N" not in text[at : at + k]
    )


def test_kmers_and_motifs(toy, motif_folder):
    adata = with_psi(bare(toy.var))
    sp.pp.annotate_kmers(adata, toy.genome)
    sp.pp.annotate_motifs(adata, motif_folder)
    kmers, motifs = sp.get.features(adata, "kmers"), sp.get.features(adata, "motifs")
    assert motifs["upstream"].columns.tolist() == ["RBFOX1 (M1)", "M2"]
    for row, gene in enumerate(toy.genes):
        for side, text in flanks(gene).items():
            words, found = count_words(text), kmers.iloc[row][side]
            assert found[found > 0].to_dict() == words
            in_long = sum(n for word, n in words.items() if word in "TGCATGC" or word in "TGCATGT")
            around_short = sum(n for word, n in words.items() if re.search("[CT]CA", word))
            assert motifs.iloc[row][side].tolist() == [in_long, around_short]


def test_kmers_within_elements(toy, tmp_path):
    # Two intervals that touch cover the first 30 bases after each exon but the last.
    var = toy.var.iloc[:-1]
    starts = np.where(var["strand"] == "+", var["exon_end"], var["exon_start"] - 31)
    lines = [
        f"{chrom}\t{at + a}\t{at + b}\n"
        for chrom, at in zip(var["chrom"], starts, strict=True)
        for a, b in ((0, 9), (9, 30))
    ]
    (tmp_path / "elements.bed").write_text("".join(lines))
    kmers = sp.get.features(
        sp.pp.annotate_kmers(with_psi(toy.var), toy.genome, within=tmp_path / "elements.bed", copy=True), "kmers"
    )
    assert (kmers["upstream"] == 0).all(axis=None)
    assert (kmers.iloc[-1] == 0).all()
    for (_, found), gene in zip(kmers["downstream"].iloc[:-1].iterrows(), toy.genes[:-1], strict=True):
        assert found[found > 0].to_dict() == count_words(flanks(gene, 30)["downstream"])


def test_conservation(tmp_path):
    scores = np.random.default_rng(0).integers(0, 9, 100) / 8
    scores[[3, 41, 42, 55]] = np.nan
    scores[70:80] = np.nan
    entries = [("1", at, at + 1, score) for at, score in enumerate(scores) if not np.isnan(score)]
    write_bigwig(tmp_path / "scores.bw", {"1": 100}, entries)
    rows = [(6, 12, "+"), (41, 50, "-"), (90, 97, "-"), (71, 80, "+"), (41, 50, ".")]
    var = pd.DataFrame(rows, columns=["exon_start", "exon_end", "strand"]).assign(chrom="chr1")
    adata = with_psi(var)
    sp.pp.annotate_conservation(adata, tmp_path / "scores.bw", flank=10)
    track, profile = pd.Series(scores, range(1, 101)), sp.get.features(adata, "conservation_profile")
    assert_allclose(adata.var["conservation"], [track.loc[start:end].mean() for start, end, _ in rows])
    for row, (start, end, strand) in enumerate(rows[:-1]):
        expected = track.reindex([*range(start - 10, start), *range(end + 1, end + 11)]).iloc[:: int(f"{strand}1")]
        assert_array_equal(profile.iloc[row], expected)
        assert adata.var["upstream_conservation"].iloc[row] == pytest.approx(expected.iloc[:10].mean())
    assert profile.iloc[-1].isna().all()
    for wrong, message in (({"exon_end": 101}, "another genome"), ({"chrom": "2"}, "has the contigs")):
        with pytest.raises(ValueError, match=message):
            sp.pp.annotate_conservation(with_psi(var.assign(**wrong)), tmp_path / "scores.bw")
    whole = (tmp_path / "scores.bw").read_bytes()
    for content in (b"no bigWig " * 50, whole[:70], whole[:400]):
        (tmp_path / "bad.bw").write_bytes(content)
        with pytest.raises(ValueError, match="cut short, or is no bigWig"):
            sp.pp.annotate_conservation(adata, tmp_path / "bad.bw")


def test_unknown_strands_and_places_are_missing_until_found(toy, caplog):
    var = bare(toy.var).astype({"exon_start": float})
    var.iloc[[2, 3], 1], var.iloc[4, 2] = ".", np.nan
    adata = with_psi(var)
    sp.pp.annotate_gc(adata, toy.genome)
    sp.pp.annotate_kmers(adata, toy.genome, k=2)
    assert "2 events have no strand" in caplog.text
    assert "1 of 12 events have no coordinates" in caplog.text
    assert np.flatnonzero(adata.var["gc_content"].isna()).tolist() == [4]
    assert np.flatnonzero(adata.var["upstream_gc_content"].isna()).tolist() == [2, 3, 4]
    assert np.flatnonzero(sp.get.features(adata, "kmers").isna().all(axis=1)).tolist() == [2, 3, 4]

    unstranded = with_psi(toy.var.assign(strand="."))
    with pytest.raises(ValueError, match="No event has the strand"):
        sp.pp.annotate_kmers(unstranded, toy.genome)
    sp.pp.annotate_strands(unstranded, toy.genome)
    assert unstranded.var["strand"].tolist() == toy.var["strand"].tolist()


@pytest.mark.parametrize("strand", [None, "."])
@pytest.mark.parametrize(
    ("prefix", "size", "message"),
    [("", 900, "canonical splice sites"), ("", 90, "another genome"), ("x", 900, "lacks")],
)
def test_another_genome_is_an_error(toy, tmp_path, prefix, size, message, strand):
    rng = np.random.default_rng(1)
    (tmp_path / "other.fa").write_text("".join(f">{prefix}{n}\n{random_text(rng, size)}\n" for n in range(1, 13)))
    adata = with_psi(toy.var.assign(strand=strand or toy.var["strand"]))
    with pytest.raises(ValueError, match=message):
        sp.pp.annotate_gc(adata, tmp_path / "other.fa")
    assert "gc_content" not in adata.var


def test_real_exons_have_strong_sites(shared):
    exons = read_annotation(shared / "formats/ggal/genes.gtf").rename(
        columns={"start": "exon_start", "end": "exon_end"}
    )
    control = sp.io.from_exons(bare(exons).drop_duplicates())
    # This GTF lies one base to the left of its genome, and of the junctions that STAR found there.
    with pytest.raises(ValueError, match="Only 1 of 52 exons have canonical splice sites"):
        sp.pp.annotate_gc(control, shared / "formats/ggal/genome.fa")
    control.var[["exon_start", "exon_end"]] += 1
    sp.pp.annotate_splice_sites(control, shared / "formats/ggal/genome.fa", shared / "formats/seq/maxent")
    assert (control.var[["acceptor_score", "donor_score"]].median() > 7).all()
    sp.pp.annotate_kmers(control, shared / "formats/ggal/genome.fa")
    sp.pp.annotate_motifs(control, shared / "formats/seq/cisbp")
    assert sp.get.features(control, "motifs")["upstream"].columns[0] == "A1CF (M001_0.6)"


def test_mistakes_are_named(toy, monkeypatch):
    with pytest.raises(TypeError, match="from_exons"):
        sp.pp.annotate_lengths(toy.var)
    with pytest.raises(ValueError, match="No event has coordinates"):
        sp.pp.annotate_lengths(sp.io.from_psi([[0.5]]))
    with pytest.raises(ValueError, match="are no intervals"):
        sp.pp.annotate_lengths(with_psi(toy.var.assign(exon_end=1)))
    with pytest.raises(ValueError, match="annotate_kmers"):
        sp.pp.annotate_motifs(with_psi(toy.var), toy.folder)
    with pytest.raises(ValueError, match="from 1 to 8"):
        sp.pp.annotate_kmers(with_psi(toy.var), toy.genome, k=20)
    monkeypatch.setitem(sys.modules, "pyBigWig", None)
    with pytest.raises(ImportError, match="needs the library pyBigWig"):
        sp.pp.annotate_conservation(with_psi(toy.var), toy.genome)
