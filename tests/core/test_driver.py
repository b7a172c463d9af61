import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_cells import follow, two_groups
from scipy import sparse

import scsplice as sp

counts = arrays(np.int64, (6, 4), elements=st.sampled_from([0, 0, 1, 2, 7, 2**31 - 1]))


@given(counts, counts, arrays(bool, (6, 4)), st.sampled_from([sparse.csr_matrix, sparse.csc_array, np.asarray]))
def test_psi_follows_its_definition_in_any_layout(inclusion, exclusion, mask, layout):
    var = pd.DataFrame({"n_inclusion_junctions": [2, 2, 1, 1], "n_exclusion_junctions": [1, 2, 1, 3]})
    adata = sp.io.from_counts(inclusion, exclusion, var=var)["splicing"]
    adata.layers.update(inclusion=layout(inclusion), exclusion=layout(exclusion), chosen=layout(mask))
    included, skipped = inclusion / [2, 2, 1, 1], exclusion / [1, 2, 1, 3]
    with np.errstate(invalid="ignore"):
        expected = included / (included + skipped)
    np.testing.assert_allclose(sp.get.psi(adata), expected)
    np.testing.assert_allclose(
        sp.get.psi(adata, ["2", "0"], mask="chosen"), np.where(mask, expected, np.nan)[:, [2, 0]]
    )


def test_stored_zeros_are_not_observations():
    adata = sp.io.from_counts([[3], [1]], [[0], [0]])["splicing"]
    adata.layers["inclusion"].data[0] = 0
    np.testing.assert_array_equal(sp.get.psi(adata), [[np.nan], [1]])


def test_unsorted_and_repeated_entries_add_up_without_being_changed(monkeypatch):
    monkeypatch.setattr(sp.settings, "block_size", 1)
    adata = sp.io.from_counts(np.ones((2, 2)), np.ones((2, 2)))["splicing"]
    adata.layers["inclusion"] = sparse.csc_matrix(([1, 2, 5, 8], [1, 0, 1, 0], [0, 3, 4]), dtype=np.int32)
    np.testing.assert_array_equal(sp.get.psi(adata), [[0.5, 0.8], [0.75, 0]])
    assert adata.layers["inclusion"].indices.tolist() == [1, 0, 1, 0]


def test_dense_psi_is_refused_past_the_limit(monkeypatch):
    mdata = sp.io.from_counts(np.ones((4, 3)), np.ones((4, 3)))
    monkeypatch.setattr(sp.settings, "max_dense_size", 11)
    with pytest.raises(ValueError, match=r"sp\.get\.psi"):
        sp.tl.psi(mdata)
    assert sp.get.psi(mdata, "event_1").shape == (4, 1)


def test_results_do_not_depend_on_threads_or_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    adata = two_groups(rng, 80, 60)["splicing"]
    follow(rng, adata, (adata.obs["group"] == "1").to_numpy())
    found = []
    for n_jobs, block_size in ((1, 10**6), (3, 500)):
        monkeypatch.setattr(sp.settings, "n_jobs", n_jobs)
        monkeypatch.setattr(sp.settings, "block_size", block_size)
        found.append(each := adata.copy())
        for tool in (sp.tl.modality, sp.tl.kruskal, sp.tl.differential, sp.tl.waypoints):
            tool(each, "group")
        sp.tl.trend(each, "time")
        sp.tl.autocorrelation(each)
        sp.tl.autocorrelation(each, method="geary", n_permutations=50, key_added="geary")
    assert len(found[0].varm) == 7
    for key, table in found[0].varm.items():
        pd.testing.assert_frame_equal(table, found[1].varm[key], rtol=1e-6)


@pytest.mark.parametrize("tool", [sp.tl.differential, sp.tl.kruskal, sp.tl.modality])
def test_layers_by_cell_are_converted_once_a_call(tool, monkeypatch):
    adata = sp.sim.simulate(n_cells=60, n_genes=40, n_groups=2, rng=0)["splicing"]
    expected, conversions, tocsc = tool(adata, "group", copy=True), [], sparse.csr_matrix.tocsc
    adata.layers.update({name: adata.layers[name].tocsr() for name in ("inclusion", "exclusion")})

    def counted(matrix, *options, **named):
        conversions.append(matrix.shape[0] == adata.n_obs)
        return tocsc(matrix, *options, **named)

    monkeypatch.setattr(sparse.csr_matrix, "tocsc", counted)
    tool(adata, "group")
    assert sum(conversions) == 2
    assert adata.layers["inclusion"].format == "csr"
    assert adata.varm[tool.__name__].equals(expected.varm[tool.__name__])
