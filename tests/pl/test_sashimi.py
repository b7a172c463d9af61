import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plotted_cells import CONSTITUTIVE, EVENTS, event_of, gene_cells, introns, placed

import scsplice as sp
from scsplice._core.container import set_modality
from scsplice.pl._sashimi.exons import Exon, shortened_axis


def arcs(ax, track):
    """Read a track back from the drawing: each arc's intron, its side, and the text on its top."""
    found = {}
    for line in ax.lines:
        x, y = line.get_data()
        if len(x) > 2 and y[0] == -track:
            top = len(x) // 2
            texts = [text for text in ax.texts if np.allclose(text.get_position(), (x[top], y[top]), rtol=1e-9)]
            found[round(x[0] + 0.5), round(x[-1] - 0.5)] = (np.sign(y[top] + track), *(t.get_text() for t in texts))
    return found


def boxes(collection):
    return {(round(box.x0 + 0.5), round(box.x1 - 0.5)) for box in (p.get_extents() for p in collection.get_paths())}


def total(mdata, intron, cells):
    var = mdata["junctions"].var
    return (
        f"{mdata['junctions'][cells, ((var['start'] == intron[0]) & (var['end'] == intron[1])).to_numpy()].X.sum():,}"
    )


def cells_of(mdata, group):
    return mdata["splicing"].obs.query("group == @group").index


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize("kind", EVENTS)
def test_each_junction_gets_its_own_count(kind, strand):
    mdata = gene_cells(strand)
    set_modality(mdata, "junctions", mdata["junctions"][::-1, ::-1].copy())
    ax = sp.pl.sashimi(mdata, event_of(mdata, kind), "group")
    for track, group in enumerate(["a", "L2/3", "c"]):
        sides = zip((1, -1), introns(kind, strand), strict=True)
        cells = cells_of(mdata, group)
        assert arcs(ax, track) == {at: (side, total(mdata, at, cells)) for side, isoform in sides for at in isoform}
    assert ax.xaxis_inverted() == (strand == "-")
    # No exon of an isoform may reach into one of its introns, and each intron ends at exons.
    for isoform, pale, known in zip(introns(kind, strand), ax.collections[-4::2], ax.collections[-3::2], strict=True):
        exons = boxes(pale) | boxes(known)
        for start, end in isoform:
            assert all(last < start or end < first for first, last in exons)
            assert start - 1 in {last for _, last in exons}
            assert end + 1 in {first for first, _ in exons}


def test_gene_shows_all_of_its_junctions_but_the_rare():
    mdata = gene_cells("-")
    drawn = arcs(sp.pl.sashimi(mdata, "Nrxn1", "group", groups="c"), 0)
    expected = mdata["junctions"].var[["start", "end"]].itertuples(index=False, name=None)
    assert {at: text for at, (_, text) in drawn.items()} == {
        at: total(mdata, at, cells_of(mdata, "c")) for at in expected
    }
    # One read is left on a junction with no rival, and one on a junction that has some.
    counts, skip = mdata["junctions"].X, introns("SE", "-")[1][0]
    for intron in (placed(CONSTITUTIVE, "-"), skip):
        entries = counts.indices == mdata["junctions"].var_names.get_loc(f"chr1:{intron[0]}-{intron[1]}:-")
        counts.data[entries] = np.arange(entries.sum()) == 0
    ax = sp.pl.sashimi(mdata, "G1", min_share=0.05)
    assert set(drawn) - set(arcs(ax, 0)) == {skip}
    assert "hidden: 1" in ax.get_xlabel()


def test_counts_of_a_crowded_gene_never_overlap():
    mdata = gene_cells()
    var = mdata["junctions"].var
    var["start"], var["end"], var["gene_id"] = 1000 - np.arange(len(var)), 2000 + np.arange(len(var)), "G2"
    ax = sp.pl.sashimi(mdata, "G2")
    ax.figure.draw_without_rendering()
    extents = [text.get_window_extent() for text in ax.texts]
    assert all(extent.count_overlaps(extents) == 1 for extent in extents)
    assert "left out" in ax.get_xlabel()


