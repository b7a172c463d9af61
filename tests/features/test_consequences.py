"""Frames and decay, against Biopython's translation of transcripts that are put together as text."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from Bio.Seq import reverse_complement, translate
from toy_genes import CODONS, coding, random_text, with_psi

import scsplice as sp

N_GENES = 120
# The parts of a gene that each form has. The annotation has the exclusion alone, which is 0, 4 and 6.
INCLUSIONS = {"SE": (0, 2, 4, 6), "A5SS": (0, 1, 4, 6), "RI": (0, 1, 2, 3, 4, 6)}


def gene_parts(rng):
    """Return an exon, an intron in three parts, an exon, an intron and the last exon."""
    cds = "ATG" + coding(random_text(rng, 100, CODONS))
    first, second = np.sort(rng.choice(np.arange(10, 290), 2, replace=False))
    new = [random_text(rng, rng.integers(4, 40), letters) for letters in rng.choice(["ACGT", "ACG"], 3)]
    last = cds[second:] + "TAA" + random_text(rng, 60)
    return ["C" * 20 + cds[:first], *new, cds[first:second], random_text(rng, 80), last]


def expected(parts, kept):
    mrna, added = "".join(parts[at] for at in kept)[20:], sum(len(parts[at]) for at in kept if at in (1, 2, 3))
    protein = translate(mrna[: len(mrna) // 3 * 3])
    stop = 3 * protein.find("*")
    frame = "shifted" if added % 3 else "stop gained" if stop < 303 + added else "kept"
    return frame, np.nan if stop < 0 else float(len(mrna) - len(parts[6]) - (stop + 3) > 50)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("genes")
    fasta, gtf, rows = [], [], []
    for number in range(N_GENES):
        parts, strand, kind = gene_parts(rng), "+-"[number % 2], list(INCLUSIONS)[number % 3]
        sense, ends = "".join(parts), np.cumsum([len(part) for part in parts])
        spans = [(end - len(part) + 1, end) for part, end in zip(parts, ends, strict=True)]

        def placed(start, end, size=len(sense), strand=strand):  # noqa: B008
            return (start, end) if strand == "+" else (size + 1 - end, size + 1 - start)

        def junctions(kept, spans=spans, number=number, strand=strand):
            gaps = [placed(spans[a][1] + 1, spans[b][0] - 1) for a, b in pairwise(kept[:-1]) if b > a + 1]
            return ",".join(f"{number + 1}:{start}-{end}:{strand}" for start, end in sorted(gaps))

        fasta.append(f">{number + 1}\n{sense if strand == '+' else reverse_complement(sense)}\n")
        cds = [(21, spans[0][1]), spans[4], (spans[6][0], spans[6][1] - 63)]
        for feature, own in (("exon", [spans[0], spans[4], spans[6]]), ("CDS", cds)):
            names = f'gene_id "G{number}"; transcript_id "T{number}";'
            gtf += [
                "chr{}\t.\t{}\t{}\t{}\t.\t{}\t.\t{}\n".format(number + 1, feature, *placed(*span), strand, names)
                for span in own
            ]
        frame, nmd = expected(parts, INCLUSIONS[kind])
        inclusion = junctions(INCLUSIONS[kind]) or f"{number + 1}:1-2:{strand}"
        rows.append([kind, *placed(*spans[2]), inclusion, junctions((0, 4, 6)), frame, nmd])
    (folder / "genome.fa").write_text("".join(fasta))
    (folder / "genes.gtf").write_text("".join(gtf))
    columns = ["type", "exon_start", "exon_end", "inclusion_junctions", "exclusion_junctions", "frame", "nmd"]
    return folder, pd.DataFrame(rows, [f"event{number}" for number in range(N_GENES)], columns)


@pytest.mark.parametrize("has_strands", [True, False])
def test_novel_forms_are_read_as_biopython_reads_them(toy, has_strands):
    folder, truth = toy
    adata = with_psi(truth if has_strands else truth.replace(r":[+-](,|$)", r":.\1", regex=True))
    sp.pp.annotate_consequences(adata, folder / "genome.fa", folder / "genes.gtf")
    var = adata.var
    assert set(truth["frame"]) == {"kept", "shifted", "stop gained"}
    assert var["frame_inclusion"].tolist() == truth["frame"].tolist()
    np.testing.assert_array_equal(var["nmd_inclusion"], truth["nmd"])
    assert (set(var["frame_exclusion"]), set(var["nmd_exclusion"])) == ({"kept"}, {0})
    assert ((var["consequence"] == "NMD on inclusion") == (truth["nmd"] == 1)).all()
    assert ((var["consequence"] == "in frame") == (truth["frame"] == "kept")).all()
    is_micro = (truth["type"] == "SE") & (truth["exon_end"] - truth["exon_start"] < 27)
    np.testing.assert_array_equal(var["microexon"], is_micro)


def test_without_a_genome_unread_codons_leave_doubt(toy):
    folder, truth = toy
    adata = with_psi(truth)
    sp.pp.annotate_consequences(adata, annotation=folder / "genes.gtf")
    called = adata.var["nmd_inclusion"]
    assert ((adata.var["frame_inclusion"] == "shifted") == (truth["frame"] == "shifted")).all()
    assert not (truth["nmd"][called == 0] == 1).any()
    assert (truth["nmd"][called == 1] == 1).mean() > 0.7
    assert called[(truth["frame"] == "stop gained") & (truth["nmd"] == 1)].isna().all()


def test_files_of_another_genome_are_refused(toy, tmp_path):
    folder, truth = toy
    adata, other = with_psi(truth), tmp_path / "other.fa"
    other.write_text((folder / "genome.fa").read_text().replace("T", "C"))
    with pytest.raises(ValueError, match="end at a stop"):
        sp.pp.annotate_consequences(adata, other, folder / "genes.gtf")
    with pytest.raises(ValueError, match="`annotation=`"):
        sp.pp.annotate_consequences(adata, folder / "genes.gtf")
    assert "consequence" not in adata.var


def test_whole_transcripts_agree_with_ensembls_biotypes(shared):
    folder = shared / "retention" / "splicewiz"
    gtf = pd.read_csv(folder / "transcripts.gtf.gz", sep="\t", comment="#", header=None)
    names = ("transcript_id", "transcript_biotype")
    ids, biotypes = (gtf.loc[gtf[2] == "transcript", 8].str.extract(f'{name} "([^"]+)')[0] for name in names)
    counts = pd.DataFrame(20.0, index=[f"cell{at}" for at in range(12)], columns=ids.to_numpy())
    mdata = sp.io.from_transcripts(AnnData(counts), folder / "transcripts.gtf.gz")
    sp.pp.find_events(mdata)
    sp.pp.annotate_consequences(mdata, folder / "genome.fa.gz", folder / "transcripts.gtf.gz")
    # Ensembl keeps p53's beta and gamma isoforms as coding, although their stops break the rule.
    var = mdata["splicing"].var.query("type == 'TX' and gene_name != 'TP53'")
    calls = var["nmd_inclusion"].groupby(var["transcript_id"].astype(str).map(dict(zip(ids, biotypes, strict=True))))
    assert calls.count()[["nonsense_mediated_decay", "protein_coding"]].min() >= 9
    assert calls.mean()[["nonsense_mediated_decay", "protein_coding"]].tolist() == [1, 0]
