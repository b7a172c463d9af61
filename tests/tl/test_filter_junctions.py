import numpy as np
import pandas as pd
import pytest
from junction_cells import AFTER, BEFORE, SKIP, cells_with, dense

import scsplice as sp

SKIPPED = {"13": SKIP, "12": BEFORE, "23": AFTER}
EXCLUSIVE = {"12": BEFORE, "24": "chr1:501-1200:+", "13": SKIP, "34": "chr1:1001-1200:+"}
EXCLUSIVE |= {"14": "chr1:101-1200:+", "23": AFTER}


@pytest.mark.parametrize(("kind", "junctions"), [("SE", SKIPPED), ("MXE", EXCLUSIVE)])
def test_outriggers_case_grids(shared, kind, junctions):
    grid = pd.read_csv(shared / f"outrigger/psi_cases/{kind.lower()}_grid.tsv.gz", sep="\t", dtype={"case": str})
    mdata = cells_with({name: grid[f"junction{exons}"] for exons, name in junctions.items()})
    sp.pp.find_events(mdata, types=kind)
    sp.tl.filter_junctions(mdata, cases=True)
    np.testing.assert_allclose(sp.get.psi(mdata, mask="compatible").iloc[:, 0], grid["psi_mean"], atol=1e-9)
    observed = sp.get.psi(mdata).iloc[:, 0].notna().to_numpy()
    assert dense(mdata, "compatible_case") == [list(grid["case"].str.rstrip("ab").astype(int) * observed)]


def test_cells_are_matched_by_name():
    mdata = cells_with({SKIP: [500, 500, 0, 3], BEFORE: [10, 9, 20, 3], AFTER: [0, 0, 20, 3]})
    sp.pp.find_events(mdata)
    mdata.mod["junctions"] = mdata["junctions"][::-1].copy()
    sp.tl.filter_junctions(mdata, cases=True)
    assert dense(mdata, "compatible") == [[False, True, True, False]]
    assert dense(mdata, "compatible_case") == [[5, 9, 7, 3]]
