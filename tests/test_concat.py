import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest
from junction_cells import AFTER, BEFORE, CASSETTE, SKIP, cells_with, dense, introns_of, write_gtf

import scsplice as sp


def expression(**genes):
    return ad.AnnData(pd.DataFrame(genes, index=["c0"], dtype=float), var=pd.DataFrame({"long": True}, list(genes)))


def test_events_are_recounted_and_annotation_is_kept(tmp_path):
    first = cells_with(introns_of(CASSETTE), obs={"sex": ["f"]}, rna=expression(G=[1], H=[2]))
    sp.pp.find_events(first, write_gtf(tmp_path / "genes.gtf", CASSETTE))
    first.obs["day"] = 3
    second = cells_with({"1:101-300:.": [2], "1:101-800:+": [3], "2:5-90:-": [1]}, rna=expression(H=[5]))
    sp.concat({"a": first, "b": second}).write(tmp_path / "both.h5mu")
    both = mudata.read_h5mu(tmp_path / "both.h5mu")
    assert both["splicing"].obs_names.tolist() == both["rna"].obs_names.tolist() == ["c0-a", "c0-b"]
    assert (dense(both, "inclusion"), dense(both, "exclusion")) == ([[40, 2]], [[20, 3]])
    assert both["junctions"].shape == (2, 7)
    assert not both["junctions"].var["constitutive"].any()
    assert both["splicing"].var["gene_name"].tolist() == ["g"]
    assert (both["splicing"].obs["sex"].iloc[0], both.obs["day"].iloc[0]) == ("f", 3)
    assert both["rna"].X.tolist() == [[1, 2], [0, 5]]
    assert both["rna"].var["long"].all()


def test_halves_join_to_the_whole():
    whole = sp.sim.simulate(n_cells=30, n_genes=40, rng=0)
    joined = sp.concat([whole[:10].copy(), whole[10:].copy()])
    pd.testing.assert_frame_equal(sp.get.psi(joined), sp.get.psi(whole))


def test_umis_and_reads_do_not_mix():
    counts = {BEFORE: [1], AFTER: [1], SKIP: [1]}
    with pytest.raises(ValueError, match="'1' hold UMIs"):
        sp.concat([cells_with(counts), cells_with(counts, umi=True)])


def test_without_junctions_the_events_must_be_the_same():
    table = pd.DataFrame({"x": [1], "y": [2]})
    first, second, third = (sp.io.from_counts(each, each) for each in (table, table[["y", "x"]], table[["x"]]))
    np.testing.assert_array_equal(dense(sp.concat([first, second]), "inclusion"), [[1, 1], [2, 2]])
    with pytest.raises(ValueError, match="same events"):
        sp.concat([first, third])
