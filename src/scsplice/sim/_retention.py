"""Simulate retained introns beside pre-mRNA, and write them as alignments."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.columns import in_memory
from scsplice._core.container import new_mudata, storable
from scsplice._core.docs import shared_params
from scsplice._core.messages import check_range, optional_library
from scsplice._events.boundaries import IS_LEFT, REACH, boundaries_of, pre_mrna_share
from scsplice._events.ids import junction_ids
from scsplice.pp._find_events import find_events
from scsplice.sim._population import numbered
from scsplice.sim._star import new_folder

_EXON, _INTRON, _HALF_READ = 150, 600, 40
_RETENTIONS, _SLOWNESS = (0.0, 0.1, 0.3), (0.3, 1.0)
_EXPRESSION_SPREAD, _DEPTH_SPREAD, _DONOR_SPREAD = 0.5, 0.3, 0.15  # Of logarithms
_READS_PER_MOLECULE = 4


@shared_params
def simulate_retention(
    n_cells: int = 500,
    n_genes: int = 100,
    *,
    n_introns: int = 6,
    molecules: float = 1.0,
    pre_mrna: float = 0.1,
    pre_mrna_fold: float = 1.0,
    switched_share: float = 1.0,
    scatter: float = 0.05,
    delta_psi: float = 0.0,
    changed_share: float = 1 / 3,
    trajectory: bool = False,
    n_donors: int | None = None,
    umi: bool = True,
    rng: int | np.random.Generator | None = None,
) -> MuData:
    """Simulate two groups of cells whose introns are retained, or merely not yet spliced.

    An intron is spliced in (1 - r)(1 - u k) of its gene's molecules. Its retention r is 0, 0.1 or 0.3, its slowness k
    lies between 0.3 and 1, and u is the gene's share of pre-mRNA in the cell.

    Parameters
    ----------
    n_cells, n_genes, n_introns
        How many cells and genes there are, and how many introns each gene has.
    molecules
        Molecules that a typical cell shows at a splice site of a typical gene.
    pre_mrna
        The mean of u in group ``"0"``.
    pre_mrna_fold, switched_share
        The factor on u in group ``"1"``, and the share of genes that have it.
    scatter
        Variance of a gene's u between cells, as a share of the most that its mean allows. Near 1, a cell has only
        pre-mRNA or none.
    delta_psi, changed_share
        The rise of r in group ``"1"``, and the share of genes in which one intron has it.
    trajectory
        Let both changes grow along `obs["pseudotime"]`, in place of a step between the groups.
    n_donors
        Split the cells among donors, each in one group and with a factor of its own on u.
    umi
        Whether to count molecules, or reads that amplify them unevenly.
    {rng}

    Returns
    -------
    A MuData with `junctions`, `boundaries` and `splicing`, whose `RI` rows have `changed`, `switched` and
    `true_retention` (in group ``"0"``). The cells have `group`, `pseudotime` and, if asked for, `donor`.

    Examples
    --------
    >>> mdata = sp.sim.simulate_retention(100, 20, pre_mrna_fold=2, delta_psi=0.15, rng=0)
    >>> mdata["splicing"].var["type"].unique().tolist()
    ['RI']
    """
    for name, value, low, high in (
        ("n_cells", n_cells, 2, np.inf),
        ("n_genes", n_genes, 1, np.inf),
        ("n_introns", n_introns, 1, np.inf),
        ("n_donors", n_donors, 2, n_cells),
        ("molecules", molecules, 0, np.inf),
        ("pre_mrna", pre_mrna, 0, 1),
        ("pre_mrna_fold", pre_mrna_fold, 0, 1 / pre_mrna if pre_mrna > 0 else np.inf),
        ("switched_share", switched_share, 0, 1),
        ("scatter", scatter, 0, 1),
        ("delta_psi", delta_psi, 0, 1 - max(_RETENTIONS)),
        ("changed_share", changed_share, 0, 1),
    ):
        check_range(name, value, low, high)
    rng = np.random.default_rng(rng)
    time = (np.arange(n_cells) + 0.5) / n_cells
    obs = pd.DataFrame({"group": np.where(time < 0.5, "0", "1"), "pseudotime": time}, numbered("cell", n_cells))
    obs[keys.SIMULATED] = True
    activity, factor = time if trajectory else 1.0 * (time >= 0.5), np.ones(n_cells)
    if n_donors is not None:
        n_own = np.where(time < 0.5, n_donors // 2, n_donors - n_donors // 2)
        donor = np.arange(n_cells) % n_own + n_donors // 2 * (time >= 0.5)
        obs["donor"], factor = numbered("donor", n_donors)[donor], rng.lognormal(0, _DONOR_SPREAD, n_donors)[donor]

    retention, slowness = rng.choice(_RETENTIONS, (n_genes, n_introns)), rng.uniform(*_SLOWNESS, (n_genes, n_introns))
    switched = (rng.permutation(n_genes) < round(switched_share * n_genes)) & (pre_mrna_fold != 1)
    changed = (rng.permutation(n_genes) < round(changed_share * n_genes)) & (delta_psi != 0)
    changed = changed[:, None] & (np.arange(n_introns) == rng.integers(n_introns, size=(n_genes, 1)))
    depth, parts = molecules * rng.lognormal(0, _DEPTH_SPREAD, n_cells), []
    for gene in range(n_genes):
        mean = np.clip(pre_mrna * factor * (1 + switched[gene] * (pre_mrna_fold - 1) * activity), 1e-9, 1 - 1e-9)
        size = 1 / np.clip(scatter, 1e-9, 1 - 1e-3) - 1
        kept = 1 - retention[gene] - delta_psi * changed[gene] * activity[:, None]
        spliced = kept * (1 - rng.beta(mean * size, (1 - mean) * size)[:, None] * slowness[gene])
        rate = (depth * rng.lognormal(0, _EXPRESSION_SPREAD) * rng.gamma(2, 1 / 2, n_cells))[:, None]
        counts = rng.poisson(rate * np.array([spliced, 1 - spliced, 1 - spliced]))
        if not umi:
            counts = rng.poisson(rng.gamma(counts, _READS_PER_MOLECULE))
        parts.append([sparse.csc_matrix(each.astype(np.int32)) for each in counts])
    on_junctions, *on_sides = (sparse.hstack(each, format="csc") for each in zip(*parts, strict=True))

    introns = _introns(n_genes, n_introns, rng)
    junctions = AnnData(on_junctions, obs=storable(obs), var=_named(introns), uns={keys.UMI: umi})
    junctions.var[keys.CONSTITUTIVE] = False
    sides = [
        introns.assign(**side, **{IS_LEFT: not at, REACH: _INTRON}) for at, side in enumerate(boundaries_of(introns))
    ]
    boundaries = AnnData(sparse.hstack(on_sides, format="csc"), obs=obs[[]], var=_named(pd.concat(sides)))
    junctions.obs[keys.PRE_MRNA] = pre_mrna_share(junctions, boundaries)
    mdata = new_mudata({keys.JUNCTIONS: junctions, keys.BOUNDARIES: boundaries})
    find_events(mdata, types="RI")
    truth = {"changed": changed.ravel(), "switched": switched.repeat(n_introns), "true_retention": retention.ravel()}
    var = mdata[keys.SPLICING].var
    for name, values in truth.items():
        var[name] = values[introns["start"].searchsorted(var["exon_start"])]
    return mdata


def _introns(n_genes: int, n_introns: int, rng: np.random.Generator) -> pd.DataFrame:
    gene, number = np.divmod(np.arange(n_genes * n_introns), n_introns)
    start = (_EXON + _INTRON) * (1 + gene * (n_introns + 2) + number)
    places = {
        "chrom": "chr1",
        "start": start,
        "end": start + _INTRON - 1,
        "strand": rng.choice(["+", "-"], n_genes)[gene],
    }
    return pd.DataFrame(
        places | {keys.GENE_ID: numbered("SIMG", n_genes)[gene], keys.GENE_NAME: [f"Gene{n}" for n in gene]}
    )


def _named(spans: pd.DataFrame) -> pd.DataFrame:
    return storable(spans.set_axis(junction_ids(*(spans[name] for name in ("chrom", "start", "end", "strand")))))


def write_bam(mdata: MuData, folder: str | PathLike[str]) -> None:
    """Write a simulation of retention as a tagged BAM file of a stranded library, a GTF and a cell table.

    Parameters
    ----------
    mdata
        The result of :func:`simulate_retention`. Each count becomes a read, with a UMI if it is a molecule.
    folder
        A new or empty folder. It gets `reads.bam`, `genes.gtf` and `cells.tsv`, or nothing if writing fails.

    Examples
    --------
    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.sim.write_bam(sp.sim.simulate_retention(20, 5, rng=0), folder)
    ...     sorted(os.listdir(folder))
    ['cells.tsv', 'genes.gtf', 'reads.bam']
    """
    adata = resolve.splicing(mdata)
    if "true_retention" not in adata.var or keys.BOUNDARIES not in resolve.modalities(mdata):
        raise ValueError("These data have no simulated introns. Pass the result of `sp.sim.simulate_retention`.")
    introns = mdata[keys.JUNCTIONS].var
    rows = []
    for (gene, name, strand), own in introns.groupby([keys.GENE_ID, keys.GENE_NAME, "strand"], observed=True):
        attributes = f'gene_id "{gene}"; gene_name "{name}"; transcript_id "{gene}-1";'
        for start in (*(own["start"] - _EXON), own["end"].max() + 1):
            rows.append(f"chr1\tscsplice\texon\t{start}\t{start + _EXON - 1}\t.\t{strand}\t.\t{attributes}\n")
    with new_folder(folder) as staging:
        (staging / "genes.gtf").write_text("".join(rows), encoding="utf-8", newline="\n")
        cells = adata.obs.filter(["group", "pseudotime", "donor", keys.SIMULATED])
        cells.to_csv(staging / "cells.tsv", sep="\t", index_label="cell")
        _write_reads(mdata, staging / "reads.bam")


def _write_reads(mdata: MuData, path: Path) -> None:
    pysam = optional_library("pysam", "Writing BAM files")
    junctions, boundaries = mdata[keys.JUNCTIONS], mdata[keys.BOUNDARIES]
    features = []
    for adata, is_spliced in ((junctions, True), (boundaries, False)):
        counts, cells = sparse.csc_matrix(in_memory(adata.X)), adata.obs_names.to_numpy(object)
        for at, (start, end, strand) in enumerate(adata.var[["start", "end", "strand"]].to_numpy().tolist()):
            entries = slice(*counts.indptr[at : at + 2])
            cigar = f"{_HALF_READ}M{end - start + 1}N{_HALF_READ}M" if is_spliced else f"{2 * _HALF_READ}M"
            own = cells[counts.indices[entries]], counts.data[entries]
            features.append((start - is_spliced - _HALF_READ, cigar, strand, own))
    header = {"HD": {"SO": "coordinate"}, "SQ": [{"SN": "chr1", "LN": int(junctions.var["end"].max()) + _INTRON}]}
    has_umis, number = resolve.is_umi(junctions), 0
    with pysam.AlignmentFile(str(path), "wb", header=header) as file:
        for position, cigar, strand, own in sorted(features, key=lambda feature: feature[0]):
            read = pysam.AlignedSegment(file.header)
            read.reference_id, read.reference_start, read.cigarstring, read.mapping_quality = 0, position, cigar, 255
            read.is_reverse = strand == "-"
            for cell in np.repeat(*own):
                read.query_name = f"read{(number := number + 1)}"
                read.set_tags([("NH", 1), ("CB", cell), *[("UB", f"u{number}")] * has_umis])
                file.write(read)
