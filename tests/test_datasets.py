import numpy as np
import pandas as pd

import scsplice as sp


def test_chen_has_the_published_counts_clusters_and_exons(chen, shared):
    adata = chen["splicing"]
    for layer in ("inclusion", "exclusion"):
        expected = pd.read_csv(shared / f"chen/{layer}.tsv.gz", sep="\t", index_col=0).T
        np.testing.assert_array_equal(adata.layers[layer].toarray(), expected.loc[adata.obs_names, adata.var_names])
    cells = pd.read_csv(shared / "chen/cells.tsv", sep="\t", index_col=0).loc[adata.obs_names]
    for column in ("cluster", "cell_type", "sex"):
        assert adata.obs[column].tolist() == cells[column].tolist()
    np.testing.assert_allclose(adata.obsm["X_pca"], cells[["PC1", "PC2"]])
    events = pd.read_csv(shared / "chen/events.tsv.gz", sep="\t", index_col=0).loc[adata.var_names]
    np.testing.assert_array_equal(adata.var[["exon_start", "exon_end"]], events[["exon_start", "exon_end"]])


def test_song_has_the_published_psi(song, shared):
    expected = pd.read_csv(shared / "song/psi_read_filter.tsv.gz", sep="\t", index_col=0).T
    np.testing.assert_allclose(sp.get.psi(song).loc[expected.index, expected.columns], expected)
    assert song["splicing"].obs["cell_type"].nunique() == 3
