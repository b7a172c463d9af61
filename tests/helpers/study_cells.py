"""Studies with donors, conditions and cell types, in which every effect can be set. The benchmark uses them too."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from plain_cells import draw
from scipy import sparse, stats
from scipy.special import expit, logit

import scsplice as sp


def cells(rng, n_donors=6, per_donor=60, n_types=3, skew=0.0):
    """Half of the donors are treated. With `skew`, theirs are that much more often the first type."""
    donor = np.repeat(np.arange(n_donors), per_donor)
    treated = donor >= n_donors / 2
    kind = np.where(rng.random(len(donor)) < skew, ~treated * (n_types - 1), rng.integers(n_types, size=len(donor)))
    return pd.DataFrame(
        {"donor": [f"d{each}" for each in donor], "condition": np.where(treated, "treated", "control")}
    ).assign(cell_type=[f"t{each}" for each in kind])


def effects(rng, obs, n_events, sd, *columns):
    """Give each combination of columns a shift of each event's logit. Events differ in how far they shift."""
    codes = obs.groupby(list(columns)).ngroup().to_numpy()
    return (rng.normal(0, sd, (codes.max() + 1, n_events)) * rng.lognormal(-0.09, 0.3, n_events))[codes]


def study(rng, obs, logits, shift=0.0, **options):
    """Draw counts whose mean Psi has these `logits` added, and then this `shift`."""
    mean = expit(logit(rng.uniform(0.25, 0.6, logits.shape[1])) + logits) + shift
    return draw(rng, mean.clip(0.01, 0.99), obs=obs.copy(), **options)["splicing"]


def deep_samples(rng, n_per_group=3, n_events=1000, shift=0.3, depth=7.5, sd=0.02):
    """Bulk samples in groups "a" and "b". The first tenth of the events is shifted."""
    second, changed = np.arange(2 * n_per_group) >= n_per_group, np.arange(n_events) < n_events / 10
    psi = (
        rng.uniform(0.2, 0.5, n_events) + rng.normal(0, sd, (len(second), n_events)) + shift * np.outer(second, changed)
    )
    reads = rng.lognormal(depth, 1, n_events) * rng.lognormal(0, 0.3, (len(second), 1))
    psi, obs = psi.clip(0.01, 0.99), pd.DataFrame({"group": np.where(second, "b", "a")})
    adata = sp.io.from_counts(rng.poisson(2 * reads * psi), rng.poisson(reads * (1 - psi)), obs=obs)["splicing"]
    return adata, changed


def sloped(rng, reach, end="3'", n_genes=600, shift=0.0, kinds=("SE",), molecules=0.8, obs=None):
    """Count molecules on junctions, where coverage falls e-fold in each cell's `reach` bases from an `end`.

    Genes take turns among the `kinds` and the strands. In every third, cells of the second half have Psi shifted.
    """
    n_cells, names, counts = len(reach), [], []
    for gene in range(n_genes):
        strand, kind = "+-"[gene // len(kinds) % 2], kinds[gene % len(kinds)]
        first, second = rng.integers(50, 250, 2)
        isoforms = {  # Exons, in the order of transcription
            "SE": ([(0, 100), (2000, 2000 + first), (5000, 5300)], [(0, 100), (5000, 5300)]),
            "MXE": ([(0, 100), (2000, 2000 + first), (5000, 5300)], [(0, 100), (3000, 3000 + second), (5000, 5300)]),
            "A3SS": ([(0, 100), (5000 - first, 5300)], [(0, 100), (5000, 5300)]),
            "A5SS": ([(0, 100 + first), (5000, 5300)], [(0, 100), (5000, 5300)]),
        }[kind]
        psi = rng.uniform(0.2, 0.7) + shift * (rng.random() < 1 / 3) * (np.arange(n_cells) >= n_cells / 2)
        mean = molecules * rng.lognormal(0, 1) * rng.gamma(3, 1 / 3, n_cells)
        for exons, share in zip(isoforms, (psi, 1 - psi), strict=True):
            lengths = np.array([stop - start for start, stop in exons])
            for at in range(1, len(exons)):
                distance = lengths[at:].sum() - 300 if end == "3'" else lengths[:at].sum() - 100
                edges = np.array([exons[at - 1][1], exons[at][0] - 1])
                start, stop = 100_000 * (gene + 1) + np.sort(edges if strand == "+" else 6000 - edges)
                names.append(("chr1", start, stop, strand))
                counts.append(rng.poisson(mean * share * np.exp(-distance / reach)))
    var = pd.DataFrame(names, columns=["chrom", "start", "end", "strand"])
    var.index = [f"{chrom}:{start}-{stop}:{strand}" for chrom, start, stop, strand in names]
    obs = pd.DataFrame({"group": np.where(np.arange(n_cells) >= n_cells / 2, "b", "a")}) if obs is None else obs
    matrix = sparse.csc_matrix(np.array(counts, np.int32).T)
    mdata = MuData({"junctions": AnnData(matrix, obs=obs.rename(index=str), var=var, uns={"umi": True})})
    sp.pp.find_events(mdata)
    return mdata


def shares(pval):
    """Return the shares of p-values under 0.05 and under 0.001."""
    pval = pd.Series(pval).dropna()
    return (pval < 0.05).mean(), (pval < 0.001).mean()


def true_hits(pval, changed):
    tested = np.isfinite(np.asarray(pval))
    return int(((stats.false_discovery_control(np.asarray(pval)[tested]) < 0.05) & np.asarray(changed)[tested]).sum())


def t_test(adata, first):
    psi = sp.get.psi(adata).to_numpy()
    with warnings.catch_warnings(action="ignore"):  # Events that do not vary
        return pd.Series(stats.ttest_ind(psi[first], psi[~first], nan_policy="omit").pvalue)


def gtex(shared):
    """Six samples of cortex, then six of lymphocytes."""
    mdata = sp.io.read_junctions(sorted((shared / "bulk/gtex").glob("*.bed.gz")))
    sp.pp.find_events(mdata)
    return mdata["splicing"]


def geuvadis(shared):
    mdata = sp.io.read_junctions(shared / "bulk/geuvadis/Geuvadis_M_vs_F_perind_numers.counts_sample.gz")
    sp.pp.find_events(mdata)
    return mdata["splicing"]
