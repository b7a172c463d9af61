"""Read the transcript counts that other tools made, from files or from memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import keys
from scsplice._core.checks import check_unique
from scsplice._core.container import new_mudata, storable
from scsplice._core.docs import shared_params
from scsplice._core.files import hidden_folder
from scsplice._core.messages import check_choice, logger, optional_library, some
from scsplice._core.names import is_in
from scsplice._core.rows import column_totals, row_sums, with_cells
from scsplice._core.store import record
from scsplice._events.transcripts.counts import READ, gene_numbers, gene_sums, ones_at, stacked_counts, sums
from scsplice._events.transcripts.joining import united_transcripts
from scsplice._events.transcripts.models import with_coded_genes
from scsplice.io._cell_names.chosen import RUN, Cells, cell_table, choose, wanted_cells
from scsplice.io._cell_names.samples import Offered, Wanted
from scsplice.io._expression.read import Expression, expression_of
from scsplice.io._junctions import spill
from scsplice.io._lazy import new_store, read_lazy, write_lazy
from scsplice.io._paths import File, Files, existing
from scsplice.io._tables.matrices import Axis
from scsplice.io._tables.read import begin_with
from scsplice.io._transcripts.annotation import check_match, filled_from, known_transcripts, with_genes, with_symbols
from scsplice.io._transcripts.files import Known, Sample, of_anndata, read_cell_files, read_sample
from scsplice.io._transcripts.layouts import PER_CELL, find_outputs
from scsplice.io._transcripts.values import counts_of

_UNASSIGNED = "undef"  # SiCeLoRe's molecules of a gene that fit several of its transcripts
_TALLIES = r"__|-$"  # IsoQuant's and wf-single-cell's reads of no transcript


@shared_params
def read_transcripts(
    path: Files,
    annotation: File | Mapping[str, File] | None = None,
    *,
    expression: Expression | None = None,
    cells: Cells | None = None,
    umi: bool | None = None,
    cells_in: Axis | None = None,
    store: File | None = None,
) -> MuData:
    """Read counts of whole transcripts, as the tools for long reads write them.

    Fractional counts are rounded by lot, in a way that keeps the totals. Normalised values are refused.

    Parameters
    ----------
    path
        A tool's folder or its file of counts; for several samples a list, a dict by name, or the folder above them.
        The tools are IsoQuant, FLAMES, oarfish, wf-single-cell, Bambu, pigeon, SiCeLoRe and lr-kallisto, and salmon,
        kallisto and RSEM with a file for each cell. A table, a Matrix Market file or an h5ad file will do too.
    annotation
        A GTF, GFF3 or refFlat file, or a table of transcript, gene and optionally symbol; or a dict of them by sample.
        It adds what the tool's own files do not say of genes and models. Events of exons need the models.
    expression
        The same cells' expression, in place of the sums by gene: an AnnData, or what :func:`read_expression` reads.
    {cells}
    umi
        Whether the counts are molecules. By default they are where the tool is known to count molecules, and are
        otherwise taken for reads.
    cells_in
        Whether a matrix has cells in its ``"rows"`` or ``"columns"``. It is needed only where nothing else shows it.
    store
        Folder for a new zarr store, which takes one sample at a time. The result is then lazy, as from
        :func:`read_lazy`.

    Returns
    -------
    `transcripts`, with the counts in `X`, `uns["umi"]`, and each transcript's gene and model in `var`; and `rna`, with
    their sums by gene. Several samples are named in `obs["run"]`, and their transcripts are joined by structure.

    Examples
    --------
    >>> import tempfile
    >>> table = pd.DataFrame({"transcript_id": ["t1", "t2"], "gene_id": "Pkm", "cell_1": [3, 1], "cell_2": [0, 2]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table.to_csv(f"{folder}/counts.csv", index=False)
    ...     sp.io.read_transcripts(f"{folder}/counts.csv", umi=True)["rna"].to_df()
            Pkm
    cell_1    4
    cell_2    2
    """
    check_choice("cells_in", cells_in, (None, "rows", "columns"))
    outputs = find_outputs(path)
    if isinstance(expression, str | PathLike):
        existing(expression)
    is_per_cell = all(output.layout == PER_CELL for output in outputs.values())
    names = ["cells"] if is_per_cell else list(outputs)
    annotations = dict(annotation) if isinstance(annotation, Mapping) else dict.fromkeys(names, annotation)
    annotations = {str(name): None if file is None else existing(file) for name, file in annotations.items()}
    if set(annotations) != set(names):
        raise ValueError(
            f"`annotation` names the samples {some(annotations)}, but they are {some(names)}. Give each one."
        )
    wanted, known = wanted_cells(cells, names), cache(known_transcripts)

    def samples() -> Iterator[tuple[str, Sample]]:
        for name in names:
            file = annotations[name]
            listed = Known(
                None if wanted is None else wanted.names, pd.Index([]) if file is None else known(file).index
            )
            sample = read_cell_files(outputs) if is_per_cell else read_sample(outputs[name], cells_in, listed)
            yield name, _counted(sample if umi is None else sample._replace(umi=umi), file, known)

    def build(scratch: Path | None) -> MuData:
        return _finished(*_joined(samples(), scratch), "read_transcripts", wanted, expression)

    if store is None:
        return build(None)
    optional_library("dask.array", "`store=`", package="dask[array]")
    with hidden_folder(new_store(store).parent.resolve()) as scratch:
        write_lazy(build(Path(scratch)), store)
    return read_lazy(store)


def from_transcripts(counts: AnnData, annotation: File | None = None, *, umi: bool = True) -> MuData:
    """Make a MuData from transcript counts in memory.

    Parameters
    ----------
    counts
        Cells x transcripts, which are left as they are. The layer `counts` is used if there is one, and `obs` and `var`
        are kept. Genes come from `var["gene_id"]`, or else from the annotation.
    annotation
        The transcripts' genes and models, as in :func:`read_transcripts`.
    umi
        Whether the counts are molecules. They are not if `counts.uns["umi"]` is false.

    Returns
    -------
    `transcripts` and `rna`, as from :func:`read_transcripts`.

    Examples
    --------
    >>> from anndata import AnnData
    >>> var = pd.DataFrame({"gene_id": ["Pkm", "Pkm"]}, index=["t1", "t2"])
    >>> sp.io.from_transcripts(AnnData(np.array([[3, 1], [0, 2]]), var=var))["rna"].shape
    (2, 1)
    """
    if not isinstance(counts, AnnData):
        raise TypeError(f"`counts` must be an AnnData of cells x transcripts, not {type(counts).__name__}.")
    sample = of_anndata(counts, "`counts`")
    sample = sample._replace(values=sample.values.copy(), umi=umi and (sample.umi is None or sample.umi))
    joined = _joined(
        [("counts", _counted(sample, None if annotation is None else existing(annotation), known_transcripts))], None
    )
    return _finished(*joined, "from_transcripts", None, None)


def _counted(sample: Sample, annotation: Path | None, known: Callable[[Path], pd.DataFrame]) -> Sample:
    """Give a sample its genes and models, and whole counts."""
    values, obs, var, source = sample.values, sample.obs, with_genes(sample.var), sample.source
    if 0 in values.shape:
        raise ValueError(f"{source} has no counts. Give cells x transcripts.")
    # IsoQuant puts the reads without a barcode into a group NA.
    is_tally, is_nobody = begin_with(var.index, _TALLIES), obs.index == "NA"
    if is_tally.any() or is_nobody.any():
        values, obs, var = values.tocsr()[~is_nobody][:, ~is_tally], obs[~is_nobody], var[~is_tally]
    is_unassigned = var.index == _UNASSIGNED
    var.index = pd.Index(np.where(is_unassigned, f"{_UNASSIGNED}:" + var[keys.GENE_ID].astype(str), var.index), object)
    check_unique(obs.index, "cell", source)
    check_unique(var.index, "transcript", source)

    if sample.models is not None:
        var = filled_from(var, known(sample.models))[0]
    if annotation is not None:
        var, matched = filled_from(var, known(annotation))
        if not matched.all():
            _check_orientation(obs.index, known(annotation).index, source)
            reads = column_totals(values)[~is_unassigned]
            check_match(var[~is_unassigned], matched[~is_unassigned], reads, annotation, known(annotation).index)
    elif var[keys.GENE_ID].isna().mean() > 0.5:
        raise ValueError(
            f"{source} does not say the genes of {some(var.index[var[keys.GENE_ID].isna()], 3)}. If these are "
            "transcripts, pass the GTF that they were counted against, or a transcript-to-gene table, as `annotation`."
        )
    counts = counts_of(values, gene_numbers(var), source)
    return sample._replace(values=counts, obs=obs, var=with_symbols(var), models=sample.models or annotation)


def _check_orientation(cells: pd.Index, known: pd.Index, source: str) -> None:
    if is_in(cells, known).mean() > 0.5:
        raise ValueError(
            f"{source} has the wrong orientation: its cells {some(cells, 3)} are transcripts. "
            "Transpose it, or say where a file has its cells with `cells_in`."
        )


def _joined(samples: Iterable[tuple[str, Sample]], scratch: Path | None) -> tuple[AnnData, Path | None]:
    """Unite the samples, and return the annotation too if one described them all.

    With a `scratch` folder their counts go there as they come, and `X` is lazy.
    """
    parts: dict[str, Sample] = {}
    for name, sample in samples:
        parts[name] = (
            sample._replace(values=spill.save(scratch / str(len(parts)), sample.values)) if scratch else sample
        )
        del sample
    units = {bool(sample.umi): sample for sample in parts.values()}
    if len(units) > 1:
        raise ValueError(
            f"{units[True].source} holds UMIs and {units[False].source} reads, which cannot be modelled together. "
            "Read them apart, or say which all hold with `umi=`."
        )
    if unsure := [sample.source for sample in parts.values() if sample.umi is None]:
        logger.warning(f"The counts of {unsure[0]} are taken for reads. If they are molecules, pass `umi=True`.")
    annotations = {sample.models and sample.models.resolve() for sample in parts.values()}
    described_by = annotations.pop() if len(annotations) == 1 else None
    tables = {name: sample.var for name, sample in parts.items()}
    var, places = united_transcripts(tables, one_annotation=described_by is not None)
    obs = pd.concat([sample.obs.dropna(axis=1, how="all") for sample in parts.values()])
    named = cell_table(list(obs.index), [name for name, sample in parts.items() for _ in sample.obs.index])
    obs = storable(obs.set_axis(named.index)).assign(**named)
    values = [sample.values for sample in parts.values()]
    del parts
    if scratch:
        for folder, own in zip(values, places, strict=True):
            np.save(folder / "indices.npy", own.astype(np.int32)[np.load(folder / "indices.npy")])
    counts = spill.by_junction(values, np.arange(len(var))) if scratch else stacked_counts(values, places, len(var))
    return AnnData(counts, obs=obs, var=with_coded_genes(var), uns={keys.UMI: True in units}), described_by


def _finished(
    adata: AnnData, described_by: Path | None, reader: str, wanted: Wanted | None, expression: Expression | None
) -> MuData:
    """Keep the wanted cells, and put transcripts and expression into one MuData."""
    if wanted is not None:
        runs = [adata.obs[RUN].to_numpy(object)] if RUN in adata.obs else []
        names, rows = choose(wanted, Offered(adata.obs_names, runs, lambda: row_sums(adata.X)))
        adata = with_cells(adata, rows, names)
    if expression is None:
        rna = gene_sums(adata)
    else:
        rna = expression_of(adata.obs_names, expression, umi=adata.uns[keys.UMI])
    if len(kept := np.flatnonzero(~adata.var_names.str.startswith(f"{_UNASSIGNED}:"))) < adata.n_vars:
        counts = sums(adata.X, ones_at(kept, np.arange(len(kept)), adata.n_vars, len(kept)))
        adata = AnnData(counts, obs=adata.obs, var=adata.var.iloc[kept].copy(), uns=adata.uns)
    record(adata, READ, tool=reader, params={"described_by": described_by, "n_transcripts": adata.n_vars})
    return new_mudata({keys.RNA: rna, keys.TRANSCRIPTS: adata})
