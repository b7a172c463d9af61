import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
import pytest
import scanpy as sc
from anndata import AnnData
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import mmread
from transcript_files import cells_of, models, write, write_as, write_gtf, write_mtx

import scsplice as sp

TABLE = models()
HOLDS_UMIS = {
    **dict.fromkeys(
        ["isoquant", "flames", "wf-single-cell", "bambu", "pigeon", "pigeon with colons", "sicelore"], True
    ),
    **dict.fromkeys(["isoquant linear", "isoquant 3", "oarfish", "lr-kallisto", "salmon", "h5ad"], False),
}


@pytest.fixture
def gtf(tmp_path):
    return write_gtf(tmp_path / "genes.gtf", TABLE)


def assert_same_counts(mdata, adata):
    found = mdata["transcripts"].to_df()
    assert found.shape == adata.shape
    np.testing.assert_array_equal(found.loc[adata.obs_names, adata.var_names], adata.X)
    by_gene = adata.to_df().T.groupby(adata.var["gene_id"], observed=True).sum().T
    np.testing.assert_array_equal(mdata["rna"].to_df().loc[by_gene.index, by_gene.columns], by_gene)


@pytest.mark.parametrize("tool", HOLDS_UMIS)
def test_each_layout_gives_its_counts_genes_models_and_unit(tool, tmp_path, gtf):
    adata = cells_of(TABLE, len(TABLE))  # Square, so that only the layout tells which way round it lies
    has_models = write_as(tool, tmp_path / "out", adata, TABLE)
    mdata = sp.io.read_transcripts(tmp_path / "out", None if has_models else gtf)
    assert_same_counts(mdata, adata)
    assert mdata["transcripts"].uns["umi"] is HOLDS_UMIS[tool]
    expected = [",".join(f"{start}-{end}" for start, end in exons) for exons in TABLE["exons"]]
    assert mdata["transcripts"].var.loc[TABLE.index, "exons"].tolist() == expected


@pytest.mark.parametrize("turned", [False, True])
def test_a_plain_table_lies_either_way_and_takes_genes_from_a_table(turned, tmp_path):
    adata = cells_of(TABLE)
    (adata.to_df().T if turned else adata.to_df()).to_csv(tmp_path / "counts.csv")
    adata.var.to_csv(tmp_path / "t2g.tsv", sep="\t", header=False)
    assert_same_counts(sp.io.read_transcripts(tmp_path / "counts.csv", tmp_path / "t2g.tsv"), adata)
    with pytest.raises(ValueError, match="does not say the genes"):
        sp.io.read_transcripts(tmp_path / "counts.csv")


def test_unclear_orientation_is_refused_unless_something_shows_it(tmp_path, gtf):
    adata = cells_of(TABLE, len(TABLE))
    adata.obs_names = [f"x{number}" for number in range(adata.n_obs)]
    write_mtx(tmp_path / "m/matrix.mtx", adata.X, {"features.tsv": adata.var_names}, {"barcodes.tsv": adata.obs_names})
    with pytest.raises(ValueError, match="orientation is unclear"):
        sp.io.read_transcripts(tmp_path / "m", gtf)
    assert_same_counts(sp.io.read_transcripts(tmp_path / "m", gtf, cells_in="rows"), adata)
    adata.to_df().to_csv(tmp_path / "counts.csv")
    with pytest.raises(ValueError, match="which are the cells"):
        sp.io.read_transcripts(tmp_path / "counts.csv")
    assert_same_counts(sp.io.read_transcripts(tmp_path / "counts.csv", gtf), adata)
    with pytest.raises(ValueError, match="wrong orientation"):
        sp.io.from_transcripts(adata.T, gtf)


def test_unassigned_molecules_count_for_the_gene_alone(tmp_path):
    rows = ["geneId transcriptId nbExons AAAACCCC CCCCGGGG", "Pkm t1 3 2 0", "Pkm undef na 5 1", "Clta undef na 1 1"]
    mdata = sp.io.read_transcripts(write(tmp_path / "S_isomatrix.txt", "\n".join(rows).replace(" ", "\t")))
    assert mdata["transcripts"].to_df().to_dict("list") == {"t1": [2, 0]}
    assert mdata["rna"].to_df().to_dict("list") == {"Pkm": [7, 1], "Clta": [1, 1]}


