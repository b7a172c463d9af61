"""The main tools on Chen's cells, beside their fastest peers."""

import tempfile
from pathlib import Path

import scanpy as sc
from harness import report, run_peer, seconds
from scipy import stats

import scsplice as sp

MARVEL = """
import sys, time
import marvel_py, pandas as pd

psi = pd.read_csv(sys.argv[1]).rename(columns={"Unnamed: 0": "tran_id"})
cells = list(psi.columns[1:])
events = psi[["tran_id"]].assign(gene_id="g", gene_short_name="g", gene_type="protein_coding")
empty = pd.DataFrame()
plate = marvel_py.MarvelPlate(
    pd.DataFrame({"sample.id": cells}), empty, None, {"SE": events}, empty, empty,
    splice_feature_validated={"SE": events}, psi={"SE": psi},
)
start = time.perf_counter()
plate.assign_modality(sample_ids=cells, min_cells=10)
elapsed = time.perf_counter() - start
assert len(plate.modality_results) > len(psi) / 2
print(elapsed)
"""


def main():
    chen = sp.datasets.chen2016()["splicing"]
    sc.pp.neighbors(chen, use="obsm.X_pca")
    psi, graph = sp.get.psi(chen), chen.obsp["connectivities"]

    samples = [cells.to_numpy() for _, cells in psi.groupby(chen.obs["cluster"], observed=True)]
    scipy_kruskal = seconds(lambda: stats.kruskal(*samples, nan_policy="omit"), 2, warm=False)
    with tempfile.TemporaryDirectory() as folder:
        psi.T.to_csv(table := Path(folder) / "psi.csv")
        (marvel,) = run_peer("marvel", MARVEL, table)
    filled = psi.fillna(psi.mean()).to_numpy().T.copy()
    gearys_c = seconds(lambda: sc.metrics.gearys_c(graph, filled))

    def with_fit():
        chen.uns.pop("scsplice", None)
        sp.tl.modality(chen)

    report("`kruskal`", seconds(lambda: sp.tl.kruskal(chen, "cluster"), 5), "scipy `kruskal`", scipy_kruskal, 20)
    report(
        "`modality`, anchor", seconds(lambda: sp.tl.modality(chen, method="anchor"), 5), "marvel-python", marvel, 100
    )
    report("`modality`, with the technical fit", seconds(with_fit), "marvel-python", marvel, 2)
    report(
        "`differential`", seconds(lambda: sp.tl.differential(chen, "cluster"), 5), "scipy `kruskal`", scipy_kruskal, 5
    )
    report("`autocorrelation`", seconds(lambda: sp.tl.autocorrelation(chen), 5), "scanpy `gearys_c`", gearys_c, 3)

    # One exon has one null, so each permutation is one score, as is each call of the peer.
    n_draws, exon = 20_000, chen[:, "Cadm1_2"].copy()
    ours = seconds(lambda: sp.tl.autocorrelation(exon, method="geary", cell_norm=False, n_permutations=n_draws))
    values = filled[psi.columns.get_loc("Cadm1_2")]
    theirs = seconds(lambda: [sc.metrics.gearys_c(graph, values) for _ in range(n_draws)], 1, warm=False)
    report("Geary, 20,000 permutations", ours, "20,000 `gearys_c` calls", theirs, 30)


if __name__ == "__main__":
    main()
