import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy.spatial.distance import cdist

import scsplice as sp
from scsplice._math.capture_likelihood import log_floored
from scsplice._model.technical import technical_model


def sampled(n_cells=120, n_events=40, n_changed=0, seed=0, umi=False):
    """Binomial molecules, of which each gives 3 reads per junction. The first events follow the embedding."""
    rng = np.random.default_rng(seed)
    points = rng.random((n_cells, 2))
    psi = np.tile(rng.uniform(0.1, 0.9, n_events), (n_cells, 1))
    psi[:, :n_changed] = 0.1 + 0.8 * points[:, :1]
    molecules = rng.poisson(rng.uniform(0.3, 4, n_events), psi.shape)
    molecules[:, :n_changed] += 3
    included = rng.binomial(molecules, psi)
    mdata = sp.io.from_counts(included * (1 if umi else 6), (molecules - included) * (1 if umi else 3), umi=umi)
    mdata["splicing"].obs["coverage_rate"], mdata["splicing"].obsm["X_pca"] = 3.0, points
    return mdata


def run(mdata, **options):
    options = {"n_neighbors": 20, "n_permutations": 1000} | options
    return sp.tl.psix(mdata, copy=True, **options)["splicing"].varm["psix"]


def plain_likelihood(observed, psi, n, floor=0.01):
    def ways(m):
        pairs = ((m * psi, n * observed), (m * (1 - psi), n * (1 - observed)))
        return np.prod([np.where(k <= total, special.binom(total, k), 0) for total, k in pairs], axis=0)

    if ways(n / 0.1) > 0:
        return max(ways(n / 0.1) / special.binom(n / 0.1, n), floor)
    m = np.arange(n, np.floor(10 * n / 0.1))
    return max((ways(m) * 0.1 ** (n + 1) * 0.9 ** (m - n)).sum(), floor)


@given(st.floats(0, 1), st.sampled_from([0.01, 0.013, 0.06, 0.5, 0.93, 0.99]), st.integers(1, 25))
def test_stopping_the_sum_early_changes_no_likelihood(observed, psi, n):
    for floor in (0.01, 1e-8):
        found = log_floored(np.array([observed]), np.array([psi]), np.array([float(n)]), 0.1, floor)
        assert np.exp(found[0]) == pytest.approx(plain_likelihood(observed, psi, n, floor), rel=1e-9)


def test_likelihood_is_psixs(shared):
    table = pd.read_csv(shared / "simulation/psix_likelihood_c0.1.tsv", sep="\t", dtype=float)
    observed, psi, molecules, expected = table.to_numpy().T.copy()
    np.testing.assert_allclose(np.exp(log_floored(observed, psi, molecules, 0.1, 1e-300)), expected, 1e-9, 1e-299)


@pytest.mark.parametrize("cap", [100_000, 2])
def test_scores_follow_the_definition(cap):
    mdata = sampled(50, 5, 2)
    adata = mdata["splicing"]
    adata.obs["coverage_rate"] = rates = np.geomspace(1, 60, 50)
    distances = cdist(adata.obsm["X_pca"], adata.obsm["X_pca"])
    widths = np.sort(distances)[:, [20]]
    weights = np.exp(-((distances / widths) ** 2)) * (distances <= widths) * (distances > 0)
    reads = (adata.layers["inclusion"] + adata.layers["exclusion"]).toarray()
    expected = []
    for psi, total in zip(sp.get.psi(mdata).to_numpy().T, reads.T, strict=True):
        seen, n = total > 0, total / (rates * (1 + psi))
        n = np.where((n > 0.1) & (n <= 1), 1, n).round().clip(max=cap)
        local = (weights[:, seen] @ psi[seen] / weights[:, seen].sum(axis=1)).clip(0.01, 0.99)
        ratios = [
            plain_likelihood(psi[cell], local[cell], n[cell]) / plain_likelihood(psi[cell], psi[seen].mean(), n[cell])
            for cell in np.flatnonzero(n > 0)
        ]
        expected.append(np.log(ratios).mean())
    np.testing.assert_allclose(run(mdata, max_molecules=cap, min_cells=2)["score"], expected, atol=1e-10)


def test_scores_are_psixs_on_chen(chen, shared):
    reference = pd.read_csv(shared / "chen/psix_scores_standin.tsv", sep="\t", index_col=0)
    adata = chen["splicing"][:, reference.index].copy()
    adata.obs["coverage_rate"] = 0.5
    sp.tl.psix(adata, n_permutations=0)
    # Psix's own arithmetic overflows on deeper observations.
    is_sound = (adata.layers["inclusion"] + 2 * adata.layers["exclusion"]).toarray().max(axis=0) < 200
    assert is_sound.sum() == 231
    np.testing.assert_allclose(adata.varm["psix"]["score"][is_sound], reference["score_exact"][is_sound], atol=1e-10)


