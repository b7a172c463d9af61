import inspect
import json
import re
import signal
import subprocess
import sys

import mudata
import numba.extending
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from junction_files import SPLICED, A, C, write_bam, write_rows
from scipy.io import mmwrite
from scipy.sparse import coo_matrix
from sklearn.metrics import adjusted_rand_score

import scsplice as sp
from scsplice.cli import _compile, main


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    sp.sim.write_star(sp.sim.simulate(n_cells=80, n_genes=90, n_groups=2, n_donors=6, delta_psi=0.6, rng=0), folder)
    return folder


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing is most of a small run, and the demo's test covers it."""
    monkeypatch.setattr("scsplice.cli._run.draw_figures", lambda *_: [])


def arguments(files, out, *more):
    return list(map(str, ["run", files / "star", "--gtf", files / "genes.gtf", "--out", out, *more]))


def table(out, name):
    return pd.read_csv(out / "tables" / f"{name}.tsv", sep="\t")


def test_the_demo_finds_most_planted_exons(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    printed = re.search(r"Found (\d+) of (\d+) planted exons.* (\d+) that were not", capsys.readouterr().out)
    found, planted, false = map(int, printed.groups())
    assert (found >= 68, planted) == (True, 90)
    assert false < 0.15 * found
    assert (table(tmp_path / "demo", "trend")["pval_adj"] < 0.05).sum() == found + false
    listed = json.loads((tmp_path / "demo" / "scsplice-run.json").read_text())["files"]
    assert {"tables/markers.tsv", "tables/differential_hits.bed", "figures/differential_dotplot.png"} <= set(listed)
    assert {"report.html", "results.h5mu", "figures/differential_volcano.png", "input/genes.gtf"} <= set(listed)
    assert all((tmp_path / "demo" / name).stat().st_size for name in listed)


@pytest.mark.usefixtures("no_pictures")
def test_a_run_gives_what_the_functions_give(files, tmp_path, capsys):
    design = ["--cells", files / "cells.tsv", "--groupby", "group", "--replicate", "donor"]
    assert main(arguments(files, tmp_path, *design)) == 0
    assert re.search("Left out census.*no --expression", capsys.readouterr().out)

    mdata = sp.io.read_star(files / "star")
    sp.pp.find_events(mdata, files / "genes.gtf")
    mdata["splicing"].obs[["group", "donor"]] = pd.read_csv(files / "cells.tsv", sep="\t", index_col=0).iloc[:, [0, 2]]
    sp.tl.differential(mdata, "group", replicate="donor")
    columns = ["event", "delta_psi", "pval"]
    expected = sp.get.results(mdata, "differential")[columns]
    pd.testing.assert_frame_equal(table(tmp_path, "differential")[columns], expected, check_dtype=False)
    stored = sp.get.results(mudata.read_h5mu(tmp_path / "results.h5mu"), "differential")[columns]
    pd.testing.assert_frame_equal(stored, expected, check_dtype=False)


@pytest.mark.usefixtures("no_pictures")
def test_a_run_finds_the_donors_and_tests_within_cell_types(files, tmp_path):
    cells = pd.read_csv(files / "cells.tsv", sep="\t", index_col=0).assign(kind=["B", "T"] * 40)
    cells.to_csv(tmp_path / "cells.csv")
    design = ["--cells", tmp_path / "cells.csv", "--groupby", "group", "--within", "kind"]
    assert main(arguments(files, tmp_path / "out", *design)) == 0
    assert set(table(tmp_path / "out", "differential").query("pval_adj < 0.05")["within"]) == {"B", "T"}
    assert "The units are the samples in donor" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("no_pictures")
def test_without_groups_cells_are_clustered_on_expression(files, tmp_path):
    assert main(arguments(files, tmp_path, "--expression", files / "tpm.tsv", "--cells", files / "cells.tsv")) == 0
    cells = table(tmp_path, "cells")
    assert adjusted_rand_score(cells["leiden"], cells["group"]) > 0.9
    assert cells["coverage_rate"].notna().all()
    assert table(tmp_path, "autocorrelation")["pval_adj"].min() < 0.05
    rna = mudata.read_h5mu(tmp_path / "results.h5mu")["rna"]
    assert rna.to_df().sum(axis=1).tolist() == pytest.approx([1e6] * 80, rel=1e-3)


@pytest.mark.usefixtures("no_pictures")
def test_clusters_from_psi_are_tested_on_other_genes(files, tmp_path, capsys):
    assert main(arguments(files, tmp_path)) == 0
    assert "'psi_leiden' was made from Psi" in capsys.readouterr().err
    assert "as other genes find them" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "tables" / "autocorrelation.tsv").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--groupby", "group"], "--groupby needs --cells"),
        (["--cells", "cells.tsv", "--groupby", "gruop"], "Did you mean 'group'"),
        (["--cells", "cells.tsv", "--pseudotime", "donor"], "must be numeric"),
        (["--cells", "cells.tsv", "--groupby", "pseudotime"], "continuous"),
        (["--expression", "absent.tsv"], "absent.tsv"),
        (["--gtf", "cells.tsv"], "cells.tsv"),
        (["--cell-tag", "CB"], "--cell-tag cannot be used with the format 'star'"),
        (["--sample-key", "donor"], "--cells FILE.h5ad"),
        (["--out", "cells.tsv"], "is a file"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(files, tmp_path, capsys, monkeypatch, more, message):
    monkeypatch.chdir(files)
    assert main(arguments(files, tmp_path / "out", *more)) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("scsplice: error: ")
    assert message in last_line
    assert not list(tmp_path.iterdir())


def test_a_second_process_changes_no_file(files, tmp_path):
    more = ("--expression", files / "tpm.tsv", "--cells", files / "cells.tsv", "--groupby", "group")
    for name, assisted in (("alone", False), ("assisted", True)):
        assert main(arguments(files, tmp_path / name, *more), assisted=assisted) == 0
    written = [path.relative_to(tmp_path / "alone") for path in (tmp_path / "alone").glob("*/*")]
    assert {"figures/differential_heatmap.png", "tables/differential.tsv"} <= {path.as_posix() for path in written}
    for path in written:
        assert (tmp_path / "alone" / path).read_bytes() == (tmp_path / "assisted" / path).read_bytes(), path


def test_kernels_are_compiled_ahead_with_the_types_that_the_tests_give_them():
    mdata = sp.sim.simulate(n_cells=60, n_genes=60, n_groups=3, trajectory=True, rng=0)
    mdata["rna"].obsm["X_pca"] = mdata["splicing"].obs[["pseudotime"]].to_numpy()
    sp.pp.gaussian_neighbors(mdata)
    sp.tl.differential(mdata, "group"), sp.tl.kruskal(mdata, "group")
    sp.tl.trend(mdata, "pseudotime"), sp.tl.autocorrelation(mdata)
    modules = [each for each in vars(_compile).values() if inspect.ismodule(each)]
    kernels = [each for module in modules for each in vars(module).values() if numba.extending.is_jitted(each)]
    before = {kernel: list(kernel.signatures) for kernel in kernels}
    _compile.compile_tests()
    assert len(before) > 10
    assert before == {kernel: kernel.signatures for kernel in kernels}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_and_no_traceback(files, tmp_path, stop):
    command = [sys.executable, "-m", "scsplice", *arguments(files, tmp_path / "out")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        process.stderr.readline()
        assert list(tmp_path.iterdir())
        process.send_signal(stop)
        rest = process.stderr.read()
    assert process.returncode == 128 + stop
    assert "interrupted" in rest
    assert "Traceback" not in rest
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "reader"),
    [
        ("solo_droplet", "read_starsolo"),
        ("solo_smartseq/Solo.out", "read_starsolo"),
        ("star --expression star", "read_star"),
        ("star --format bam", "read_bam"),
        ("star/part1.bam star/part2.bam", "read_bam"),
        ("featurecounts --expression featurecounts/counts.txt", "read_junctions"),
    ],
)
def test_real_output_of_each_tool_is_read(shared, tmp_path, capsys, monkeypatch, given, reader):
    monkeypatch.chdir(shared / "formats" / "ggal")  # This stretch of the genome has junctions, but no such event.
    (tmp_path / "SE.ioe").write_text("event_id\nG;SE:Z:100-200:300-400:+\n")
    options = ["--gtf", "genes.gtf", "--events", str(tmp_path / "SE.ioe"), "--out", str(tmp_path)]
    assert main(["run", *given.split(), *options]) == 1
    assert re.search(rf"(?s)sp.io.{reader} .*error: Only 0 of the events' 3 junctions", capsys.readouterr().err)


