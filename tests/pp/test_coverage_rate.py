import numpy as np
import pytest
from census_cells import known_molecules

import scsplice as sp


def rates(mdata, **options):
    return sp.pp.coverage_rate(mdata, copy=True, **options)["splicing"].obs["coverage_rate"]


def test_both_methods_equal_a_loop_over_junctions():
    mdata = known_molecules()
    constitutive = mdata["junctions"].var["constitutive"].to_numpy()
    reads = mdata["junctions"].X.toarray()[:, constitutive]
    molecules = mdata["rna"].layers["mrna"].repeat(2, axis=1)
    common = np.median(molecules, axis=0) >= 1
    cells = list(zip(reads, molecules, strict=True))
    np.testing.assert_allclose(rates(mdata), [r[y >= 1].sum() / y[y >= 1].sum() for r, y in cells])
    expected = [np.mean(r[common & (y > 0)] / y[common & (y > 0)]) for r, y in cells]
    np.testing.assert_allclose(rates(mdata, method="mean_of_ratios"), expected)
    np.testing.assert_allclose(rates(mdata), mdata["splicing"].obs["true_rate"], rtol=0.2)


def test_cells_and_genes_are_joined_by_name():
    mdata = known_molecules()
    expected = rates(mdata).copy()
    mdata.mod["rna"] = mdata["rna"][:1:-1, ::-1].copy()
    mdata.mod["junctions"] = mdata["junctions"][-2::-1].copy()
    expected.iloc[[0, 1, -1]] = np.nan
    sp.pp.coverage_rate(mdata)
    np.testing.assert_allclose(mdata["splicing"].obs["coverage_rate"], expected)


def test_junctions_of_genes_without_expression_are_left_out():
    mdata, silenced = known_molecules(), known_molecules()
    mdata.mod["rna"] = mdata["rna"][:, :-5].copy()
    silenced["rna"].layers["mrna"][:, -5:] = 0
    sp.pp.coverage_rate(mdata)
    np.testing.assert_allclose(mdata["splicing"].obs["coverage_rate"], rates(silenced))


def test_an_empty_cell_has_no_rate():
    mdata = known_molecules()
    mdata["rna"].layers["mrna"][0] = 0
    junctions = mdata["junctions"].X
    junctions.data[junctions.indptr[1] : junctions.indptr[2]] = 0
    assert np.flatnonzero(rates(mdata).isna()).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda mdata: mdata["rna"].layers.pop("mrna"), "sp.pp.census"),
        (lambda mdata: mdata["junctions"].var.pop("constitutive"), "GTF"),
        (lambda mdata: mdata["rna"].var.rename(index="other_{}".format, inplace=True), "0 of 30 genes match"),
        (lambda mdata: mdata["rna"].obs.rename(index="other_{}".format, inplace=True), "shares no cell"),
        (lambda mdata: mdata["junctions"].X.data.fill(0), "No cell has a read"),
        (lambda mdata: mdata["junctions"].X.data.fill(-1), "negative"),
        (lambda mdata: mdata["splicing"].uns.update(umi=True), "UMI"),
    ],
)
def test_bad_input_is_named(spoil, message):
    mdata = known_molecules()
    spoil(mdata)
    with pytest.raises(ValueError, match=message):
        sp.pp.coverage_rate(mdata)
    assert "coverage_rate" not in mdata["splicing"].obs