def test_gene_without_events():
    mdata = gene_cells()
    mdata["junctions"].var["gene_id"] = ["G2"] + ["G1"] * (mdata["junctions"].n_vars - 1)
    assert set(arcs(sp.pl.sashimi(mdata, "G2"), 0)) == {CONSTITUTIVE}


def test_mask_leaves_cells_out():
    mdata = gene_cells()
    sp.tl.filter_reads(mdata)
    event, skip = event_of(mdata, "SE"), introns("SE", "+")[1][0]
    cells = sp.get.psi(mdata, event, mask="enough_reads").dropna().index
    assert arcs(sp.pl.sashimi(mdata, event, mask="enough_reads"), 0)[skip] == (-1, total(mdata, skip, cells))


@pytest.mark.parametrize("kept", [None, np.s_[:30, :], np.s_[:, :4]])
def test_isoform_counts_stand_in_for_absent_or_filtered_junctions(kept):
    mdata = gene_cells()
    adata, event = mdata["splicing"], event_of(mdata, "SE")
    if kept is not None:
        set_modality(mdata, "junctions", mdata["junctions"][kept].copy())
    ax = sp.pl.sashimi(adata if kept is None else mdata, event)
    included, excluded = (adata[:, event].layers[name].sum() for name in ("inclusion", "exclusion"))
    (first, second), (skip,) = introns("SE", "+")
    assert arcs(ax, 0) == {first: (1,), second: (1,), skip: (-1, str(excluded))}
    assert f"{included} in total" in [text.get_text() for text in ax.texts]


def test_what_cannot_be_drawn_is_explained():
    mdata = gene_cells()
    with pytest.raises(ValueError, match="needs read counts"):
        sp.pl.sashimi(sp.io.from_psi(sp.get.psi(mdata), var=mdata["splicing"].var), "Nrxn1")
    with pytest.raises(ValueError, match="no junction coordinates"):
        sp.pl.sashimi(sp.io.from_counts([[1]], [[1]]), "event_0")
    mdata["junctions"].var["chrom"] = "chrY"
    with pytest.raises(ValueError, match="several strands or contigs"):
        sp.pl.sashimi(mdata, "Nrxn1")


@given(st.lists(st.tuples(st.integers(1, 10**8), st.integers(0, 5000)), min_size=1, max_size=8))
def test_shortened_axis_keeps_order_and_never_stretches(spans):
    exons = [Exon(start, start + length, True) for start, length in spans]
    forward, inverse = shortened_axis(exons, compress=True)
    bases = np.unique([exon[:2] for exon in exons])
    steps = np.diff(forward(bases))
    assert ((steps > 0) & (steps <= np.diff(bases) + 1e-4)).all()
    np.testing.assert_allclose(inverse(forward(bases)), bases, atol=0.01)


@pytest.mark.parametrize("strand", "+-")
def test_annotation_gives_flanks_their_length(strand, tmp_path):
    def gtf(contig, spans):
        attributes = 'gene_id "G1"; transcript_id "T1"; gene_name "Nrxn1";'
        rows = ([contig, ".", "exon", *placed(span, strand), ".", strand, ".", attributes] for span in spans)
        (tmp_path / "genes.gtf").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return tmp_path / "genes.gtf"

    mdata = gene_cells(strand)
    event, flanks, apart = event_of(mdata, "SE"), [(5001, 5120), (20001, 20200)], (65000, 65100)
    annotation = gtf("1", [*flanks, flanks[0], (4000, 5120), apart])
    pale, known = sp.pl.sashimi(mdata, event, annotation=annotation).collections[-4:-2]
    assert (boxes(pale), boxes(known)) == (set(), {placed(span, strand) for span in [*flanks, (8001, 8060)]})
    assert placed(apart, strand) in boxes(sp.pl.sashimi(mdata, "Nrxn1", annotation=annotation).collections[-1])
    with pytest.warns(UserWarning, match="genome build"):
        sp.pl.sashimi(mdata, event, annotation=gtf("chr1", [apart]))
    with pytest.raises(ValueError, match="no exon on 'chr1'"):
        sp.pl.sashimi(mdata, event, annotation=gtf("chr2", flanks))