@pytest.mark.usefixtures("no_pictures")
def test_droplet_counts_skip_census_and_bring_their_own_expression(files, tmp_path, capsys):
    simulated = sp.io.read_star(files / "star", expression=files / "tpm.tsv")
    junctions, rna, solo = simulated["junctions"], simulated["rna"], tmp_path / "run" / "Solo.out"
    barcodes = [f"{number:016b}".translate(str.maketrans("01", "AC")) for number in range(rna.n_obs)]
    introns = junctions.var[["chrom", "start", "end"]].assign(strand=junctions.var["strand"].cat.codes)
    for name, counts, features in (
        ("SJ/raw", junctions.X, introns.assign(motif=1, annotated=1, unique=9, multimapped=0, overhang=20)),
        ("Gene/filtered", (rna.X / 1000).astype(int), rna.var_names.to_frame().assign(name=rna.var_names, kind="Gene")),
    ):
        (solo / name).mkdir(parents=True)
        mmwrite(solo / name / "matrix.mtx", coo_matrix(counts.T))
        features.to_csv(solo / name / "features.tsv", sep="\t", header=False, index=False)
        (solo / name / "barcodes.tsv").write_text("\n".join(barcodes) + "\n")

    assert main(["run", str(solo.parent), "--gtf", str(files / "genes.gtf"), "--out", str(tmp_path / "out")]) == 0
    assert "Left out census, coverage_rate: UMI counts" in capsys.readouterr().out
    assert table(tmp_path / "out", "cells")["leiden"].nunique() == 2


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.filterwarnings("default:No observation passes")
def test_a_droplet_bam_keeps_the_listed_barcodes(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "formats")
    barcodes = pd.read_csv("bam_10x/barcodes.tsv.gz", header=None)[0]
    pd.DataFrame({"cell": barcodes, "half": barcodes.index % 2}).to_csv(tmp_path / "cells.csv", index=False)
    inputs = ["run", "bam_10x", "--gtf", "brie/events.gff3.gz", "--barcodes", "bam_10x/barcodes.tsv.gz"]
    assert main([*inputs, "--groupby", "half", "--cells", str(tmp_path / "cells.csv"), "--out", str(tmp_path)]) == 0
    assert set(table(tmp_path, "cells")["cell"]) == set(barcodes)


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("option", ["--cells", "--expression"])
def test_an_h5ad_brings_its_cells_clusters_and_graph(files, tmp_path, option):
    adata = sp.io.read_expression(files / "tpm.tsv")[:9:-1].copy()
    adata.obs["leiden"] = pd.read_csv(files / "cells.tsv", sep="\t", index_col=0)["group"].astype("category")
    adata.obs_names = "day0_" + adata.obs_names
    adata.obsm["X_pca"] = np.random.default_rng(0).normal(size=(adata.n_obs, 3))
    sc.pp.neighbors(adata, 7, method="gauss", transformer="sklearn")
    adata.write(tmp_path / "own.h5ad")
    assert main(arguments(files, tmp_path / "out", option, tmp_path / "own.h5ad")) == 0
    result = mudata.read_h5mu(tmp_path / "out" / "results.h5mu")
    assert list(result["splicing"].obs_names) == list(adata.obs_names)
    assert (result["rna"].obsp["connectivities"] != adata.obsp["connectivities"]).nnz == 0
    np.testing.assert_array_equal(result["rna"].obsm["X_pca"], adata.obsm["X_pca"])
    assert set(table(tmp_path / "out", "differential_by_group")["group"]) == set(adata.obs["leiden"])


