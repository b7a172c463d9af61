import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from junction_files import write_rows, write_sj

import scsplice as sp

CELLS = ["001", "002", "003"]


@pytest.fixture
def counts():
    values = np.random.default_rng(0).negative_binomial(0.4, 0.01, (3, 400))
    return pd.DataFrame(values, index=CELLS, columns=["NA", *(f"G{number}" for number in range(399))])


@pytest.fixture
def tpm(counts):
    rates = counts / np.random.default_rng(1).uniform(500, 5000, 400)
    return rates.div(rates.sum(axis=1), axis=0) * 1e6


@pytest.fixture
def not_tpm(counts, tpm):
    return {"counts": counts, "cpm": counts.div(counts.sum(axis=1), axis=0) * 1e6, "log": np.log2(tpm + 1)}


@pytest.fixture
def star(tmp_path):
    return [write_sj(tmp_path / f"{cell}.SJ.out.tab", [("1", 1, 9, 1, 1)]) for cell in CELLS]


@pytest.mark.parametrize("scales", [[1, 1, 1], [0.3, 0.5, 2]], ids=["tpm", "fpkm"])
@pytest.mark.parametrize("turned", [False, True])
def test_tpm_and_fpkm_either_way_round(tmp_path, star, tpm, scales, turned):
    table = tpm.mul(scales, axis=0).iloc[::-1].rename(index="{}.bam".format)
    (table.T if turned else table).to_csv(tmp_path / "x.csv")
    rna = sp.io.read_star(star, expression=tmp_path / "x.csv")["rna"]
    assert (list(rna.obs_names), list(rna.var_names)) == (CELLS, list(tpm.columns))
    for layer in (None, "tpm"):
        np.testing.assert_allclose(rna.to_df(layer), tpm)


@pytest.mark.parametrize("kind", ["counts", "cpm", "log"])
def test_nothing_else_passes_as_tpm(tmp_path, star, not_tpm, kind, caplog):
    table = not_tpm[kind]
    table.T.to_csv(tmp_path / "tpm.csv")
    for expression in (tmp_path / "tpm.csv", AnnData(table)):
        mdata = sp.io.read_star(star, expression=expression)
        assert "tpm" not in mdata["rna"].layers
        np.testing.assert_allclose(mdata["rna"].to_df(), table)
    assert "No TPM" in caplog.text


@pytest.mark.parametrize("kind", ["counts", "cpm", "log"])
def test_census_refuses_what_got_no_tpm(star, not_tpm, kind):
    with pytest.raises(ValueError, match="holds"):
        sp.pp.census(sp.io.read_star(star, expression=AnnData(not_tpm[kind])))


def test_an_anndata_is_copied_and_keeps_its_x(tmp_path, star, tpm):
    given = AnnData(tpm / 2)
    given.write(tmp_path / "x.h5ad")
    for expression in (given, tmp_path / "x.h5ad"):
        rna = sp.io.read_star(star, expression=expression)["rna"]
        np.testing.assert_allclose(rna.X, tpm / 2)
        np.testing.assert_allclose(rna.layers["tpm"], tpm)
    assert not given.uns
    assert "tpm" not in given.layers
    given.layers["tpm"] = np.log1p(given.X)
    with pytest.raises(ValueError, match="log"):
        sp.io.read_star(star, expression=given)


@pytest.mark.parametrize("names", [["x", "y", "z"], ["001", "002", "z"]])
def test_cells_that_do_not_match(tmp_path, star, tpm, names):
    tpm.set_axis(names).T.to_csv(tmp_path / "x.csv")
    for expression in (tmp_path / "x.csv", AnnData(tpm.set_axis(names))):
        with pytest.raises(ValueError, match=r"do not match.*'z'"):
            sp.io.read_star(star, expression=expression)


def test_an_unclear_orientation_is_not_guessed(tmp_path, tpm):
    (tpm / 2).to_csv(tmp_path / "x.csv")
    with pytest.raises(ValueError, match="cells_in"):
        sp.io.read_expression(tmp_path / "x.csv")
    assert list(sp.io.read_expression(tmp_path / "x.csv", cells_in="rows").obs_names) == CELLS


