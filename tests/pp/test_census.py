import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import scsplice as sp


def as_tpm(values):
    return values / values.sum(axis=1, keepdims=True) * 1e6


def lognormal_tpm(n_cells=12, n_genes=400, seed=0):
    rng = np.random.default_rng(seed)
    return as_tpm(10 ** rng.normal(0, 0.8, (n_cells, n_genes)) * (rng.random((n_cells, n_genes)) < 0.7))


def scipy_total(tpm):
    kept, grid = tpm[tpm > 0.1], np.arange(-10, 100) / 10
    mode = grid[stats.gaussian_kde(np.log10(kept))(grid).argmax()]
    low = kept[np.log10(kept) <= max(mode, np.log10(kept.min()))]
    return len(low) * kept.sum() / low.sum()


def totals(values, **options):
    return sp.pp.census(ad.AnnData(values), copy=True, **options).obs["total_mrna"].to_numpy()


def test_totals_equal_the_papers_code(shared):
    fpkm = pd.read_csv(shared / "trapnell/fpkm.tsv.gz", sep="\t", index_col=0).T
    expected = pd.read_csv(shared / "trapnell/census_reference.tsv", sep="\t", index_col=0)["total_mrna"][fpkm.index]
    for values in (fpkm.to_numpy(), sparse.csr_matrix(as_tpm(fpkm.to_numpy()), dtype=np.float32)):
        rna = sp.pp.census(ad.AnnData(values), copy=True)
        np.testing.assert_allclose(rna.obs["total_mrna"], expected, rtol=1e-6)
        assert rna.obs["census_outlier"].sum() == 5


def test_check_value_of_lognormal_quantiles():
    tpm = as_tpm(10 ** (0.8 * stats.norm.ppf((np.arange(15000) + 0.5) / 15000))[None])
    rna = sp.pp.census(ad.AnnData(tpm), copy=True)
    assert rna.obs["total_mrna"].item() == pytest.approx(221668.546, abs=1e-3)
    assert rna.layers["mrna"].sum() == pytest.approx(221667.596, abs=1e-3)


@settings(deadline=None, max_examples=150)
@given(st.integers(2, 2000), st.floats(0.02, 2), st.booleans(), st.integers(0, 2**32))
def test_mode_is_scipys_even_where_the_density_is_flat(n_genes, spread, flat, seed):
    rng = np.random.default_rng(seed)
    logs = np.linspace(-1, 1, n_genes) + rng.normal(0, 1e-3, n_genes) if flat else rng.triangular(-1.5, 0, 2, n_genes)
    tpm = as_tpm(10 ** (spread * logs)[None])
    assert totals(tpm)[0] == pytest.approx(scipy_total(tpm[0]), rel=1e-9)


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
def test_layout_and_block_size_do_not_matter(form, monkeypatch):
    tpm = lognormal_tpm()
    expected = tpm * np.array([scipy_total(row) for row in tpm])[:, None] / 1e6 * (tpm > 0.1)
    monkeypatch.setattr(sp.settings, "block_size", 1500)
    rna = sp.pp.census(ad.AnnData(form(tpm)), copy=True)
    assert sparse.issparse(rna.layers["mrna"]) == sparse.issparse(rna.X)
    np.testing.assert_allclose(sparse.csr_matrix(rna.layers["mrna"]).toarray(), expected)
    np.testing.assert_array_equal(sparse.csr_matrix(rna.X).toarray(), tpm)


def test_tpm_layer_serves_after_x_was_logged():
    tpm = lognormal_tpm()
    rna = ad.AnnData(np.log1p(tpm), layers={"tpm": tpm})
    sp.pp.census(rna)
    np.testing.assert_array_equal(rna.obs["total_mrna"], totals(tpm))


def test_removing_abundant_genes_leaves_the_molecules_of_the_rest(caplog):
    tpm = lognormal_tpm(n_genes=8000)
    crowded = ad.AnnData(as_tpm(np.column_stack([tpm, np.full(len(tpm), 10**6.3 - 1e6)])))
    whole, rest = sp.pp.census(crowded, copy=True), sp.pp.census(crowded[:, :-1], copy=True)
    assert np.median(rest.layers["mrna"].sum(axis=1) / whole.layers["mrna"][:, :-1].sum(axis=1)) == pytest.approx(
        1, 0.01
    )
    assert "Rescaled 12 cells" in caplog.text


def test_empty_and_nearly_empty_cells():
    tpm = lognormal_tpm()
    tpm[:3] = 0
    tpm[1, 0], tpm[2, :4] = 1e6, 2.5e5
    rna = sp.pp.census(ad.AnnData(tpm), copy=True)
    assert rna.obs["total_mrna"].iloc[:3].tolist() == [0, 1, 4]
    assert np.isfinite(rna.layers["mrna"]).all()
    assert not rna.obs["census_outlier"].any()


def with_value(tpm, value):
    tpm[3, 5] = value
    return tpm


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.log1p, "log values"),
        (lambda tpm: np.log2(tpm + 1).astype(np.float32), "log values"),
        (lambda tpm: sparse.csr_matrix(np.rint(tpm / 50).astype(int)), "holds counts"),
        (lambda tpm: np.rint(tpm / 50) * np.where(np.arange(400) % 5, 1, 0.937), "holds counts"),
        (lambda tpm: as_tpm(np.rint(tpm / 170)) / 90, "normalised to 11,111"),
        (np.rint, "holds counts"),
        (lambda tpm: tpm - tpm.mean(axis=0), "negative"),
        (lambda tpm: with_value(tpm, np.nan), "missing.*'3'"),
        (lambda tpm: with_value(tpm, np.inf), "infinite"),
        (np.zeros_like, "zero in every cell"),
    ],
)
def test_other_units_are_refused(spoil, message):
    rna = ad.AnnData(spoil(lognormal_tpm()))
    with pytest.raises(ValueError, match=message):
        sp.pp.census(rna)
    assert "mrna" not in rna.layers
    assert rna.obs.empty
    assert not rna.uns


def test_umis_and_missing_expression_are_refused():
    counts, rna = np.ones((12, 1)), ad.AnnData(lognormal_tpm())
    with pytest.raises(ValueError, match="UMI"):
        sp.pp.census(sp.io.from_counts(counts, counts, obs=rna.obs, expression=rna, umi=True))
    with pytest.raises(ValueError, match="expression="):
        sp.pp.census(sp.io.from_counts(counts, counts))
    with pytest.raises(ValueError, match="no expression"):
        sp.pp.census(sp.io.from_counts(counts, counts)["splicing"])
    with pytest.raises(KeyError, match="fpkm"):
        sp.pp.census(rna, layer="fpkm")
