import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import scsplice as sp
from scsplice._core.container import set_modality

# Exon n spans 1000 n + 1 to 1000 n + 100. Exon 3 is skipped, 6 and 7 exclude each other, and 4-8 is a stray read.
READS = dict.fromkeys([(1, 2), (2, 3), (3, 4), (2, 4), (4, 5), (5, 6), (5, 7), (6, 8), (7, 8), (8, 9), (9, 10)], 10)
READS |= {(4, 8): 1}


def make(folder, strand="+", junction_strand=None, var=None):
    lines = [
        f'1\tx\texon\t{1000 * n + 1}\t{1000 * n + 100}\t.\t{strand}\t.\tgene_id "g"; transcript_id "{t}"; gene "G";'
        for t in "tu"
        for n in range(1, 11)
    ]
    (folder / "genes.gtf").write_text("\n".join(lines) + "\n")
    introns = pd.DataFrame([(1000 * a + 101, 1000 * b) for a, b in READS], columns=["start", "end"])
    introns = introns.assign(chrom="chr1", strand=junction_strand or strand).rename(index=str)
    counts = np.tile(list(READS.values()), (24, 1))
    counts[:3, 10] = 9  # Exon 9 is covered in only nine cells of group a.
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], 12)}, index=[f"cell_{n}" for n in range(24)])
    mdata = sp.io.from_counts(np.ones((24, 1)), np.ones((24, 1)), obs=obs, var=var)
    junctions = AnnData(sparse.csr_matrix(counts), obs=obs[[]], var=introns)
    set_modality(mdata, "junctions", junctions[::-1].copy())
    return mdata, folder / "genes.gtf"


@pytest.mark.parametrize(("strand", "junction_strand"), ["++", "--", "-."])
def test_skipped_and_thinly_covered_exons_are_left_out(tmp_path, strand, junction_strand):
    mdata, gtf = make(tmp_path, strand, junction_strand)
    table = sp.get.constitutive_exons(mdata, gtf, "group")
    assert (table["exon_start"] // 1000).tolist() == [2, 4, 5, 8]
    assert table.loc[f"chr1:2001-2100:{strand}"].tolist() == ["chr1", strand, 2001, 2100, "g", "G", 12]
    assert sp.get.constitutive_exons(mdata, gtf)["n_cells"].tolist() == [24, 24, 24, 24, 21]


def test_the_junctions_of_events_count_however_rare(tmp_path):
    var = pd.DataFrame({"exclusion_junctions": ["chr1:4101-8000:+"]}, index=["event"])
    assert (sp.get.constitutive_exons(*make(tmp_path, var=var), "group")["exon_start"] // 1000).tolist() == [2, 4, 8]


def test_a_wrong_annotation_is_named(tmp_path):
    mdata, gtf = make(tmp_path, "+", "-")
    with pytest.warns(UserWarning, match="No exon has 10 reads"):
        assert sp.get.constitutive_exons(mdata, gtf).empty
    with pytest.warns(UserWarning, match="No exon has 99 reads"):
        assert sp.get.constitutive_exons(mdata, gtf, min_reads=99).empty
    mdata["junctions"].var["chrom"] = "chr2"
    with pytest.raises(ValueError, match="aligned with"):
        sp.get.constitutive_exons(mdata, gtf)