def test_unknown_tags_are_named_by_the_commands_options(tmp_path, capsys):
    path = write_bam(tmp_path / "run.bam", [("r", 0, SPLICED, f"ZC:Z:{cell}") for cell in (A, C)])
    command = ["run", str(path), "--out", str(tmp_path / "out")]
    assert main(command) == 1
    assert re.search("pass 'ZC' as --cell-tag.* pass --cell-tag none", capsys.readouterr().err)
    main([*command, "--cell-tag", "ZC", "--umi-tag", "none"])
    assert "Reading with cell_tag='ZC' and umi_tag=None" in capsys.readouterr().err


def test_countless_clusters_stop_the_run(files, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("scsplice.cli._workflow._MOST_CLUSTERS", 1)
    assert main(arguments(files, tmp_path, "--expression", files / "tpm.tsv")) == 1
    assert "too few counts to be told apart" in capsys.readouterr().err


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.filterwarnings("default:No observation passes")
def test_cells_that_psi_cannot_tell_apart_still_get_a_report(shared, tmp_path, capsys):
    bam, gff = shared / "formats/bam_10x", shared / "formats/brie/events.gff3.gz"
    inputs = [bam / "neuron_1k.bam", "--barcodes", bam / "barcodes.tsv.gz", "--gtf", gff, "--out", tmp_path]
    assert main(["run", *map(str, inputs)]) == 0
    assert "Left out clustering: most cells have too few counts" in capsys.readouterr().out
    assert (tmp_path / "report.html").is_file()


@pytest.mark.usefixtures("no_pictures")
def test_without_a_gtf_there_are_tables_by_locus_and_with_one_by_gene(files, tmp_path):
    given = ["run", str(files / "star"), "--cells", str(files / "cells.tsv"), "--groupby", "group"]
    assert main([*given, "--expression", str(files / "tpm.tsv"), "--out", str(tmp_path / "bare")]) == 0
    events = table(tmp_path / "bare", "events")
    assert set(table(tmp_path / "bare", "differential_by_locus")["locus"]) == set(events["locus"])

    exons = events["inclusion_junctions"][:5].str.extract(r"(.+):(\d+)-(\d+):.,.+:(\d+)-(\d+):(.)").to_numpy()
    ids = [f"G;SE:{c}:{int(a) - 1}-{int(b) + 1}:{int(d) - 1}-{int(e) + 1}:{s}" for c, a, b, d, e, s in exons]
    (tmp_path / "SE.ioe").write_text("\n".join(["event_id", *ids]))
    assert main([*given, "--events", str(tmp_path / "SE.ioe"), "--out", str(tmp_path / "given")]) == 0
    assert table(tmp_path / "given", "events")["exon_start"].tolist() == events["exon_start"][:5].tolist()
    assert table(tmp_path / "given", "differential_by_gene")[["gene_id", "n_events"]].to_numpy().tolist() == [["G", 5]]


def test_cell_rangers_folder_gives_its_bam_file(tmp_path, capsys):
    write_bam(tmp_path / "outs/possorted_genome_bam.bam", [("r", 0, SPLICED, f"CB:Z:{A}-1 UB:Z:ACGT")])
    write_rows(tmp_path / "outs/filtered_feature_bc_matrix/matrix.mtx", [])
    main(["run", str(tmp_path / "outs"), "--out", str(tmp_path / "out")])
    assert "with sp.io.read_bam" in capsys.readouterr().err


def test_warnings_name_the_commands_options(tmp_path, capsys):
    path = write_rows(tmp_path / "x.tsv", [("junction", A, C), ("1:100:200:clu_1", 1, 2)])
    main(["run", str(path), "--out", str(tmp_path / "out")])
    assert re.search(r"(?s)pass --no-umi\..*with --coordinates exon\..*give --gtf,", capsys.readouterr().err)
