import gzip

import pytest

from scsplice.io._annotation import read_annotation

GTF = '#!genome x\n1\t.\texon\t5\t9\t.\t-\t.\t gene_id "G#1"; havana_gene "H"; transcript_id "T"; gene_name "NA";\n'


@pytest.mark.parametrize("text", [GTF, GTF.replace("\n", "\r\n"), "\ufeff" + GTF + "\n"])
def test_gtf(tmp_path, text):
    (tmp_path / "a.gtf").write_bytes(text.encode())
    rows = read_annotation(tmp_path / "a.gtf")[["chrom", "start", "gene_id", "transcript_id", "gene_name"]]
    assert rows.to_numpy().tolist() == [["1", 5, "G#1", "T", "NA"]]


def test_gff3_links_exons_through_their_parents(tmp_path):
    rows = [
        ("gene", "ID=gene:G;Name=a%3Bb;biotype=protein_coding"),
        ("mRNA", "ID=transcript:T;Parent=gene:G"),
        ("lnc_RNA", "ID=transcript:U;Parent=gene:G;biotype=retained_intron"),
        ("exon", "Parent=transcript:T,transcript:U"),
    ]
    text = "".join(f"1\t.\t{feature}\t5\t9\t.\t+\t.\t{attributes}\n###\n" for feature, attributes in rows)
    (tmp_path / "a.gff3").write_text(text + "##FASTA\n>1\nACGT\n")
    found = read_annotation(tmp_path / "a.gff3")[["gene_id", "gene_name", "transcript_id", "transcript_biotype"]]
    assert found.to_numpy().tolist() == [["G", "a;b", "T", "protein_coding"], ["G", "a;b", "U", "retained_intron"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gtf", b""),
        ("a.gtf", GTF.encode()[:25]),
        ("a.gtf", b">1\nACGT\n"),
        ("a.gtf.gz", gzip.compress(GTF.encode(), mtime=0)[:-20]),
    ],
)
def test_a_cut_or_wrong_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        read_annotation(tmp_path / name)
