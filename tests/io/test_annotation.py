import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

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


def write(path, rows):
    path.write_text("".join(f"1\t.\t{kind}\t{start}\t{end}\t.\t+\t.\t{text}\n" for kind, start, end, text in rows))
    return path


def described(path, *columns):
    return read_annotation(path)[list(columns)].astype(object).drop_duplicates().to_numpy().tolist()


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ('gene_id "G"; transcript_id "T"; gene_name "PIP1;2";', "PIP1;2"),
        ('note "a; gene_id X; gene_name Y; b"; gene_name "N"; x "1"; y "2"; transcript_id "T"; gene_id "G";', "N"),
        ('gene_id "G"; gene_symbol "Dscam1"; transcript_id "T";', "Dscam1"),
        ('gene_id "G"; transcript_id "T"; gene "other"; gene_name "N";', "N"),
        ('gene_id "G"; transcript_id "T"; gene_name ""; ref_gene_name "N";', "N"),
        ('gene_id "G"; transcript_id "T"; Gene_Symbol "N";', "N"),
        ("gene_id G; transcript_id T; gene_name N", "N"),
        ('"gene_id ""G""; transcript_id ""T""; gene_name ""N"";"', "N"),
    ],
)
def test_attributes_however_they_are_written(tmp_path, attributes, name):
    path = write(tmp_path / "a.gtf", [("exon", 5, 9, attributes)])
    assert described(path, "gene_id", "transcript_id", "gene_name") == [["G", "T", name]]


@given(st.text("ab;= #", min_size=1, max_size=8), st.permutations(range(4)))
def test_a_quoted_value_may_hold_anything(tmp_path_factory, name, order):
    fields = ['gene_id "G"', 'transcript_id "T"', f'gene_name "{name}"', "level 2"]
    path = write(tmp_path_factory.mktemp("gtf") / "a.gtf", [("exon", 5, 9, "; ".join(fields[at] for at in order))])
    assert described(path, "gene_id", "transcript_id", "gene_name") == [["G", "T", name]]


@pytest.mark.parametrize("named", range(6))
def test_any_row_may_name_the_gene(tmp_path, named):
    rows = [("gene", 1, 50, ""), ("transcript", 1, 50, "T"), ("exon", 1, 9, "T"), ("exon", 21, 29, "T")]
    rows += [("exon", 41, 50, "T"), ("exon", 1, 50, "U")]
    texts = [
        f'gene_id "G"; transcript_id "{row[3]}";' + ' gene_name "N";' * (at == named) for at, row in enumerate(rows)
    ]
    path = write(tmp_path / "a.gtf", [(*row[:3], text) for row, text in zip(rows, texts, strict=True)])
    assert described(path, "feature", "gene_id", "gene_name") == [["exon", "G", "N"]]


@pytest.mark.parametrize("text", ['gene_id "{0}"; transcript_id "{0}";', 'transcript_id "{0}";', "Parent={0}"])
def test_isoforms_that_are_their_own_genes_are_grouped(tmp_path, text):
    exons = [("B", 1, 9), ("B", 21, 29), ("A", 3, 9), ("C", 21, 35), ("D", 25, 60)]
    path = write(tmp_path / "a.gtf", [("exon", start, end, text.format(name)) for name, start, end in exons])
    assert described(path, "transcript_id", "gene_id") == [["B", "A"], ["A", "A"], ["C", "A"], ["D", "D"]]


def test_genes_that_share_an_exon_stay_apart(tmp_path):
    path = write(tmp_path / "a.gtf", [("exon", 1, 9, f'gene_id "G{n}"; transcript_id "G{n}.1";') for n in (1, 2)])
    assert described(path, "gene_id") == [["G1"], ["G2"]]


def test_refseqs_two_formats_agree(tmp_path):
    kinds = {"NM_1.1": ("A", "mRNA"), "NR_2.1": ("A", "transcript"), "MIR": ("M", "miRNA")}
    genes = {"A": "protein_coding", "M": "miRNA"}
    gtf = [
        ("gene", 1, 9, f'gene_id "{g}"; transcript_id ""; gene "{g}"; gene_biotype "{t}"; ') for g, t in genes.items()
    ]
    gff = [("gene", 1, 9, f"ID=gene-{g};Name={g};gbkey=Gene;gene={g};gene_biotype={t}") for g, t in genes.items()]
    gff.append(("primary_transcript", 1, 9, "ID=rna-NR_3.1;Parent=gene-M;gbkey=precursor_RNA"))
    for name, (gene, kind) in kinds.items():
        gtf.append(("exon", 1, 9, f'gene_id "{gene}"; transcript_id "{name}"; transcript_biotype "{kind}"; '))
        parent = "rna-NR_3.1" if kind == "miRNA" else f"gene-{gene}"
        gff += [(kind, 1, 9, f"ID=rna-{name};Parent={parent};gbkey=x"), ("exon", 1, 9, f"Parent=rna-{name}")]
    for path in (write(tmp_path / "a.gtf", gtf), write(tmp_path / "a.gff", gff)):
        assert described(path, "gene_id", "gene_name", "gene_biotype", "transcript_id", "transcript_biotype") == [
            ["A", "A", "protein_coding", "NM_1.1", "protein_coding"],
            ["A", "A", "protein_coding", "NR_2.1", "transcript"],
            ["M", "M", "miRNA", "MIR", "miRNA"],
        ]


@pytest.mark.parametrize("attributes", ['gene_id "G"; transcript_id "T";', "ID=T;Parent=T"])
def test_no_cut_within_the_last_transcript_passes_in_silence(tmp_path, caplog, attributes):
    rows = [("transcript", 1, 50, attributes), ("exon", 1, 9, attributes), ("exon", 41, 50, attributes)]
    whole = write(path := tmp_path / "a.gtf", rows).read_bytes()
    read_annotation(path)
    assert not caplog.text
    for size in range(whole.rindex(b"\n", 0, -1) - 3, len(whole)):
        path.write_bytes(whole[:size])
        caplog.clear()
        try:
            read_annotation(path)
            said = caplog.text
        except ValueError as error:
            said = str(error)
        assert "a.gtf" in said
