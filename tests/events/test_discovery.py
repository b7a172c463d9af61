"""What `find_events` reports by default."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from junction_cells import AFTER, BEFORE, CASSETTE, SKIP, cells_with, dense, introns_of, write_gtf
from spliced_cells import GENE, tandem_exons

import scsplice as sp

UP, A, B, DOWN = (1, 100), (2001, 2100), (4001, 4100), (6001, 6100)


def gene(*isoforms, strand="+", n_cells=12):
    """Take (exons, reads) pairs, and return the cells and the transcripts."""
    counts = {}
    for exons, reads in isoforms:
        for name in introns_of([("G", "chr1", strand, exons)]):
            counts[name] = counts.get(name, 0) + np.full(n_cells, reads)
    return cells_with(counts), [("G", "chr1", strand, exons) for exons, _ in isoforms]


def psi_of(mdata):
    return sp.get.psi(mdata).iloc[0].round(3).to_dict()


def sides(var):
    return [
        (frozenset(first.split(",")), frozenset(second.split(",")))
        for first, second in zip(var["inclusion_junctions"], var["exclusion_junctions"], strict=True)
    ]


def tells_apart(rows, one, other):
    return any((one in first and other in second) or (one in second and other in first) for first, second in rows)


def test_an_exon_stays_null_beside_a_neighbour_that_changes():
    mdata = tandem_exons(np.random.default_rng(0), 600)
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group")
    table = sp.get.results(mdata, "differential")
    assert (table["type"] == "SE").all()
    first, second = (table.loc[table["exon_start"] % GENE == start, "pval"] for start in (2000, 4000))
    assert len(first) == len(second) == 600
    assert (first < 0.05).mean() <= 0.06
    assert (second < 0.001).mean() > 0.95
    loci = sp.get.results(mdata, "differential", level="locus")
    assert loci["n_events"].tolist() == [2] * 600
    assert (loci["exon_start"] % GENE == 4000).mean() > 0.99


@given(st.dictionaries(st.sets(st.integers(1, 4)).map(frozenset), st.integers(20, 40), min_size=2), st.booleans())
def test_rows_give_the_true_share_and_tell_all_rivals_apart(tmp_path_factory, usage, annotated):
    exons = [(2000 * at + 1, 2000 * at + 100) for at in range(6)]
    isoforms = [([exons[at] for at in sorted({0, 5, *kept})], reads) for kept, reads in usage.items()]
    mdata, transcripts = gene(*isoforms)
    gtf = write_gtf(tmp_path_factory.mktemp("gtf") / "genes.gtf", transcripts)
    sp.pp.find_events(mdata, gtf if annotated else None)
    var, psi, rows = mdata["splicing"].var, sp.get.psi(mdata).iloc[0], sides(mdata["splicing"].var)
    for event in var.query("type == 'SE'").itertuples():
        exon = (event.exon_start, event.exon_end)
        including = sum(reads for own, reads in isoforms if exon in own)
        passing = set(event.exclusion_junctions.split(","))
        skipping = sum(
            reads for (_, reads), each in zip(isoforms, transcripts, strict=True) if passing & set(introns_of([each]))
        )
        assert psi[event.Index] == pytest.approx(including / (including + skipping))
    assert not var.query("type in ['SE', 'MXE']").duplicated(["exon_start"]).any()
    assert len({frozenset(row) for row in rows}) == len(rows)
    for side in ("start", "end"):
        for _, rivals in mdata["junctions"].var.groupby(side):
            assert all(tells_apart(rows, *pair) for pair in combinations(rivals.index, 2))


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize(("strand", "kind"), [("+", "A5SS"), ("-", "A3SS")])
def test_variants_are_one_cassette_and_their_choice_another_row(tmp_path, strand, kind, annotated):
    longer = (A[0], A[1] + 12)
    mdata, transcripts = gene(([UP, A, DOWN], 30), ([UP, longer, DOWN], 10), ([UP, DOWN], 60), strand=strand)
    sp.pp.find_events(mdata, write_gtf(tmp_path / "genes.gtf", transcripts) if annotated else None)
    assert psi_of(mdata) == {f"SE:chr1:2001-2100:{strand}": 0.4, f"{kind}:chr1:2112-2112:{strand}": 0.25}
    assert mdata["splicing"].var["locus"].tolist() == [f"chr1:101-6000:{strand}"] * 2


@pytest.mark.parametrize(("joined", "types"), [(0, ["MXE"]), (20, ["SE", "SE"])])
def test_exons_are_exclusive_only_if_rarely_joined(joined, types):
    mdata, _ = gene(([UP, A, DOWN], 60), ([UP, B, DOWN], 20), ([UP, A, B, DOWN], joined))
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var["type"].tolist() == types
    assert next(iter(psi_of(mdata).values())) == (0.8 if joined else 0.75)


def test_three_rivals_are_three_rows_and_an_annotation_names_them(tmp_path):
    mdata, transcripts = gene(([UP, DOWN], 50), ([A, DOWN], 30), ([B, DOWN], 20))
    sp.pp.find_events(mdata)
    assert psi_of(mdata) == {
        f"JUNC:chr1:{start}-6000:+:end": psi for start, psi in ((101, 0.5), (2101, 0.3), (4101, 0.2))
    }
    assert mdata["splicing"].var["novel"].isna().all()
    sp.pp.find_events(mdata, write_gtf(tmp_path / "all.gtf", transcripts))
    assert mdata["splicing"].var["type"].tolist() == ["AFE"] * 3
    sp.pp.find_events(mdata, write_gtf(tmp_path / "two.gtf", transcripts[:2]))
    assert mdata["splicing"].var[["type", "novel"]].to_numpy().tolist() == [["JUNC", False]] * 2 + [["JUNC", True]]


def test_an_exon_behind_another_promoter_is_no_cassette():
    mdata, _ = gene(([(100, 200), DOWN], 50), ([(1001, 1100), A, DOWN], 30))
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var["type"].tolist() == ["JUNC"]


def test_support_is_cells_and_noise_is_judged_at_its_site():
    def counts(n_cells, reads):
        return [reads] * n_cells + [0] * (2000 - n_cells)

    main = {f"chr{n}:101-800:+": counts(2000, 500 if n == 3 else 2) for n in range(1, 5)}
    rivals = {
        "chr1:101-700:+": counts(1, 5000),  # One cell, however deep
        "chr2:101-700:+": counts(12, 2),  # A rare cell type's
        "chr3:101-700:+": counts(200, 1),  # A stray read in many deep cells
        "chr4:101-700:+": counts(4, 1),
    }
    mdata = cells_with(main | rivals | {"chr5:101-800:+": counts(3, 1), "chr5:101-700:+": counts(3, 1)})
    sp.pp.find_events(mdata)
    assert mdata["splicing"].var["chrom"].tolist() == ["chr2", "chr5"]


def test_a_rare_junction_does_not_chain_loci():
    far = [(gene, chrom, strand, [(a + 5000, b + 5000) for a, b in exons]) for gene, chrom, strand, exons in CASSETTE]
    mdata = cells_with(introns_of(CASSETTE + far, [100]) | {"chr1:101-5800:+": [3]})
    sp.pp.find_events(mdata)
    cassettes = mdata["splicing"].var.query("exon_start in [301, 5301] and type == 'SE'")
    assert cassettes["locus"].nunique() == 2


def test_a_dense_locus_is_left_out_by_name(caplog):
    exons = [(10_000 + 300 * at, 10_100 + 300 * at) for at in range(60)]
    dense_gene = [("IG", "chr1", "+", pair) for pair in combinations(exons, 2)]
    for method, found in (("exons", "SE:chr1:301-500:+"), ("outrigger", "SE:chr1:301-500:+:-200:499")):
        mdata = cells_with(introns_of(CASSETTE + dense_gene))
        sp.pp.find_events(mdata, method=method)
        assert mdata["splicing"].var_names.tolist() == [found]
    assert "over 500 junctions, such as rRNA and immunoglobulins: 'chr1:10101-27699:+'" in caplog.text


def test_advice_to_lower_a_limit_is_given_only_where_it_helps():
    with pytest.raises(ValueError, match="Lower `min_cells`"):
        sp.pp.find_events(cells_with(introns_of(CASSETTE, [5] + [0] * 19)))
    with pytest.raises(ValueError, match="No lower limit would find one"):
        sp.pp.find_events(cells_with(introns_of(CASSETTE[:1], [5] + [0] * 19)))


def test_an_antisense_library_takes_the_annotations_strand(tmp_path):
    mdata = cells_with({name[:-1] + "-": [10] for name in (BEFORE, AFTER, SKIP)})
    sp.pp.find_events(mdata, write_gtf(tmp_path / "genes.gtf", CASSETTE))
    assert mdata["junctions"].var_names.tolist() == [BEFORE, AFTER, SKIP]
    assert (mdata["splicing"].var_names.tolist(), dense(mdata, "inclusion")) == (["SE:chr1:301-500:+"], [[20]])


def test_copies_of_a_gene_do_not_claim_what_lies_between_them(tmp_path):
    far = [(start + 90_000, end + 90_000) for start, end in (UP, A)]
    mdata, _ = gene(([UP, A, DOWN], 5), ([UP, DOWN], 5), (far, 5))
    copies = [("Y_RNA", "chr1", "+", [(5, 50)]), ("Y_RNA", "chr1", "+", far)]
    sp.pp.find_events(mdata, write_gtf(tmp_path / "genes.gtf", copies))
    assert mdata["splicing"].var["gene_id"].isna().tolist() == [True]


def test_real_cells_have_a_row_for_each_alternative_site(shared):
    mdata = sp.io.read_star(shared / "star_sj")
    counts = mdata["junctions"].X
    var = mdata["junctions"].var.assign(reads=np.ravel(counts.sum(axis=0)), cells=counts.getnnz(axis=0))
    sp.pp.find_events(mdata)
    rows, of_junction = sides(mdata["splicing"].var), {}
    assert len({frozenset(row) for row in rows}) == len(rows)
    for row in rows:
        for name in row[0] | row[1]:
            of_junction.setdefault(name, []).append(row)
    covered = []
    for site in (["chrom", "strand", side] for side in ("start", "end")):
        used = var[
            (var["cells"] >= 3) & (var["reads"] >= 0.05 * var.groupby(site, observed=True)["reads"].transform("sum"))
        ]
        for names in used[used.duplicated(site, keep=False)].groupby(site, observed=True).groups.values():
            covered.append(all(tells_apart(of_junction.get(one, []), one, other) for one, other in pairwise(names)))
    assert len(covered) > 3900
    assert np.mean(covered) >= 0.97


def test_shallow_cells_keep_the_known_exons_that_three_cells_show(shared):
    mdata, gff = sp.io.read_bam(shared / "formats/brie"), shared / "formats/brie/events.gff3.gz"
    known = sp.pp.add_events(mdata, gff, copy=True)["splicing"]
    shown = known.var[np.minimum(*(known.layers[name].getnnz(axis=0) for name in ("inclusion", "exclusion"))) >= 3]
    sp.pp.find_events(mdata, gff)
    place = ["type", "exon_start", "exon_end"]
    assert len(shown) == len(pd.merge(shown[place].astype(object), mdata["splicing"].var[place].astype(object))) == 13
