"""Write version_1_umis.h5mu with release 0.1.0, which counted an isoform's larger junction. Never rewrite it."""

from pathlib import Path

import numpy as np

import scsplice as sp

if __name__ == "__main__":  # pytest imports this file when it looks for examples.
    mdata = sp.sim.simulate(n_cells=40, n_genes=12, n_groups=2, umi=True, rng=0)
    counts = mdata["junctions"].X
    counts.data = np.random.default_rng(0).binomial(counts.data, 0.5).astype(np.int32)
    counts.eliminate_zeros()
    del mdata.mod["rna"]
    sp.pp.find_events(mdata, min_reads=1)
    sp.tl.psi(mdata)
    sp.tl.differential(mdata, "group", min_cells=3)
    mdata.write(Path(__file__).with_name("version_1_umis.h5mu"), compression="gzip")
