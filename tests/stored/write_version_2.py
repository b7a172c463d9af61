"""Write the version_2_*.h5mu files: UMIs with retained introns, and transcripts. Never rewrite them."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import scsplice as sp

if __name__ == "__main__":  # pytest imports this file when it looks for examples.
    retention = sp.sim.simulate_retention(60, 3, delta_psi=0.3, rng=0)
    sp.pp.find_events(retention)
    obs = pd.DataFrame({"group": np.repeat(["0", "1"], 30)}, index=[f"cell{at}" for at in range(60)])
    var = pd.DataFrame({"gene_id": np.repeat(["A", "B"], 3)}, index=[f"t{at}" for at in range(6)])
    transcripts = sp.io.from_transcripts(AnnData(np.random.default_rng(0).poisson(2, (60, 6)), obs=obs, var=var))
    sp.pp.find_events(transcripts)
    for name, mdata in (("retention", retention), ("transcripts", transcripts)):
        mdata["splicing"].obs["half"] = pd.Categorical(np.tile(["even", "odd"], 30))
        sp.tl.psi(mdata)
        sp.tl.differential(mdata, "group")
        sp.tl.differential(mdata, "group", within="half", key_added="within")
        mdata.write(Path(__file__).with_name(f"version_2_{name}.h5mu"))
