import gzip

import pandas as pd
import pytest

import scsplice as sp
from scsplice.io._genome import open_genome


def with_events(inclusion, exclusion):
    var = pd.DataFrame({"inclusion_junctions": inclusion, "exclusion_junctions": exclusion})
    return sp.io.from_counts([[1] * len(var)], [[1] * len(var)], var=var)


@pytest.mark.parametrize(("name", "strand"), [("genome", ""), ("genome_plus_valid", "+"), ("genome_minus_valid", "-")])
def test_outriggers_genomes(shared, name, strand):
    table = pd.read_csv(shared / "outrigger/validate/expected_splice_sites.tsv", sep="\t").sort_values("intron_start")
    table["id"] = [f"{row.chrom}:{row.intron_start}-{row.intron_end}:{row.strand}" for row in table.itertuples()]
    events = table.groupby("event").agg({"id": ",".join, "motif": ",".join, "strand": "first"})
    mdata = with_events(events["id"], events["id"])
    sp.pp.validate_splice_sites(mdata, shared / f"outrigger/validate/{name}.fasta")
    var = mdata["splicing"].var
    assert var["valid_splice_sites"].tolist() == (events["strand"] == strand).tolist()
    assert strand or var["splice_sites"].tolist() == (events["motif"] + "," + events["motif"]).tolist()


def test_soft_masked_gzipped_genome_gets_no_index(tmp_path):
    path = tmp_path / "genome.fa.gz"
    path.write_bytes(gzip.compress(b">chr1 text\nAActAAacAA\n"))
    junctions = ["1:3-8:-", "1:3-8:+", "1:3-8:."]
    mdata = with_events(junctions, junctions)
    sp.pp.validate_splice_sites(mdata, path)
    assert mdata["splicing"].var["valid_splice_sites"].tolist() == [True, False, True]
    with open_genome(path) as genome:
        assert genome.fetch(["1", "1"], [-1, 8], [3, 12], ["+", "-"]) == ["NNAAC", "NNTTG"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("junction", ["2:3-8:+", "1:30-80:+", "1:3-8:+"])
def test_another_genome_is_refused(tmp_path, junction):
    (tmp_path / "other.fa").write_text(">1\nAAAAAAAAAA\n")
    with pytest.raises(ValueError, match=r"other\.fa"):
        sp.pp.validate_splice_sites(with_events([junction] * 30, [junction] * 30), tmp_path / "other.fa")
