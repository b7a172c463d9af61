import pandas as pd
import pytest

from scsplice._core.genes import match_genes


def test_ids_match_across_versions_and_then_symbols():
    genes = pd.DataFrame(
        {"gene_name": ["Xg", "Xg", "Sept7", "NA", "Twice", "Twice", "AC1.2"]},
        index=["ENSG01.5_PAR_Y", "ENSG01.5", "ENSG02_Sept7", "g4", "g5", "g6", "g7"],
    )
    features = pd.DataFrame(
        {
            "gene_id": ["ENSG01.9", "ENSG02.1", "x", "y", "z", None, "ENSG01.9"],
            "gene_name": ["Xg", None, "NA", "Twice", "AC1.3", None, "Xg"],
        }
    )
    assert match_genes(features, genes).tolist() == [1, 2, 3, -1, -1, -1, 1]


def test_few_matches_are_an_error():
    with pytest.raises(ValueError, match="Only 1 of 10 genes"):
        match_genes(pd.DataFrame({"gene_id": list("abcdefghij")}), pd.DataFrame(index=["a", "z"]))
