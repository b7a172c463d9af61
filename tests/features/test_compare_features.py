import numpy as np
import pandas as pd
import pytest
from bigwig_files import write_bigwig
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from toy_genes import bare, place, random_text, toy_gene

import scsplice as sp
from scsplice._math.features.mann_whitney import mann_whitney

SAMPLE = st.lists(st.integers(0, 6), min_size=1, max_size=12).map(np.array)


@given(SAMPLE, SAMPLE, SAMPLE)
def test_mann_whitney_against_scipy(a, b, c):
    u, p = mann_whitney([a, b, c], np.array([[2, 0]]))
    expected = stats.mannwhitneyu(c, a, method="asymptotic") if np.ptp([*a, *c]) else (len(a) * len(c) / 2, 1)
    assert_allclose([u[0], p[0]], tuple(expected))


@pytest.fixture(scope="module")
def study(tmp_path_factory, motif_folder):
    """Sixty events, two to a gene, and 20 control exons. The first 20 are bimodal in "a", and have RBFOX sites."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    tails = [random_text(rng, 20) + ("TGCATGT" if n < 20 else "") + random_text(rng, 200) for n in range(80)]
    toy = place([toy_gene(rng, introns=[f"GT{random_text(rng, 220)}AG", f"GT{tail}AG"]) for tail in tails], folder, rng)
    var = toy.var.drop(columns="gene_id").assign(gene_name=[f"Gene{(n + 1) // 2}" for n in range(80)])
    psi = np.tile(np.repeat([1.0, 1.0, 0.0], 20), (80, 1))
    psi[:20, :20] = 0
    mdata = sp.io.from_psi(psi, obs=pd.DataFrame({"group": np.repeat(["a", "b"], 40)}), var=var[:60])
    sp.tl.modality(mdata, "group", method="anchor")
    control = sp.io.from_exons(bare(var[60:]).join(var["gene_name"]))
    entries = [
        (c, at, at + 10, rng.random() + (int(c[3:]) <= 20)) for c in sorted(var["chrom"]) for at in range(0, 900, 10)
    ]
    (folder / "a.bed").write_text("".join(f"{n}\t0\t900\t{'Alu' if n < 70 else 'L1'}\n" for n in [*range(35, 60), 75]))
    ages = pd.DataFrame({"gene": [f"Gene{n}" for n in range(41)], "age": range(41), "era": ["old"] * 9 + ["new"] * 32})
    for exons in (mdata, control):
        sp.pp.annotate_lengths(exons, toy.gtf)
        write_bigwig(folder / "a.bw", dict.fromkeys(var["chrom"], 900), entries)
        sp.pp.annotate_conservation(exons, folder / "a.bw", flank=20)
        sp.pp.annotate_overlap(exons, folder / "a.bed", by_name=True)
        sp.pp.annotate_kmers(exons, toy.genome, k=(3, 6))
        sp.pp.annotate_motifs(exons, motif_folder)
        sp.pp.annotate_genes(exons, ages)
    return mdata, control, toy


def row(table, **wanted):
    (at,) = np.flatnonzero((table[list(wanted)] == pd.Series(wanted)).all(axis=1))
    return table.iloc[at]


def test_measures_between_modalities_and_against_the_control(study):
    mdata, control, _ = study
    table, var = sp.tl.compare_features(mdata, control=control), mdata["splicing"].var
    assert table["pval"].dropna().is_monotonic_increasing
    assert_allclose(table["pval_adj"], np.minimum(table["pval"] * table["pval"].count(), 1))
    assert len(table.query("feature == 'exon_length'")) == 6 + 3
    found = row(table, group="a", feature="exon_length", label="bimodal", reference="constitutive")
    expected = stats.mannwhitneyu(var["exon_length"][:20], control.var["exon_length"], method="asymptotic")
    assert_allclose([found["statistic"], found["pval"], found["median"]], [*expected, var["exon_length"][:20].median()])
    # Gene 10 has a bimodal and an included event, and counts once in each.
    found = row(table, group="a", feature="age", label="included", reference="bimodal")
    assert found[["n", "n_reference", "median", "median_reference"]].tolist() == [11, 11, 15, 5]
    found = row(table, group="a", feature="overlap", label="excluded", reference="rest")
    assert found["pval"] == pytest.approx(stats.fisher_exact([[19, 1], [6, 34]], alternative="greater").pvalue)


def test_profiles_and_names(study):
    mdata, control, _ = study
    table = sp.tl.compare_features(mdata, ["conservation_profile", "overlap_names"], group="a", control=control)
    scores = sp.get.features(mdata, "conservation_profile")["upstream", -3]
    found = row(table, item="-3", label="included", reference="bimodal")
    assert found["pval"] == pytest.approx(stats.mannwhitneyu(scores[20:40], scores[:20]).pvalue)
    found = row(table, item="L1", label="excluded", reference="constitutive")
    assert found[["mean", "mean_reference"]].tolist() == [0, 1 / 20]
    ax = sp.pl.feature_profile(mdata, group="a", control=control)
    assert_allclose(ax.lines[2].get_ydata()[:20], sp.get.features(mdata, "conservation_profile")[:20].mean()[:20], 1e-5)
    with pytest.raises(ValueError, match="Choose a `group`"):
        sp.pl.feature_profile(mdata)


def test_a_planted_motif_is_found(study):
    mdata, control, _ = study
    table = sp.tl.compare_features(mdata, ["kmers", "motifs"], group="a", control=control)
    hits = table.query("pval_adj < 0.05")
    assert {"TGCATG", "GCATGT"} <= set(hits["item"])
    assert set(zip(hits["label"], hits["side"], strict=True)) == {("bimodal", "downstream")}
    table = table.query("label == 'bimodal' and side == 'downstream' and reference == 'rest'")
    counts = sp.get.features(mdata, "kmers")["downstream"].astype(float)
    z = (counts[:20].mean() - counts.mean()) / counts.std()
    assert_allclose(table.set_index("item")["z"][z.index], z, atol=1e-9)
    members = [word for word in z.index if word in "TGCATGC" or word in "TGCATGT"]
    assert row(table, item="RBFOX1 (M1)")["t"] == pytest.approx(
        stats.ttest_1samp(z[members].dropna(), z.mean()).statistic
    )
    high = counts["ACA"] > counts["ACA"].quantile(0.5, interpolation="lower")
    assert row(table, item="ACA")["pval"] == pytest.approx(stats.hypergeom.sf(high[:20].sum() - 1, 60, high.sum(), 20))


def test_gene_sets_have_the_tested_genes_as_background(study, tmp_path):
    genes = "\t".join(f"GENE{n}" for n in (0, 1, 2, 3, 25, 39, *range(100, 300)))
    (tmp_path / "a.gmt").write_text(f"splicing\t\t{genes}\nelsewhere\t\tGENE100\n")
    table = sp.tl.compare_features(study[0], gene_sets=tmp_path / "a.gmt", group="a")
    assert table["item"].tolist() == ["splicing"] * 3
    assert table.loc[0, ["label", "n", "n_reference", "statistic"]].tolist() == ["bimodal", 11, 20, 4]
    assert table.loc[0, "pval"] == pytest.approx(stats.hypergeom.sf(3, 31, 5, 11))


def test_other_classes_and_mistakes(study):
    mdata, control, toy = study
    switches = pd.Series([True] * 10 + [False] * 20, mdata["splicing"].var_names[:30])[::-1]
    table = sp.tl.compare_features(mdata, "exon_length", by=switches)
    assert table.loc[0, ["label", "n", "reference", "n_reference"]].tolist() == ["False", 20, "True", 10]
    with pytest.raises(KeyError, match="exon_length"):
        sp.tl.compare_features(mdata, "exon_lenght")
    with pytest.raises(ValueError, match="The control has no"):
        sp.tl.compare_features(mdata, control=bare(toy.var))
    with pytest.raises(ValueError, match="flank=200 for the events, but 50"):
        sp.tl.compare_features(mdata, "kmers", control=sp.pp.annotate_kmers(control, toy.genome, flank=50, copy=True))
    with pytest.raises(ValueError, match=r"sp\.tl\.modality"):
        sp.tl.compare_features(sp.io.from_psi([[0.5]]))


def test_published_psi_without_strands(song):
    sp.tl.modality(song, "cell_type", method="anchor")
    sp.pp.annotate_lengths(song)
    table = sp.tl.compare_features(song)
    assert set(table["feature"]) == {"exon_length", "length_change", "frame_preserving"}


def test_plots_show_the_values(study):
    mdata, control, _ = study
    ax = sp.pl.feature_distributions(mdata, "overlap", group="a", control=control)
    assert [bar.get_height() for bar in ax.patches] == [19 / 20, 6 / 20, 0, 1 / 20]
    ax = sp.pl.feature_distributions(mdata, "era", group="b")
    assert_allclose([bar.get_height() for bar in ax.patches], [1, 12 / 21, 0, 9 / 21])
    ax = sp.pl.feature_distributions(mdata, "exon_length", group="b", log=True)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["excluded (20)", "included (40)"]

    table = sp.tl.compare_features(mdata, ["kmers", "motifs"])
    assert {"TGCATG", "GCATGT"} & {text.get_text() for text in sp.pl.feature_pca(table, "kmers").texts}
    assert sp.pl.feature_pca(table, "motifs").get_xlabel().startswith("PC1 of t")
    assert "TGCATG, downstream" in [
        tick.get_text() for tick in sp.pl.feature_enrichment(table, "kmers").get_yticklabels()
    ]
    with pytest.raises(ValueError, match="several features"):
        sp.pl.feature_pca(table)
