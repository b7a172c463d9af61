import numpy as np
import pytest

import scsplice as sp


@pytest.fixture
def simulated():
    return sp.sim.simulate(n_cells=20, n_genes=40, n_groups=2, depth=20_000, rng=0)


def test_the_written_files_give_the_simulation_back(simulated, tmp_path):
    sp.sim.write_star(simulated, tmp_path)
    mdata = sp.io.read_star(tmp_path / "star", expression=tmp_path / "tpm.tsv")
    sp.pp.find_events(mdata, tmp_path / "genes.gtf")

    found = mdata["splicing"]
    true = simulated["splicing"][found.obs_names, found.var_names]
    assert set(found.var["strand"]) == {"+", "-"}
    assert found.n_vars > 20
    for column in ("gene_id", "gene_name", "exon_start", "exon_end", "inclusion_junctions", "exclusion_junctions"):
        assert found.var[column].tolist() == true.var[column].tolist()
    for layer in ("inclusion", "exclusion"):
        assert (found.layers[layer] != true.layers[layer]).nnz == 0
    constitutive = mdata["junctions"].var["constitutive"]
    assert constitutive.tolist() == simulated["junctions"].var.loc[constitutive.index, "constitutive"].tolist()
    np.testing.assert_allclose(mdata["rna"].to_df(), simulated["rna"].to_df(), rtol=1e-6)


def test_a_folder_in_use_is_left_alone(simulated, tmp_path):
    (tmp_path / "tpm.tsv").write_text("mine")
    with pytest.raises(FileExistsError, match="new or empty"):
        sp.sim.write_star(simulated, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_umis_are_not_passed_off_as_reads(tmp_path):
    with pytest.raises(ValueError, match="UMIs"):
        sp.sim.write_star(sp.sim.simulate(n_cells=5, n_genes=5, umi=True, rng=0), tmp_path)
