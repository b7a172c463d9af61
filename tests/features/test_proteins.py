import gzip

import mudata
import numpy as np
import pandas as pd
import pyhmmer
import pytest
from Bio.Seq import Seq
from Bio.SeqUtils.ProtParam import ProteinAnalysis
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import mahalanobis
from toy_genes import CODONS, bare, coding, place, random_text, toy_gene, with_psi

import scsplice as sp
from scsplice._math.features.proteins import properties, translate


def translation(bases):
    return str(Seq(bases[: len(bases) // 3 * 3]).translate(to_stop=True))


@given(st.lists(st.text("ACGT", max_size=60), max_size=4))
def test_translation_against_biopython(sequences):
    assert translate(sequences) == list(map(translation, sequences))


@given(st.text(list(CODONS), min_size=10, max_size=60))
def test_properties_against_biopython(protein):
    p = ProteinAnalysis(protein)
    expected = [p.molecular_weight(), p.isoelectric_point(), p.gravy(), p.aromaticity(), p.instability_index()]
    expected += [np.mean(p.flexibility()), *p.secondary_structure_fraction()]
    assert_allclose(properties([protein, protein + "X"]), [expected, [np.nan] * 9], atol=1e-9)


@pytest.mark.parametrize("describe", [lambda var: var, bare, lambda var: var.assign(strand=".")])
def test_both_isoforms_are_translated_in_their_frame(tmp_path, describe):
    rng = np.random.default_rng(0)
    exons = ["C" + coding("MKVLA") + "G", "CT" + coding("WHY") + "AA", "CTGACC" + coding("DE") + "TAA"]
    # The decoy includes the exon too, but is longer only by what the skipping transcript lacks.
    genes = [toy_gene(rng, exons, isoforms=((1, 2), (0, 1, 2), (0, 2)), frame=1) for _ in "+-"]
    toy = place([*genes, toy_gene(rng, isoforms=((0, 1, 2),)), toy_gene(rng, isoforms=((0, 1),))], tmp_path, rng)
    var = sp.pp.annotate_proteins(with_psi(describe(toy.var)), toy.genome, toy.gtf, copy=True).var
    assert var["protein_inclusion"].tolist()[:2] == [translation("".join(exons)[1:])] * 2
    assert var["protein_exclusion"].tolist()[:2] == [translation(exons[0][1:] + exons[2])] * 2
    assert var["transcript_inclusion"].tolist()[:3] == ["ENST001.1", "ENST101.1", "ENST200.1"]
    assert var.filter(like="protein").isna().to_numpy()[2:].tolist() == [[False, True], [True, True]]


def test_real_transcripts_with_a_partial_start(shared):
    folder = shared / "formats/annot"
    var = pd.DataFrame({"chrom": "NT_187562.1", "strand": ["+", "-"], "exon_start": [2602, 217435]})
    adata = with_psi(var.assign(exon_end=[2726, 217573]))
    sp.pp.annotate_proteins(adata, folder / "refseq_NT_187562.fa.gz", folder / "refseq_NT_187562.gff3.gz")
    with gzip.open(folder / "refseq_NT_187562.gff3.gz", "rt") as file:
        cds = [line.split("\t") for line in file if "\tCDS\t" in line]
    sizes = [sum(int(r[4]) - int(r[3]) + 1 for r in cds if f"={rna};" in r[8]) for rna in ("rna157470", "rna157473")]
    assert [len(protein) for protein in adata.var["protein_inclusion"]] == [size // 3 - 1 for size in sizes]
    assert adata.var["protein_inclusion"].iloc[1].startswith("MKFILLWALL")


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    rng, folder, amino = np.random.default_rng(0), tmp_path_factory.mktemp("pfam"), pyhmmer.easel.Alphabet.amino()
    made = {name: random_text(rng, 60, CODONS) for name in "ABCD"}
    with (folder / "models.hmm").open("wb") as file:
        for number, (name, protein) in enumerate(made.items()):
            sequence = pyhmmer.easel.TextSequence(name=name, sequence=protein).digitize(amino)
            model = pyhmmer.plan7.Builder(amino).build(sequence, pyhmmer.plan7.Background(amino))[0]
            model.accession = f"PF0000{number}.3"
            model.write(file)
    (folder / "clans.tsv").write_text(
        "PF00000\tCL1\tx\tA\t\nPF00001\tCL1\tx\tB\t\nPF00002\tCL2\ty\tC\t\nPF00003\t\t\tD\t\n"
    )
    return folder, made


def with_proteins(pairs):
    var = pd.DataFrame(pairs, columns=["protein_exclusion", "protein_inclusion"])
    return with_psi(var.assign(transcript_inclusion="i", transcript_exclusion="e"))


def test_six_outcomes(domains):
    folder, made = domains
    a, b, c, d, plain = (*made.values(), "MKTAYIAKQR" * 3)
    cases = {
        (None, a): "translation gained",
        (plain, None): "translation lost",
        (plain, plain + a): "domain gained",
        (a, plain): "domain lost",
        (a, c): "domain switch",
        (a, d): "domain switch",
        (a, b): "unchanged",
        (d, d + plain): "unchanged",
        (plain, plain): "unchanged",
    }
    adata = with_proteins([*cases, (None, None)])
    sp.pp.annotate_domains(adata, folder, clans=folder / "clans.tsv")
    assert adata.var["domain_outcome"].tolist() == [*cases.values(), np.nan]
    assert adata.var["domains_inclusion"].tolist()[:4] == ["A", np.nan, "A", "none"]
    sp.pp.annotate_domains(adata, folder / "models.hmm")
    assert adata.var["domain_outcome"].iloc[6] == "domain switch"
    with pytest.raises(ValueError, match="no protein HMMs"):
        sp.pp.annotate_domains(adata, folder / "clans.tsv")
    with pytest.raises(ValueError, match="The clan table has"):
        sp.pp.annotate_domains(adata, folder, clans=pd.DataFrame({"domain": ["x"], "clan": ["y"]}))


def test_evalues_are_those_of_hmmscan(shared):
    files = sorted((shared / "formats/seq/pfam").iterdir())
    models = []
    for file in files:
        with pyhmmer.plan7.HMMFile(file) as opened:
            models += opened
    protein = models[1].consensus.upper()[:50]
    query = pyhmmer.easel.TextSequence(name="q", sequence=protein).digitize(models[0].alphabet)
    evalue = next(iter(pyhmmer.hmmscan([query], models, cpus=1)))[0].best_domain.i_evalue
    for factor, expected in ((1.1, "RRM_1"), (0.9, "none")):
        adata = with_proteins([(None, protein)])
        sp.pp.annotate_domains(adata, files[0].parent, max_evalue=evalue * factor)
        assert adata.var["domains_inclusion"].tolist() == [expected]


def test_disorder_and_new_proteins(toy, tmp_path):
    adata = sp.pp.annotate_proteins(with_psi(toy.var), toy.genome, toy.gtf, copy=True)
    sp.io.write_proteins(adata, tmp_path / "p.fa")
    assert (tmp_path / "p.fa").read_text().split()[:2] == [">ENST000.1", adata.var["protein_inclusion"].iloc[0]]
    with pytest.raises(FileExistsError):
        sp.io.write_proteins(adata, tmp_path / "p.fa")
    (tmp_path / "d.tsv").write_text("id\tpos\tscore\nENST000\t1\t0.5\nENST000\t2\t0.9\nENST001.1\t1\t0.5\n")
    sp.pp.annotate_protein_properties(adata, disorder=tmp_path / "d.tsv")
    assert_allclose(adata.var.filter(like="disorder").iloc[:2], [[0.7, 0.5, 1, 0], [np.nan] * 4])
    assert_allclose(adata.var["gravy_exclusion"], [ProteinAnalysis(p).gravy() for p in adata.var["protein_exclusion"]])
    sp.pp.annotate_proteins(adata, toy.genome, toy.gtf)
    assert "gravy_exclusion" in adata.var
    (tmp_path / "fewer.gtf").write_text("\n".join(toy.gtf.read_text().splitlines()[10:]))
    sp.pp.annotate_proteins(adata, toy.genome, tmp_path / "fewer.gtf")
    assert "gravy_exclusion" not in adata.var


def test_weighted_property_and_its_outliers():
    rng = np.random.default_rng(0)
    psi = np.clip(rng.uniform(size=60) + rng.normal(0, 0.2, (40, 60)), 0, 1)
    psi[:, 0], psi[:15, 1] = np.repeat([0, 1], 20), np.nan
    var = pd.DataFrame({"isoelectric_point_inclusion": rng.uniform(4, 11, 60), "isoelectric_point_exclusion": 5.0})
    var.iloc[0, 0], var.iloc[2, 0] = 11, np.nan
    mdata = sp.io.from_psi(psi, obs=pd.DataFrame({"group": np.repeat(["a", "b"], 20)}), var=var)
    sp.tl.weighted_property(mdata, "isoelectric_point", "group")
    sp.tl.weighted_property(mdata, "isoelectric_point", "group", weights="waypoints", key_added="paper")
    table = sp.get.property_shifts(mdata, "isoelectric_point", "a", "b")
    assert table.loc[0, ["event", "delta", "outlier"]].tolist() == ["0", 6, True]
    rows, points = table["event"].astype(int), table[["value_a", "value_b"]].to_numpy()
    assert set(rows) == set(range(60)) - {1, 2}
    included, cells = var.iloc[rows, 0].to_numpy(), psi[20:, rows]
    assert_allclose(table["value_b"], (cells * included + (1 - cells) * 5).mean(axis=0))
    assert_allclose(
        table["distance"], [mahalanobis(p, points.mean(0), np.linalg.inv(np.cov(points.T))) for p in points]
    )
    paper = sp.get.results(mdata, "paper", group="b").set_index("event").loc[table["event"], "value"]
    assert_allclose(paper, np.select([cells >= 0.9, cells < 0.1], [included, 5], 7).mean(axis=0))
    assert (
        len(sp.pl.property_shifts(mdata, "isoelectric_point", "a", "b").collections[0].get_offsets())
        == table["outlier"].sum()
    )
    assert np.isfinite(sp.get.property_shifts(mdata, "isoelectric_point", "b", "b")["distance"]).all()


@pytest.mark.parametrize("kind", ["h5mu", "zarr"])
def test_features_survive_files_and_subsetting(toy, domains, motif_folder, tmp_path, kind):
    mdata = sp.io.from_psi(np.full((2, 12), 0.5), var=toy.var)
    (tmp_path / "a.bed").write_text("1\t0\t1\tnone overlaps\n")
    (tmp_path / "a.gtf").write_text("".join(line for line in toy.gtf.read_text().splitlines(True) if '0.1";\n' in line))
    sp.pp.annotate_overlap(mdata, tmp_path / "a.bed", by_name=True)
    sp.pp.annotate_kmers(mdata, toy.genome, k=4)
    sp.pp.annotate_motifs(mdata, motif_folder)
    sp.pp.annotate_proteins(mdata, toy.genome, tmp_path / "a.gtf")
    sp.pp.annotate_domains(mdata, domains[0])
    getattr(mdata, f"write_{kind}")(tmp_path / f"m.{kind}")
    again = getattr(mudata, f"read_{kind}")(tmp_path / f"m.{kind}")["splicing"][:, [5, 2]].copy()
    for key in ("kmers", "motifs", "overlap_names"):
        assert_array_equal(sp.get.features(again, key), sp.get.features(mdata, key).iloc[[5, 2]])
    assert again.var["domain_outcome"].tolist() == ["translation gained"] * 2