def test_refflat_counts_from_zero_and_versions_do_not_matter(tmp_path):
    rows = [
        "A\tENST000000001\tchr1\t-\t99\t400\t149\t350\t2\t99,299,\t200,400,",
        "A\tNM_000002.1\tchr1\t-\t99\t200\t200\t200\t1\t99,\t200,",
    ]
    adata = AnnData(np.ones((2, 2)), var=pd.DataFrame(index=["ENST000000001.7|x", "NM_000002.4"]))
    var = sp.io.from_transcripts(adata, write(tmp_path / "refFlat.txt", "\n".join(rows)))["transcripts"].var
    assert var[["exons", "cds_start", "cds_end"]].to_numpy().tolist() == [
        ["100-200,300-400", 150, 350],
        ["100-200", 0, 0],
    ]


def test_an_annotation_must_match_unless_it_is_of_some_genes(tmp_path):
    adata = cells_of(TABLE)
    with pytest.raises(ValueError, match=r"other\.gtf does not match"):
        sp.io.from_transcripts(adata, write_gtf(tmp_path / "other.gtf", TABLE.rename(index=str.upper)))
    part = write_gtf(tmp_path / "part.gtf", TABLE[:4])
    assert sp.io.from_transcripts(adata, part)["transcripts"].var["exons"].count() == 4
    with pytest.raises(ValueError, match=r"part\.gtf does not match"):
        sp.io.from_transcripts(AnnData(adata.X, var=adata.var[[]]), part)


def test_a_transcript_without_a_gene_is_its_own(tmp_path):
    adata = cells_of(TABLE)
    mdata = sp.io.from_transcripts(AnnData(adata.X, var=adata.var[[]]), write_gtf(tmp_path / "a.gtf", TABLE[1:]))
    assert mdata["rna"].X.sum() == adata.X.sum()
    assert mdata["rna"].n_vars == TABLE["gene_id"].nunique() + 1
    sp.pp.find_events(mdata)
    mdata.write(tmp_path / "all.h5mu")


def scaled(adata, total=None, log=False, n_kept=None):
    sc.pp.normalize_total(adata, target_sum=total)
    return AnnData(np.log1p(adata.X) if log else adata.X, var=adata.var)[:, :n_kept]


@pytest.mark.parametrize(
    "change",
    [
        lambda adata: scaled(adata, 1e6),
        lambda adata: AnnData(np.rint(scaled(adata, 1e6).X), var=adata.var),
        scaled,
        lambda adata: scaled(adata, 1e4, n_kept=100),
        lambda adata: scaled(adata, 1e4, log=True),
        lambda adata: scaled(adata, 1e4, log=True, n_kept=100),
        lambda adata: AnnData(np.log2(adata.X + 1), var=adata.var),
        lambda adata: sc.pp.log1p(adata) or adata,
        lambda adata: sc.pp.scale(adata) or adata,
        lambda adata: AnnData(
            adata.X / (adata.X @ np.equal.outer(*[adata.var["gene_id"].to_numpy()] * 2)).clip(1), var=adata.var
        ),
    ],
)
def test_normalised_values_are_refused(change):
    adata = cells_of(models(8), mean=1.0)
    adata.X = adata.X.astype(np.float32)
    with pytest.raises(ValueError, match="normalised"):
        sp.io.from_transcripts(change(adata))


def test_the_layer_of_counts_is_taken_and_the_input_stays():
    adata = cells_of(TABLE)
    logged = AnnData(
        np.log1p(adata.X), adata.obs, adata.var, layers={"counts": sparse.csc_matrix(adata.X, dtype="int32")}
    )
    mdata = sp.io.from_transcripts(logged)
    assert_same_counts(mdata, adata)
    assert not np.shares_memory(mdata["transcripts"].X.data, logged.layers["counts"].data)
    assert list(logged.var) == ["gene_id"]
    assert mdata["transcripts"].obs["group"].equals(adata.obs["group"])


@example(455, 0.05)
@given(st.integers(0, 1000), st.sampled_from([0.05, 0.5, 5.0]))
def test_fractions_keep_the_totals_of_each_transcript_and_of_each_cells_gene(seed, evenness):
    rng = np.random.default_rng(seed)
    molecules = rng.poisson(1.5, (400, 3))
    values = (molecules[..., None] * rng.dirichlet(evenness * np.arange(1, 5), (400, 3))).reshape(400, 12)
    var = pd.DataFrame({"gene_id": np.repeat(list("abc"), 4)}, list("ABCDEFGHIJKL"))
    mdata = sp.io.from_transcripts(AnnData(values, var=var))
    counts = mdata["transcripts"].X.toarray()
    np.testing.assert_array_equal(mdata["rna"].X.toarray(), molecules)
    assert np.abs(counts - values).max() < 1
    assert np.abs(counts.sum(axis=0) - values.sum(axis=0)).max() < 6


