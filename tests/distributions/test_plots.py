import numpy as np
import pandas as pd
import pytest
from shaped_cells import shaped

import scsplice as sp


@pytest.fixture
def mdata():
    """Genes 4 to 6 follow the event e1."""
    pairs = [("included", "included"), ("bimodal", "bimodal"), ("excluded", "included"), ("middle", None)]
    values = np.random.default_rng(0).lognormal(3, 0.3, (160, 10)) * np.arange(1, 11)
    values[:, 4:7] *= 1 + 20 * sp.get.psi(shaped(pairs))[["e1"]].to_numpy()
    return shaped(pairs, expression=values)


def heights(ax):
    return [bar.get_height() for bar in ax.patches]


def test_switches_overlap_and_voyages(mdata):
    ax = sp.pl.switches(mdata, "a", "b")
    assert ax.get_title() == "1 of 3 events switch"
    assert ax.images[0].get_array()[0].tolist() == [0, 1, 0, 0, 0]
    assert ax.images[0].get_array().mask[2].all()
    assert heights(sp.pl.modality_overlap(mdata)) == [3, 1]
    sp.tl.waypoints(mdata, "group")
    assert heights(sp.pl.voyage_counts(mdata, "a", "b")) == [0, 0, 1, 0]


def test_shares(mdata):
    assert sum(heights(sp.pl.modality_by_expression(mdata, 2, group="a"))) == pytest.approx(2)
    sp.tl.compare_bulk(mdata, pd.DataFrame({"e0": [1, 0]}, index=["a", "b"]), "group")
    assert heights(sp.pl.bulk_agreement(mdata)) == [0, 1]
    table = sp.tl.permuted_modalities(mdata, n_rounds=2)
    assert heights(sp.pl.permuted_modalities(table)) == table["observed"].tolist()
    ax = sp.pl.modality_robustness(sp.tl.modality_robustness(mdata, [0, 1], n_rounds=1))
    assert ax.lines[0].get_ydata().tolist() == [1, 0]
    with pytest.raises(ValueError, match="takes the table"):
        sp.pl.permuted_modalities(mdata)


def test_genes(mdata):
    sp.tl.correlated_genes(mdata, ["e0", "e1"], groupby="group", group="a")
    ax = sp.pl.correlated_genes(mdata, "e1")
    assert {label.get_text() for label in ax.get_yticklabels()} == {"Psi", "gene_4", "gene_5", "gene_6"}
    assert abs(np.corrcoef(ax.images[0].get_array()[0], ax.images[1].get_array()[0, :, 1])[0, 1]) > 0.8
    dots = sp.pl.correlated_genes_pca(mdata, "e1").collections[0]
    assert abs(np.corrcoef(dots.get_offsets()[:, 0], dots.get_array())[0, 1]) > 0.9
    points = sp.pl.psi_vs_gene(mdata, "e3", "gene_0", groupby="group").collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(points[:, 0]), np.sort(np.log2(mdata["rna"].X[:80, 0] + 1)))
    for event, message in (("e0", "No gene follows"), ("e2", "not tested")):
        with pytest.raises(ValueError, match=message):
            sp.pl.correlated_genes(mdata, event)


def test_outliers_are_ringed(mdata):
    with pytest.raises(ValueError, match="kmeans_outliers` first"):
        sp.pl.kmeans_outliers(mdata)
    mdata["rna"].layers["tpm"][:78, 7:] *= 1000
    sp.tl.kmeans_outliers(mdata, "group", min_genes=5, n_starts=2)
    rings = sp.pl.kmeans_outliers(mdata).collections[1].get_offsets()
    assert len(rings) == 2
