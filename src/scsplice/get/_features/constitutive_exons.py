"""Exons that are well covered and never skipped: the control set for exon features."""

from os import PathLike

import numpy as np
import pandas as pd
from scipy import sparse

from scsplice._core import keys, resolve
from scsplice._core.checks import as_counts
from scsplice._core.docs import shared_params
from scsplice._core.messages import JUNCTION_SOURCE, some, warn
from scsplice._core.names import is_in
from scsplice._core.resolve import Data
from scsplice._events.contigs import standard_contigs
from scsplice._events.ids import junction_ids, parse_junctions
from scsplice.io._annotation import read_annotation

_PLACE = ["chrom", "start", "end", "strand"]
_LINE = ["contig", "strand"]


@shared_params
def constitutive_exons(
    data: Data,
    annotation: str | PathLike[str],
    groupby: str | None = None,
    *,
    min_reads: int = 10,
    min_cells: int = 10,
) -> pd.DataFrame:
    """Return the annotated exons that are well covered in every group, and never skipped (Song et al. 2017).

    An exon is skipped if a junction passes over it from a splice site that is also joined to it. That covers skipped
    and mutually exclusive exons, whether or not their events are still in `splicing`. Such junctions count if they
    belong to an event, or have `min_reads` in some cell.

    Parameters
    ----------
    data
        The MuData, with `junctions` and `splicing`.
    annotation
        GTF or GFF3 file.
    {groupby}
    min_reads
        Fewest reads that a cell needs on a junction at each end of the exon. Lower it for UMI counts.
    min_cells
        Fewest such cells in each group.

    Returns
    -------
    A row per exon, named ``chrom:start-end:strand``: `chrom`, `strand`, `exon_start`, `exon_end` (1-based, closed),
    `gene_id`, `gene_name`, and `n_cells`, the covered cells of the group with the fewest.

    Examples
    --------
    >>> import tempfile
    >>> mdata = sp.sim.simulate(n_cells=40, n_genes=60, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sp.sim.write_star(mdata, folder)
    ...     control = sp.get.constitutive_exons(mdata, f"{folder}/genes.gtf")
    >>> len(control) > 0, bool(control["exon_start"].isin(mdata["splicing"].var["exon_start"]).any())
    (True, False)
    """
    if min_reads < 1 or min_cells < 1:
        raise ValueError(f"`min_reads` and `min_cells` must be at least 1, not {min_reads} and {min_cells}.")
    adata, junctions = resolve.splicing(data), resolve.modality(data, keys.JUNCTIONS)
    groups, rows = resolve.groups(data, groupby), resolve.rows(adata.obs_names, junctions, JUNCTION_SOURCE)
    deep = as_counts(junctions.X, JUNCTION_SOURCE) >= min_reads
    introns = _on_strands(junctions.var[_PLACE].assign(column=np.arange(junctions.n_vars)))
    exons = _on_strands(read_annotation(annotation).query("strand in ['+', '-']").drop_duplicates(_PLACE))
    if not is_in(exons["contig"], introns["contig"]).any():
        raise ValueError(
            f"{annotation} has the contigs {some(exons['chrom'].unique(), 3)}, but the junctions lie on "
            f"{some(introns['chrom'].unique(), 3)}. Give the annotation that the reads were aligned with."
        )
    spelling = introns.drop_duplicates("contig").set_index("contig")["chrom"]
    introns = introns[deep.getnnz(axis=0)[introns["column"]] > 0]
    of_events = adata.var.filter([keys.INCLUSION_JUNCTIONS, keys.EXCLUSION_JUNCTIONS]).items()
    known = pd.concat([introns, *(_on_strands(parse_junctions(joined)) for _, joined in of_events)])
    exons = exons[~_is_skipped(exons, known)]

    def reached(site: str, places: pd.Series) -> sparse.csc_matrix:
        """Flag, as cells x exons, where a junction with its `site` at the exon's place has enough reads."""
        links = exons[_LINE].assign(exon=np.arange(len(exons)), **{site: places}).merge(introns, on=[*_LINE, site])
        entries = (np.ones(len(links), bool), (links["column"], links["exon"]))
        return deep @ sparse.csc_matrix(entries, shape=(junctions.n_vars, len(exons)))

    covered = reached("end", exons["start"] - 1).multiply(reached("start", exons["end"] + 1))
    members = np.zeros((junctions.n_obs, len(groups.names)), np.int32)
    members[rows[rows >= 0]] = groups.codes[rows >= 0, None] == np.arange(len(groups.names))
    n_cells = (covered.T @ members).min(axis=1)
    kept = exons.assign(chrom=exons["contig"].map(spelling), n_cells=n_cells)[n_cells >= min_cells]
    if kept.empty:
        warn(
            f"No exon has {min_reads} reads at both ends in {min_cells} cells of every group. Lower `min_reads` or "
            "`min_cells`, leave out small groups, or check that the annotation is of the same genome."
        )
    table = kept.set_axis(junction_ids(*(kept[name] for name in _PLACE)))
    table = table.rename(columns={"start": "exon_start", "end": "exon_end"})
    return table[["chrom", "strand", "exon_start", "exon_end", keys.GENE_ID, keys.GENE_NAME, "n_cells"]]


def _on_strands(table: pd.DataFrame) -> pd.DataFrame:
    """Add the standard `contig`, and put a row of unknown strand on both."""
    table = table.astype({"chrom": str, "strand": str}).assign(contig=standard_contigs(table["chrom"]))
    sides = [table[table["strand"] != other].assign(strand=strand) for strand, other in ("+-", "-+")]
    return pd.concat(sides, ignore_index=True).sort_values(["contig", "start", "end"], ignore_index=True)


def _is_skipped(exons: pd.DataFrame, introns: pd.DataFrame) -> np.ndarray:
    # For each junction, how far the longest that shares its start, and the longest that shares its end, reach.
    introns = introns.assign(
        last=introns.groupby([*_LINE, "start"])["end"].transform("max").to_numpy(),
        first=introns.groupby([*_LINE, "end"])["start"].transform("min").to_numpy(),
    )
    before = pd.MultiIndex.from_frame(exons[_LINE].assign(end=exons["start"] - 1))
    after = pd.MultiIndex.from_frame(exons[_LINE].assign(start=exons["end"] + 1))
    last = introns.groupby([*_LINE, "end"])["last"].max().reindex(before).to_numpy()
    first = introns.groupby([*_LINE, "start"])["first"].min().reindex(after).to_numpy()
    return (last >= exons["end"].to_numpy()) | (first <= exons["start"].to_numpy())
