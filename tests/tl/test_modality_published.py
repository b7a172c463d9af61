import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

import scsplice as sp

psi_values = st.sampled_from([0, 1, np.nan, 0.25, 0.75]) | st.floats(0.0001, 0.9999)


@pytest.mark.parametrize("cell_type", ["ES2i", "Motor neuron"])
def test_labels_and_scores_equal_anchor(chen, shared, cell_type):
    expected = pd.read_csv(
        shared / f"chen/expedition/anchor_{cell_type.replace(' ', '_')}.tsv.gz", sep="\t", index_col=0
    )
    sp.tl.modality(chen, "cell_type", method="anchor")
    found = sp.get.results(chen, "modality", group=cell_type).dropna(subset="modality").set_index("event")
    assert set(found.index) == set(expected.index)
    found, scores = found.loc[expected.index], expected.filter(like="lnK")
    assert found["modality"].tolist() == expected["label"].replace("uncategorized", "multimodal").tolist()
    np.testing.assert_allclose(found[scores.columns].where(scores.notna()), scores, rtol=1e-8, atol=1e-8)


def test_quartile_rule_counts_chens_bimodal_exons(chen):
    sp.tl.modality(chen, "cluster", method="quartiles")
    psi = sp.get.psi(chen)[chen["splicing"].obs["cluster"] == "ES"]
    exons = psi.columns[((psi.mean() - 0.5).abs() <= 0.3) & (psi.notna().mean() >= 0.5)]
    labels = sp.get.results(chen, "modality", group="ES", events=exons)["modality"]
    assert (len(labels), (labels == "bimodal").sum()) == (471, 117)


@given(arrays(float, (12, 3), elements=psi_values))
def test_quartiles_equal_pandas(psi):
    groups = np.repeat(["a", "b", "c"], [7, 4, 1])
    mdata = sp.io.from_psi(psi, obs=pd.DataFrame({"group": groups}))
    sp.tl.modality(mdata, "group", method="quartiles", min_cells=1)
    found = sp.get.results(mdata, "modality")
    for column, share in (("q1", 0.25), ("q3", 0.75)):
        expected = pd.DataFrame(psi).groupby(groups).quantile(share)
        np.testing.assert_allclose(found.pivot(index="group", columns="event", values=column), expected)


@given(arrays(float, (15, 1), elements=st.floats(0.0001, 0.9999)))
def test_bayes_factor_equals_scipy(psi):
    mdata = sp.io.from_psi(psi)
    sp.tl.modality(mdata, method="anchor")
    expected = special.logsumexp([stats.beta.logpdf(psi, t, t).sum() for t in range(2, 21)]) - np.log(19)
    assert sp.get.results(mdata, "modality").loc[0, "lnK_middle"] == pytest.approx(expected)
