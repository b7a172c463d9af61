import numpy as np
import pandas as pd
import pytest
from lebrigand_trials import CYCLING, GLIA, NEURONS, by_gene, cells_of, halves, planted, same_signs, thinned

import scsplice as sp


@pytest.fixture(scope="module")
def cells(dataset_cache, shared):
    return sp.datasets.lebrigand2020(shared / "annotation/GRCm38.gtf.gz")


def test_the_dataset_has_the_published_molecules(cells):
    adata = cells_of(cells, "s951", GLIA, NEURONS)
    clta = adata[:, ["ENSMUST00000170241.7", "ENSMUST00000107849.9"]].to_df()
    sums = clta.groupby(adata.obs["cell_type"].to_numpy()).sum()
    assert sums.loc[[GLIA, NEURONS]].to_numpy().tolist() == [[228, 11], [182, 874]]
    assert cells["splicing"].obs["sample"].value_counts().to_dict() == {"s951": 935, "s190": 186}


def test_the_published_switches_lead(cells):
    mdata = sp.tl.differential(cells, "cell_type", copy=True)
    genes = sp.get.results(mdata, "differential", level="gene").set_index("gene_name")
    assert {"Clta", "Pkm", "Cdc42"} <= set(genes.index[:10])
    clta = sp.get.results(mdata, "differential", level="gene", group=GLIA).set_index("gene_name").loc["Clta"]
    assert (clta["transcript_up"], clta["transcript_down"]) == ("ENSMUST00000170241.7", "ENSMUST00000107849.9")
    assert genes.loc[["Pkm", "Cdc42"], "differs"].tolist() == ["exons, coding sequence", "end, exons, coding sequence"]


@pytest.mark.parametrize("kept", [1, 0.2])
@pytest.mark.parametrize("types", [(), (NEURONS,)])
def test_permuted_and_thinned_cells_give_no_excess(types, kept, cells):
    rng, adata = np.random.default_rng(0), cells_of(cells, "s951", *types)
    half = halves(adata, rng)
    pvals = by_gene(thinned(adata, half, kept, rng), half)[1]["pval"].dropna()
    assert len(pvals) > 1500
    assert 0.02 < (pvals < 0.05).mean() <= 0.06


def test_switches_keep_their_sign_in_the_other_sample(cells):
    signs = same_signs(cells)
    assert signs.count() > 150
    assert signs.mean() >= 0.9


def test_a_shallow_group_is_tested_with_the_molecules_that_it_has(cells):
    adata = cells_of(cells, "s951", GLIA, CYCLING, NEURONS)
    is_glia = (adata.obs["cell_type"] != NEURONS).to_numpy()
    found = by_gene(adata, is_glia)[1].query("pval_adj < 0.05").index
    thin = thinned(adata, is_glia, 0.2, np.random.default_rng(0))
    tested = pd.Series({n: by_gene(thin, is_glia, min_cells=n)[1]["pval"].reindex(found).count() for n in (None, 10)})
    assert tested[10] < 0.75 * len(found) < 0.85 * len(found) < tested.iloc[0]


def test_planted_changes_are_found_without_false_ones(cells):
    rng, adata = np.random.default_rng(0), cells_of(cells, "s951", GLIA, CYCLING, NEURONS)
    half = halves(adata, rng)
    adata, changed = planted(adata, half, rng)
    mdata, genes = by_gene(adata, half)
    weighted = sp.get.results(mdata, "differential", level="gene", weighted=True).set_index("gene_id")
    plain, weighted = (each.query("pval_adj < 0.05").index.isin(changed) for each in (genes, weighted))
    assert 50 < plain.sum() < weighted.sum() / 1.1
    assert min(plain.mean(), weighted.mean()) >= 0.95
