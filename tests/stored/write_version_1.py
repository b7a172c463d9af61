"""Write version_1.h5mu, on the oldest supported libraries. Later releases must still open that file."""

from pathlib import Path

import scsplice as sp

mdata = sp.sim.simulate(n_cells=80, n_genes=40, n_groups=2, delta_psi=0.5, rng=0)
splicing = mdata["splicing"]
splicing.obs["time"] = splicing.obs["group"].astype(int) + [cell / 80 for cell in range(80)]
mdata["rna"].obsm["X_time"] = splicing.obs[["time"]].to_numpy()
splicing.var[["charge_inclusion", "charge_exclusion"]] = 5.0, -1.0
sp.pp.census(mdata)
sp.pp.coverage_rate(mdata)
sp.pp.annotate_lengths(mdata)
sp.pp.gaussian_neighbors(mdata, use_rep="X_time", n_neighbors=15)
for tool in ("psi", "filter_junctions", "filter_molecules", "filter_reads", "fit_technical", "binary_share"):
    getattr(sp.tl, tool)(mdata)
for tool in ("modality", "kruskal", "differential", "waypoints"):
    getattr(sp.tl, tool)(mdata, "group")
sp.tl.trend(mdata, "time")
sp.tl.autocorrelation(mdata)
sp.tl.smooth(mdata)
sp.tl.psix(mdata, use_rep="X_time", n_neighbors=20)
sp.tl.modules(mdata)
sp.tl.pca(mdata, 3)
sp.tl.ica(mdata)
sp.tl.correlated_genes(mdata, splicing.var_names[:3])
sp.tl.kmeans_outliers(mdata, "group", min_genes=10, n_starts=10)
sp.tl.compare_bulk(mdata, sp.get.psi(mdata).mean().to_frame("bulk").T)
sp.tl.weighted_property(mdata, "charge", "group")
mdata.write(Path(__file__).with_name("version_1.h5mu"))
