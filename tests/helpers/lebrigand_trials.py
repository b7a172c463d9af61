"""Nulls and planted changes, made from the molecules of Lebrigand's larger sample."""

import numpy as np
import pandas as pd
from anndata import AnnData

import scsplice as sp

GLIA, CYCLING, NEURONS = "radial glia", "cycling radial glia", "mature Glutamatergic"


def cells_of(mdata, sample, *types):
    """Return the transcripts of one sample's cells of some types, or of all."""
    obs = mdata["transcripts"].obs
    return mdata["transcripts"][(obs["sample"] == sample) & (obs["cell_type"].isin(types) if types else True)].copy()


def by_gene(adata, groups, weighted=False, **options):
    """Test the last group against the first, from the counts on."""
    labels = pd.Categorical(groups).remove_unused_categories().rename_categories(str)
    mdata = sp.io.from_transcripts(
        AnnData(adata.X, obs=pd.DataFrame({"group": labels}, adata.obs_names), var=adata.var)
    )
    sp.pp.find_events(mdata)
    sp.tl.differential(mdata, "group", **options)
    genes = sp.get.results(mdata, "differential", level="gene", group=labels.categories[-1], weighted=weighted)
    return mdata, genes.set_index("gene_id")


def halves(adata, rng):
    return rng.permutation(adata.n_obs) < adata.n_obs // 2


def thinned(adata, cells, kept, rng):
    """Keep each molecule of the flagged cells with a chance, which may be one for each transcript."""
    counts = adata.X.tocoo(copy=True)
    chance = np.where(cells[counts.row], np.broadcast_to(kept, adata.n_vars)[counts.col], 1)
    counts.data = rng.binomial(counts.data, chance).astype(np.int32)
    return AnnData(counts.tocsc(), obs=adata.obs, var=adata.var)


def planted(adata, cells, rng, *, fold=2.5, share=0.2):
    """Thin one of the two commonest transcripts in a share of the genes. Return those genes too."""
    var = adata.var[["gene_id"]].astype(object).assign(total=np.ravel(adata.X.sum(axis=0)), at=np.arange(adata.n_vars))
    ranked = var[var["total"] >= 20].sort_values("total", ascending=False, kind="stable").groupby("gene_id").head(2)
    pairs = ranked[ranked["gene_id"].duplicated(keep=False)]
    chosen = pairs.groupby("gene_id").sample(1, random_state=rng).sample(frac=share, random_state=rng)
    kept = np.where(var["at"].isin(chosen["at"]), 1 / fold, 1)
    return thinned(adata, cells, kept, rng), set(chosen["gene_id"])


def same_signs(mdata):
    """Return, for each gene found in s951 that s190 has too, whether its best event moves the same way there."""
    first, second = (cells_of(mdata, sample, GLIA, NEURONS) for sample in ("s951", "s190"))
    hits = by_gene(first, first.obs["cell_type"])[1].query("pval_adj < 0.05")
    other = sp.io.from_transcripts(second)
    sp.pp.find_events(other, min_cells=1)
    sp.tl.differential(other, "cell_type", min_cells=1)
    again = sp.get.results(other, "differential", group=GLIA).set_index("event")["delta_psi"].reindex(hits["event"])
    return pd.Series(np.sign(again.to_numpy()) == np.sign(hits["delta_psi"]), hits.index).where(
        again.notna().to_numpy()
    )