def test_stranded_star_counts_get_lengths_from_the_union_of_exons(tmp_path):
    tallies = [(f"N_{name}", 9, 9, 9) for name in ("unmapped", "multimapping", "noFeature", "ambiguous")]
    write_rows(tmp_path / "a.ReadsPerGene.out.tab", [*tallies, ("g", 31, 1, 30), ("h", 12, 2, 10)])
    exons = [("g", 1, 200), ("g", 51, 60), ("g", 101, 250), ("g", 951, 1000), ("h", 101, 200)]
    gtf = [("1", ".", "exon", a, b, ".", "+", ".", f'gene_id "{g}"; transcript_id "{g}{a}";') for g, a, b in exons]
    rna = sp.io.read_expression(tmp_path, annotation=write_rows(tmp_path / "x.gtf", gtf))
    assert rna.layers["counts"].toarray().tolist() == [[30, 10]]
    np.testing.assert_allclose(rna.layers["tpm"].toarray(), [[5e5, 5e5]])


def test_transcripts_need_genes_and_all_files_the_same_ones(tmp_path):
    rows = [
        ("Name", "Length", "EffectiveLength", "TPM", "NumReads"),
        *((f"t{n}.1", 9, 9, n * 1e5, 1) for n in (2, 3, 5)),
    ]
    write_rows(tmp_path / "a/quant.sf", rows)
    with pytest.raises(ValueError, match="annotation="):
        sp.io.read_expression(tmp_path)
    genes = write_rows(tmp_path / "map.csv", [("t2", "g"), ("t5.2", "g"), ("t3.1", "h")], ",")
    assert sp.io.read_expression(tmp_path, annotation=genes).to_df().to_dict("index") == {"a": {"g": 7e5, "h": 3e5}}
    write_rows(tmp_path / "b/quant.sf", rows[:-1])
    with pytest.raises(ValueError, match=r"b/quant\.sf.*truncated"):
        sp.io.read_expression(tmp_path, annotation=genes)


def test_repeated_symbols_and_dates(tmp_path, caplog):
    rows = [("gene", "a"), ("1-Mar", 2e5), ("1-Mar", 3e5), ("nan", 5e5)]
    rna = sp.io.read_expression(write_rows(tmp_path / "x.tsv", rows))
    assert list(rna.var_names) == ["1-Mar#1", "1-Mar#2", "nan"]
    assert "dates" in caplog.text


def test_transcripts_sum_to_the_tools_own_genes(shared):
    quant = shared / "formats/quant"
    for folder, pattern, annotation in (("rsem", "*isoforms*", None), ("salmon", "*/quant.sf.gz", "tx2gene.tsv.gz")):
        genes = sp.io.read_expression(quant / folder).to_df()
        summed = sp.io.read_expression(
            sorted((quant / folder).glob(pattern)), annotation=annotation and quant / annotation
        )
        np.testing.assert_allclose(summed.to_df().loc[genes.index, genes.columns], genes, rtol=1e-5, atol=0.06)
    kallisto = sp.io.read_expression(quant / "kallisto").to_df()
    assert kallisto.corrwith(genes, axis=1).min() > 0.98


def test_lengths_equal_those_of_featurecounts(shared):
    ggal = shared / "formats/ggal"
    ours = sp.io.read_expression(ggal / "star", annotation=ggal / "genes.gtf")
    theirs = sp.io.read_expression(ggal / "featurecounts/counts.txt")
    assert ours.var["length"].to_dict() == theirs.var["length"].to_dict()
    assert list(ours.obs_names) == list(theirs.obs_names)


def test_a_quantifiers_file_in_another_case_or_with_a_total(tmp_path):
    rows = [["GENE_ID", "EXPECTED_COUNT", "tpm", "fpkm"], ["g1", 3, 250_000.5, 1], ["g2", 9, 749_999.5, 3]]
    rna = sp.io.read_expression(write_rows(tmp_path / "a.genes.results", rows, "\t"))
    assert rna.to_df().to_dict("index") == {"a": {"g1": 250_000.5, "g2": 749_999.5}}
    with pytest.raises(ValueError, match="a row named 'Total'"):
        sp.io.read_expression(write_rows(tmp_path / "b.genes.results", [*rows, ["Total", 12, 1e6, 4]], "\t"))


@pytest.mark.parametrize("sign", ["flags", "raw"])
def test_the_variable_genes_alone_give_no_tpm(tpm, sign):
    adata = AnnData(tpm.iloc[:, :100])
    if sign == "raw":
        adata.raw = AnnData(tpm)
    else:
        adata.var["highly_variable"] = True
    assert "tpm" not in sp.io.read_expression(adata).layers


def test_genes_without_an_id_are_not_one_gene(tpm):
    adata = AnnData(tpm)
    adata.var["gene_id"] = ["NA"] * 100 + list(tpm.columns[100:])
    assert sp.io.read_expression(adata).n_vars == 400