def test_pvalues_are_uniform_on_chens_shuffled_cells(chen):
    adata = chen["splicing"][:, ::2].copy()
    adata.obs["coverage_rate"] = 0.35
    adata.obsm["X_pca"] = np.random.default_rng(0).permutation(adata.obsm["X_pca"])
    sp.tl.psix(adata)
    pvals = adata.varm["psix"]["pval"].dropna()
    assert len(pvals) > 5000
    assert 0.035 < (pvals < 0.05).mean() < 0.065
    assert (pvals < 0.001).mean() < 0.003


def test_planted_events_are_found_and_the_rest_are_uniform():
    table = run(sampled(n_events=2020, n_changed=20), n_permutations=10_000)
    assert (table["pval_adj"][:20] < 0.05).all()
    assert table["pval"].min() > 0
    for level in (0.01, 0.05, 0.5):
        assert (table["pval"][20:] < level).mean() == pytest.approx(level, abs=3.5 * np.sqrt(level / 2000))


@pytest.mark.parametrize(("expression_fold", "depth_fold"), [(8, 1), (1, 0.1)])
def test_a_change_of_coverage_is_not_splicing(expression_fold, depth_fold):
    rng = np.random.default_rng(0)
    changed = np.arange(300)[:, None] % 2
    expected, psi = rng.lognormal(1, 1, 1000) * expression_fold**changed, rng.uniform(0.2, 0.8, 1000)
    rates = 0.4 * depth_fold**changed
    inclusion, exclusion = (rng.poisson(rng.poisson(expected * p) * n * rates) for p, n in ((psi, 2), (1 - psi, 1)))
    mdata = sp.io.from_counts(inclusion, exclusion)
    mdata["splicing"].obs["coverage_rate"] = rates[:, 0]
    mdata["splicing"].obsm["X_pca"] = rng.normal(10 * changed, 1, (300, 2))
    assert 0.025 < (run(mdata, n_neighbors=50)["pval"] < 0.05).mean() < 0.07


def test_a_lone_event_gets_fresh_permutations():
    mdata = sampled(n_events=1)
    pvals = [run(mdata, n_permutations=4000, rng=seed)["pval"].item() for seed in range(4)]
    assert 0 < np.ptp(pvals) < 0.05
    assert run(sampled(n_events=1, n_changed=1), n_permutations=4000)["pval"].item() < 1 / 4000


def test_threads_and_blocks_change_nothing(monkeypatch):
    mdata = sampled()
    expected = run(mdata)
    monkeypatch.setattr(sp.settings, "block_size", 500)
    monkeypatch.setattr(sp.settings, "n_jobs", 3)
    pd.testing.assert_frame_equal(run(mdata), expected, check_exact=True)


def test_umis_are_molecules_whatever_the_rate():
    pd.testing.assert_series_equal(run(sampled(umi=True))["score"], run(sampled())["score"])


def test_without_a_rate_the_molecule_model_gives_one():
    mdata = sampled()
    del mdata["splicing"].obs["coverage_rate"]
    found = run(mdata)
    mdata["splicing"].obs["coverage_rate"] = technical_model(mdata).rates
    pd.testing.assert_frame_equal(found, run(mdata))


def test_cells_that_rna_lacks_are_left_out():
    mdata = sampled()
    kept = mdata["splicing"][20:].copy()
    sp.tl.psix(kept, n_neighbors=20, n_permutations=1000)
    mdata.mod["rna"] = AnnData(obs=kept.obs[[]], obsm={"X_pca": kept.obsm["X_pca"]})[::-1].copy()
    pd.testing.assert_frame_equal(run(mdata), kept.varm["psix"])


def test_empty_cells_and_empty_or_constant_events_are_ordinary():
    inclusion, exclusion = np.random.default_rng(0).poisson(2, (2, 30, 3))
    inclusion[0] = exclusion[0] = inclusion[:, 0] = exclusion[:, :2] = 0
    mdata = sp.io.from_counts(inclusion, exclusion)
    mdata["splicing"].obs["coverage_rate"] = [np.nan] + [1.0] * 29
    mdata["splicing"].obsm["X_pca"] = np.arange(30.0)[:, None]
    unseen, constant, varying = run(mdata, n_neighbors=100)["pval"]
    assert np.isnan(unseen)
    assert constant == 1
    assert 0 < varying <= 1


def test_psi_alone_is_refused_with_what_works():
    with pytest.raises(ValueError, match=r"needs read counts.*geary.*kruskal"):
        sp.tl.psix(sp.io.from_psi([[0.5], [1.0]]))


@pytest.mark.parametrize(
    "options", [{"capture": 10}, {"floor": 0}, {"n_neighbors": 0}, {"n_permutations": 10**9}, {"n_pcs": 3}]
)
def test_bad_options_change_nothing(options):
    mdata = sampled()
    with pytest.raises(ValueError, match=next(iter(options))):
        sp.tl.psix(mdata, **options)
    assert not mdata["splicing"].varm