def test_small_fractions_stay_in_the_cells_that_have_them():
    values = np.tile([[0.3, 0.02], [0.01, 0.02]], (2000, 1))
    var = pd.DataFrame({"gene_id": "g"}, ["a", "b"])
    counts = sp.io.from_transcripts(AnnData(values, var=var))["transcripts"].X.toarray()
    np.testing.assert_allclose([counts[::2].sum(axis=0), counts[1::2].sum(axis=0)], [[600, 40], [20, 40]], atol=15)


def renumbered(seed, shift=0):
    """Return the models as another run of PacBio's tools names them, with ends that differ a little."""
    table = TABLE.sample(frac=1, random_state=seed).assign(truth=lambda table: table.index)
    table["gene_id"] = [f"PB.{number + 1}" for number in pd.factorize(table["gene_id"])[0]]
    table["exons"] = [[(exons[0][0] + shift, exons[0][1]), *exons[1:]] for exons in table["exons"]]
    return table.set_axis(table["gene_id"] + "." + (table.groupby("gene_id").cumcount() + 1).astype(str)).rename_axis(
        None
    )


@pytest.mark.parametrize("how", ["at once", "lazily", "concat"])
def test_samples_join_by_structure(how, tmp_path):
    tables = {"a": renumbered(1), "b": renumbered(2, shift=9)[1:]}
    expected = []
    for seed, (name, table) in enumerate(tables.items()):
        write_as("pigeon", tmp_path / name, adata := cells_of(table, seed=seed), table)
        expected.append(adata.to_df().set_axis(table["truth"], axis=1))
    if how == "concat":
        parts = {name: sp.pp.find_events(sp.io.read_transcripts(tmp_path / name), copy=True) for name in tables}
        mdata = sp.concat(parts, label="run")
    else:
        mdata = sp.io.read_transcripts(tmp_path, store=tmp_path / "all.zarr" if how == "lazily" else None)
        sp.pp.find_events(mdata)
    found, genes, rest = (
        each.compute() if how == "lazily" else each
        for each in (mdata["transcripts"].X, mdata["rna"].X, mdata["splicing"].layers["exclusion"])
    )
    expected = pd.concat(expected).fillna(0)[tables["a"]["truth"]]
    np.testing.assert_array_equal(found.toarray(), expected)
    assert mdata["transcripts"].obs["run"].tolist() == ["a"] * 60 + ["b"] * 60
    by_gene = expected.T.groupby(tables["a"]["gene_id"].to_numpy()).sum().T
    np.testing.assert_array_equal(genes.toarray(), by_gene[mdata["rna"].var_names])
    rows = mdata["splicing"].var.reset_index().query("type == 'TX'")
    own = expected.set_axis(tables["a"].index, axis=1)[rows["transcript_id"]]
    np.testing.assert_array_equal(rest.toarray()[:, rows.index], by_gene[rows["gene_id"]].to_numpy() - own)


def test_numbered_ids_are_not_joined_without_their_models(tmp_path):
    for seed, name in enumerate("ab"):
        table = renumbered(seed)
        write_as(
            "sicelore", tmp_path / name, cells_of(table.assign(gene_id=TABLE["gene_id"][table["truth"]].values)), table
        )
        write_gtf(tmp_path / f"{name}.gtf", table)
    for annotation in (None, tmp_path / "a.gtf"):
        with pytest.raises(ValueError, match="other transcripts in each sample"):
            sp.io.read_transcripts(tmp_path, annotation)
    assert sp.io.read_transcripts(tmp_path, {name: tmp_path / f"{name}.gtf" for name in "ab"})[
        "transcripts"
    ].n_vars == len(TABLE)


def test_a_filtered_transcript_is_not_taken_for_absent():
    whole, part = (sp.io.from_transcripts(cells_of(TABLE, seed=seed)) for seed in (0, 1))
    part = part[:, part.var_names != TABLE.index[0]].copy()
    assert sp.concat([whole, part])["transcripts"].var_names.tolist() == TABLE.index[1:].tolist()


def test_umis_and_reads_do_not_mix(tmp_path, gtf):
    for tool in ("sicelore", "oarfish"):
        write_as(tool, tmp_path / tool, cells_of(TABLE), TABLE)
    paths = {tool: tmp_path / tool for tool in ("sicelore", "oarfish")}
    with pytest.raises(ValueError, match="cannot be modelled together"):
        sp.io.read_transcripts(paths, gtf)
    assert sp.io.read_transcripts(paths, gtf, umi=True)["transcripts"].n_obs == 120


