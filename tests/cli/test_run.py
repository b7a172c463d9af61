import json
import re
import signal
import subprocess
import sys

import mudata
import pandas as pd
import pytest
from scipy.io import mmwrite
from scipy.sparse import coo_matrix
from sklearn.metrics import adjusted_rand_score

import scsplice as sp
from scsplice.cli import main


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    sp.sim.write_star(sp.sim.simulate(n_cells=80, n_genes=90, n_groups=2, n_donors=6, delta_psi=0.6, rng=0), folder)
    return folder


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing is most of a small run, and the demo's test covers it."""
    monkeypatch.setattr("scsplice._report._page.draw_top_events", lambda *_: [])
    monkeypatch.setattr("scsplice.cli._run.save_figures", lambda *_: None)


def arguments(files, out, *more):
    return list(map(str, ["run", files / "star", "--gtf", files / "genes.gtf", "--out", out, *more]))


def table(out, name):
    return pd.read_csv(out / "tables" / f"{name}.tsv", sep="\t")


def test_the_demo_finds_most_planted_exons(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    printed = re.search(r"Found (\d+) of (\d+) planted exons.* (\d+) that were not", capsys.readouterr().out)
    found, planted, false = map(int, printed.groups())
    assert found > planted / 2
    assert false < 0.15 * found
    assert (table(tmp_path / "demo", "trend")["pval_adj"] < 0.05).sum() == found + false
    listed = json.loads((tmp_path / "demo" / "scsplice-run.json").read_text())["files"]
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
def test_without_groups_cells_are_clustered_on_expression(files, tmp_path):
    assert main(arguments(files, tmp_path, "--expression", files / "tpm.tsv", "--cells", files / "cells.tsv")) == 0
    cells = table(tmp_path, "cells")
    assert adjusted_rand_score(cells["leiden"], cells["group"]) > 0.9
    assert cells["coverage_rate"].notna().all()
    assert table(tmp_path, "autocorrelation")["pval_adj"].min() < 0.05
    rna = mudata.read_h5mu(tmp_path / "results.h5mu")["rna"]
    assert rna.to_df().sum(axis=1).tolist() == pytest.approx([1e6] * 80, rel=1e-3)


@pytest.mark.usefixtures("no_pictures")
def test_clusters_from_psi_are_called_circular(files, tmp_path, capsys):
    assert main(arguments(files, tmp_path)) == 0
    assert "p-values between them are circular" in capsys.readouterr().out
    assert "p-values between them are circular" in (tmp_path / "report.html").read_text(encoding="utf-8")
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
        (["--barcodes", "cells.tsv"], "is for BAM"),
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
    monkeypatch.chdir(shared / "formats" / "ggal")  # This stretch of the genome has junctions, but no event.
    assert main(["run", *given.split(), "--gtf", "genes.gtf", "--out", str(tmp_path)]) == 1
    assert re.search(rf"(?s)sp.io.{reader} .*error: No .* event was found", capsys.readouterr().err)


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
