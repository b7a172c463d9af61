"""Published cells, which are downloaded once."""

from os import PathLike

import numpy as np
import pandas as pd
import pooch
from mudata import MuData

from scsplice._core import keys
from scsplice._core.container import new_mudata
from scsplice._core.settings import settings
from scsplice._events.rows import describe_events
from scsplice.io._matrices import from_counts, from_psi
from scsplice.io._transcripts.read import read_transcripts
from scsplice.pp._find_events import find_events

_REPOSITORY = "https://raw.githubusercontent.com/lareaulab/sc_binary_splicing"
_DATA = f"{_REPOSITORY}/5c2c82583376946d73f13e97af22dfe7dd202123/data"
_RESULTS = f"{_REPOSITORY}/fdcaf4d4cad801a1ed394512612943a263121ea2/results/data_analysis"
_ALLOS = "https://raw.githubusercontent.com/cobioda/allos/2f297c9d256bea0ae90aa8be016654bb81b4cba5/allos/resources"
_FILES = {
    "Chen_PSI.tab.gz": (
        f"{_DATA}/chen/Chen_PSI.tab.gz",
        "9fc08b88572c6c319ae5b73099ccb8e73bccfbeff98d5c0530bace484d7a67c2",
    ),
    "Chen_counts.tab.gz": (
        f"{_DATA}/chen/Chen_counts.tab.gz",
        "1b7888d3122f527f78e16836a1bfbca98f806357e8631a00a73765510b22d831",
    ),
    "chen.pca.tab.gz": (
        f"{_DATA}/chen/chen.pca.tab.gz",
        "1034b930e68f35f618169d3608a845636fd0f4bf9627b03ee9784faa9713250a",
    ),
    "chen.meta_pseudotime.tab.gz": (
        f"{_DATA}/chen/chen.meta_pseudotime.tab.gz",
        "a6dee6949b11a30efe76aeb4019dd96ff2771d75f6f656c48970b3dfb26289b2",
    ),
    "chen_skipped_exons.bed.gz": (
        f"{_DATA}/chen/skipped_exons.bed.gz",
        "0a1455189237ecc0f67817daa5ce5921fa9a4e0fe997e97915cea9bbbba3f786",
    ),
    "song_skipped_exons.bed.gz": (
        f"{_DATA}/song/skipped_exons.bed.gz",
        "acafedf0f0fad8aa5ca6652b5693d097fb9b46184865508d125f70902362e0f8",
    ),
    "song.pca.tab.gz": (
        f"{_DATA}/song/song.pca.tab.gz",
        "b80eaccccd530648215348c4a23fcd12b8e6c5d97320335cd6a4be6e1da3cdb7",
    ),
    "song_read_filter.tab": (
        f"{_RESULTS}/song_read_filter.tab",
        "cf1d8beda770ed6c2220cbe98efe9dd40d383f77a1972b50f90a5bbdc505160a",
    ),
    "mouse_1.txt.gz": (
        f"{_ALLOS}/data/mouse_1.txt.gz",
        "abb7f61975fa4e2d8870cb4a029b3bc89e8ad4dd45b6fed94d6d4c0b8a6f8062",
    ),
    "mouse_2.txt.gz": (
        f"{_ALLOS}/data/mouse_2.txt.gz",
        "3215583c8a47c2243798b6c1002b56ba79d7891513a79297926b665d8d694180",
    ),
    "e18.mouse.clusters.csv": (
        f"{_ALLOS}/e18.mouse.clusters.csv",
        "674bdda5e2cdbe5132789d93e14c70b66a3c34792329d23f67b9ef9b1eb499f3",
    ),
}
_CHEN_CLUSTERS = ("ES", "Epi_early", "Epi_late", "Neuron_early", "Neuron_late")


def chen2016() -> MuData:
    """Load 488 mouse cells on their way from ES cells to motor neurons, with reads on 11,026 exons.

    The cells are from Chen et al. 2016 (GSE74155), and the tables from Buen Abad Najar et al. 2020 (MIT
    licence). The first call downloads 7 MB into `sp.settings.dataset_dir`.

    Returns
    -------
    A MuData whose `splicing` has `cell_type`, `sex`, `batch`, `pseudotime` and `cluster` in `obs`, and `X_pca`
    (of expression) in `obsm`. Coordinates are mm10. The source gives neither strands nor expression.
    """
    from sklearn.cluster import AgglomerativeClustering

    psi, reads = _table("Chen_PSI.tab.gz").T, _table("Chen_counts.tab.gz").T
    inclusion = (2 * psi * reads / (1 + psi)).fillna(0).round()
    cells = _table("chen.pca.tab.gz").loc[psi.index]
    components = cells[["PC1", "PC2"]].to_numpy()
    obs = cells[["cell_type", "pseudotime"]].join(_table("chen.meta_pseudotime.tab.gz")[["sex", "batch"]])
    labels = AgglomerativeClustering(len(_CHEN_CLUSTERS), linkage="ward").fit_predict(components)
    order = obs["pseudotime"].groupby(labels).mean().rank().to_numpy(dtype=int) - 1
    obs["cluster"] = pd.Categorical.from_codes(order[labels], _CHEN_CLUSTERS)
    mdata = from_counts(inclusion, reads - inclusion, obs=obs, var=_events("chen_skipped_exons.bed.gz", psi.columns))
    mdata[keys.SPLICING].obsm["X_pca"] = components
    return mdata