@pytest.mark.parametrize("reverse", [False, True])
def test_cells_are_chosen_and_attached_though_pigeon_reverses_barcodes(reverse, tmp_path):
    adata = cells_of(TABLE)
    write_as("pigeon", tmp_path, adata, TABLE)
    mine = AnnData(adata.X[:9:-1], var=pd.DataFrame(index=[f"g{at}" for at in range(adata.n_vars)]))
    turned = [
        name[::-1].translate(str.maketrans("ACGT", "TGCA")) if reverse else name for name in adata.obs_names[:9:-1]
    ]
    mine.obs_names = [f"{name}-1" for name in turned]
    attached = sp.pp.attach(sp.pp.find_events(sp.io.read_transcripts(tmp_path), copy=True), mine, copy=True)
    for mdata in (sp.io.read_transcripts(tmp_path, cells=mine), attached):
        assert mdata["transcripts"].obs_names.equals(mine.obs_names)
        np.testing.assert_array_equal(mdata["transcripts"].X.toarray(), mine.X)


def test_real_files_keep_their_totals(shared):
    folder = shared / "long_reads"
    bambu = sp.io.read_transcripts(folder / "bambu")["transcripts"]
    np.testing.assert_array_equal(
        bambu.X.toarray(), mmread(folder / "bambu/combined_counts_transcript.mtx", spmatrix=True).T.toarray()
    )
    assert bambu.var["exons"].notna().all()
    with pytest.raises(ValueError, match="normalised"):
        sp.io.read_transcripts(folder / "bambu/combined_EM_CPM_transcript.mtx")
    isosceles = sp.io.read_transcripts(folder / "isosceles", folder / "isosceles/transcripts.gtf.gz")["transcripts"]
    fractions = mmread(folder / "isosceles/matrix.mtx.gz", spmatrix=True)
    np.testing.assert_allclose(np.ravel(isosceles.X.sum(axis=0)), np.ravel(fractions.sum(axis=1)), atol=5)


@pytest.mark.parametrize(
    ("tool", "file", "column"),
    [
        ("salmon", "{}/quant.sf.gz", "NumReads"),
        ("kallisto", "{}/abundance.tsv.gz", "est_counts"),
        ("rsem", "{}.isoforms.results.gz", "expected_count"),
    ],
)
def test_real_files_of_single_cells_give_reads(tool, file, column, shared):
    folder = shared / "formats/quant"
    adata = sp.io.read_transcripts(folder / tool, folder / "tx2gene.tsv.gz")["transcripts"]
    assert not adata.uns["umi"]
    for cell in ("SRR1039508", "SRR1039509"):
        expected = pd.read_csv(folder / tool / file.format(cell), sep="\t")[column]
        assert np.abs(adata.to_df().loc[cell].to_numpy() - expected).max() < 1


def test_isoquants_own_output(shared, tmp_path):
    program = Path(os.environ.get("SCSPLICE_PEERS", Path(__file__).parents[2] / ".venv-peers"), "isoquant/bin/isoquant")
    if not program.exists() or sys.platform != "linux":
        pytest.skip("needs IsoQuant, from benchmarks/install_peers.sh")
    shutil.copyfile(shared / "long_reads/bam/sicelore_clta.BC_U8.bam", tmp_path / "a.bam")
    pysam.index(str(tmp_path / "a.bam"))
    write(tmp_path / "genome.fa", ">4\n" + ("A" * 99 + "\n") * 450_000)
    lines = pd.read_csv(shared / "long_reads/lebrigand/chr4.ensembl.gtf.gz", sep="\0", header=None, quoting=3)[0]
    write(tmp_path / "a.gtf", "\n".join(lines[lines.str.contains('"Clta"')]))
    options = "-r genome.fa -g a.gtf --complete_genedb --bam a.bam -d nanopore -t 1 -p S -o out -m tenX_v2 "
    options += "--split_molecules false --barcoded_bam --barcode_tag BC --umi_tag U8 --counts_format matrix mtx "
    options += "--analysis quantification transcript_discovery"
    subprocess.run(
        [program, *options.split()],
        cwd=tmp_path,
        env=os.environ | {"HOME": str(tmp_path)},
        check=True,
        capture_output=True,
    )
    stem = tmp_path / "out/S/S.discovered_transcript_grouped_barcode_counts"
    expected = pd.read_csv(f"{stem}.tsv", sep="\t", index_col=0).T
    for path in (tmp_path / "out", f"{stem}.tsv", f"{stem}.linear.tsv"):
        adata = sp.io.read_transcripts(path)["transcripts"]
        np.testing.assert_array_equal(adata.to_df().loc[expected.index, expected.columns], expected)
        assert adata.uns["umi"]
        assert set(adata.var["gene_name"]) == {"Clta"}
    with pytest.raises(ValueError, match="normalised"):
        sp.io.read_transcripts(str(stem).replace("_counts", "_tpm.tsv"), tmp_path / "a.gtf")
