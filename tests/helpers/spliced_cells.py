"""Junction counts of two groups of cells, drawn from molecules. Nothing here shares code with `sp.sim`."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core.container import new_mudata, storable

GENE = 100_000  # Bases from one gene to the next


def with_junctions(introns, second, *, umi):
    """Take (start, end, cells x genes counts) for each intron of a gene; `second` flags group "1"."""
    n_genes = introns[0][2].shape[1]
    origin = GENE * np.arange(1, n_genes + 1)
    var = pd.concat(
        pd.DataFrame({"chrom": "chr1", "start": origin + start, "end": origin + end, "strand": "+"})
        for start, end, _ in introns
    )
    var["gene_id"] = np.tile([f"G{gene}" for gene in range(n_genes)], len(introns))
    var.index = "chr1:" + var["start"].astype(str) + "-" + var["end"].astype(str) + ":+"
    obs = pd.DataFrame({"group": second.astype(int).astype(str)}, index=[f"c{cell}" for cell in range(len(second))])
    counts = sparse.hstack([sparse.csc_matrix(each, dtype=np.int32) for *_, each in introns], format="csc")
    return new_mudata({"junctions": ad.AnnData(counts, obs=storable(obs), var=storable(var), uns={"umi": umi})})


def expression(rng, second, n_genes, molecules, fold):
    """Return cells x genes mean molecules, in bursts."""
    bursts = rng.gamma(2, 1 / 2, (len(second), n_genes))
    return molecules * rng.lognormal(-0.32, 0.8, n_genes) * bursts * np.where(second, fold, 1)[:, None]


def amplified(rng, molecules, rate):
    """Return the expected reads on one junction of these molecules."""
    return rng.gamma(1.2 * molecules, rate / 1.2)


def cassette_umis(rng, psi, *, n_cells, molecules, fold=1, both=0.0, left=0.5, concentration=20, shift=0.0):
    """Return UMIs on a cassette exon for each `psi`. Of its counts, a share `both` is from molecules on both sides."""
    second = np.arange(n_cells) >= n_cells // 2
    mean = psi + np.outer(second, np.broadcast_to(shift, psi.shape))
    own = rng.beta(mean * concentration, (1 - mean) * concentration)
    rate = expression(rng, second, len(psi), molecules, fold)
    shared = rng.poisson(rate * own * both)
    first, last = (shared + rng.poisson(2 * rate * own * (1 - both) * share) for share in (left, 1 - left))
    return with_junctions(
        [(1, 999, first), (1100, 1999, last), (1, 1999, rng.poisson(rate * (1 - own)))], second, umi=True
    )


def rival_donors(rng, n_genes, *, n_cells, n_forms, molecules, fold=1, rate=None, changed=0.0, loss=2.5):
    """Return genes with up to `n_forms` donors to one acceptor: UMIs, or reads at a `rate`.

    In the first share `changed` of the genes, one form is `loss` times rarer in the second group.
    """
    second = np.arange(n_cells) >= n_cells // 2
    sizes = rng.integers(2, n_forms + 1, n_genes)
    usage = rng.gamma(1.5, size=(n_genes, n_forms)) * (np.arange(n_forms) < sizes[:, None])
    usage = np.repeat(usage[None], n_cells, axis=0)
    usage[second, : round(changed * n_genes), 0] /= loss
    own = rng.gamma(30 * usage / usage.sum(axis=2, keepdims=True))
    mean = expression(rng, second, n_genes, molecules, fold)[..., None] * own / own.sum(axis=2, keepdims=True)
    counts = rng.poisson(mean) if rate is None else rng.poisson(amplified(rng, rng.poisson(mean), rate))
    introns = [(2000 * form + 1, 20_000, counts[..., form]) for form in range(n_forms)]
    return with_junctions(introns, second, umi=rate is None)


def tandem_exons(rng, n_genes, n_cells=200):
    """Return reads on two cassette exons in a row. Only the second differs between the groups."""
    second = np.arange(n_cells) >= n_cells // 2
    first, other, mean = 0.5, np.where(second, 0.7, 0.2)[:, None], expression(rng, second, n_genes, 5, 1)
    shares = (first * other, first * (1 - other), (1 - first) * other, (1 - first) * (1 - other))
    both, one, two, none = (amplified(rng, rng.poisson(mean * share), 2) for share in shares)
    introns = [(1, 1999, both + one), (2100, 3999, both), (2100, 5999, one), (1, 3999, two)]
    introns += [(4100, 5999, both + two), (1, 5999, none)]
    return with_junctions([(start, end, rng.poisson(reads)) for start, end, reads in introns], second, umi=False)