def song2017() -> MuData:
    """Load 202 human iPSCs, neural progenitors and motor neurons, with Psi of 5,577 exons and no counts.

    The cells are from Song et al. 2017, and the table, already filtered by reads, from Buen Abad Najar et al.
    2020 (MIT licence). The first call downloads 5 MB into `sp.settings.dataset_dir`.

    Returns
    -------
    A MuData whose `splicing` has `cell_type` and `pseudotime` in `obs`, and `X_pca` (of expression) in `obsm`.
    """
    psi = _table("song_read_filter.tab").T
    cells = _table("song.pca.tab.gz").loc[psi.index]
    mdata = from_psi(psi, obs=cells[["cell_type", "pseudotime"]], var=_events("song_skipped_exons.bed.gz", psi.columns))
    mdata[keys.SPLICING].obsm["X_pca"] = cells[["PC1", "PC2"]].to_numpy()
    return mdata


def lebrigand2020(annotation: str | PathLike[str] | None = None) -> MuData:
    """Load 1,121 cells of embryonic mouse brain, with molecules of whole transcripts from Nanopore reads.

    The cells are from Lebrigand et al. 2020, and SiCeLoRe's matrices from the authors' package allos (Apache-2.0
    licence). The first call downloads 4 MB into `sp.settings.dataset_dir`.

    Parameters
    ----------
    annotation
        An Ensembl or GENCODE GTF of GRCm38. The source has no models, which events of exons and their pictures need.

    Returns
    -------
    A MuData with `transcripts`, `rna`, and the `splicing` of :func:`scsplice.pp.find_events`. `obs` has the `sample`,
    ``"s190"`` or ``"s951"``, and the authors' `cell_type`. Cells that they gave no type are left out.
    """
    cells = pd.read_csv(_fetch("e18.mouse.clusters.csv"), index_col=0)
    samples = {"s190": _fetch("mouse_1.txt.gz"), "s951": _fetch("mouse_2.txt.gz")}
    mdata = read_transcripts(samples, annotation, cells=cells.index, umi=True)
    for adata in mdata.mod.values():
        adata.obs["sample"] = adata.obs.pop("run")
        adata.obs["cell_type"] = pd.Categorical(cells["illumina.ident"].to_numpy(object))
    mdata = new_mudata(mdata.mod)
    find_events(mdata)
    return mdata


def _fetch(name: str) -> str:
    url, sha256 = _FILES[name]
    return str(pooch.retrieve(url, f"sha256:{sha256}", fname=name, path=settings.dataset_dir))


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(_fetch(name), sep="\t", index_col=0)


def _events(name: str, events: pd.Index) -> pd.DataFrame:
    """Describe the source's events. Despite its suffix, its intron file is 1-based and closed."""
    introns = pd.read_csv(_fetch(name), sep="\t", names=["chrom", "start", "end", "intron", "event"])
    introns = introns.drop_duplicates("intron").set_index("intron")
    first, second, skip = (introns.reindex(events + suffix) for suffix in ("_I1", "_I2", "_SE"))
    known = np.all([part["start"].notna() for part in (first, second, skip)], axis=0)
    spans = np.stack([part[["start", "end"]][known] for part in (first, second, skip)], axis=1).astype(np.int64)
    inclusion = np.sort(spans[:, :2], axis=1)
    exon = np.column_stack([inclusion[:, 0, 1] + 1, inclusion[:, 1, 0] - 1])
    strand = np.full(known.sum(), ".")
    var = describe_events("SE", skip["chrom"][known], strand, exon=exon, inclusion=inclusion, exclusion=spans[:, 2:])
    var = var.set_axis(events[known]).drop(columns=[keys.N_INCLUSION, keys.N_EXCLUSION]).reindex(events)
    # These are the source's own names, GENE_n, not our ids: they are its only record of the gene.
    return var.assign(type="SE", gene_name=events.str.split("_").str[0])
