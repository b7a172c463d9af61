"""Write version_1.h5mu, on the older library stack. Later releases must still open that file, so never rewrite it."""

from pathlib import Path

import scsplice as sp

if __name__ == "__main__":  # pytest imports this file when it looks for examples.
    mdata = sp.sim.simulate(n_cells=90, n_genes=90, n_groups=2, trajectory=True, delta_psi=0.8, changed_share=1, rng=0)
    splicing = mdata["splicing"]
    splicing.obs["group"] = splicing.obs["group"].cat.rename_categories(["L2/3", "L5"])
    mdata["rna"].obsm["X_time"] = splicing.obs[["pseudotime"]].to_numpy()
    splicing.var[["charge_inclusion", "charge_exclusion"]] = 5.0, -1.0
    for step in (sp.pp.census, sp.pp.coverage_rate, sp.pp.calculate_qc_metrics, sp.pp.annotate_lengths):
        step(mdata)
    sp.pp.gaussian_neighbors(mdata, use_rep="X_time", n_neighbors=15)
    for tool in ("psi", "filter_junctions", "filter_molecules", "filter_reads", "fit_technical", "binary_share"):
        getattr(sp.tl, tool)(mdata)
    for tool in ("modality", "kruskal", "differential", "waypoints"):
        getattr(sp.tl, tool)(mdata, "group")
    sp.tl.modality(mdata, "group", method="anchor", key_added="anchor")
    sp.tl.trend(mdata, "pseudotime")
    sp.tl.autocorrelation(mdata)
    sp.tl.autocorrelation(mdata, method="geary", key_added="geary")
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
