import numpy as np
import pytest
from toy_genes import place, toy_gene


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Twelve genes. The first two are so short that their flanks run off the contig."""
    rng = np.random.default_rng(0)
    short = [toy_gene(rng, introns=["GTAAGTCCTTTTCTTTCTTTCCCCAG", "GTGAGTNNACTTTCCTTTCTCTGCAG"]) for _ in range(2)]
    return place([*short, *(toy_gene(rng) for _ in range(10))], tmp_path_factory.mktemp("toy"), rng)


@pytest.fixture(scope="session")
def motif_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cisbp")
    (folder / "pwms").mkdir()
    for name, allowed in {"M1": ["T", "G", "C", "A", "T", "G", "CT"], "M2": ["CT", "C", "A"], "M3": []}.items():
        rows = [[(0.96 / len(bases) if base in bases else 0) + 0.01 for base in "ACGT"] for bases in allowed]
        lines = ["Pos\tA\tC\tG\tU", *("\t".join(map(str, [at, *row])) for at, row in enumerate(rows, 1))]
        (folder / "pwms" / f"{name}.txt").write_text("\n".join(lines))
    (folder / "RBP_Information.txt").write_text("Motif_ID\tRBP_Name\tRBP_Status\nM1\tRBFOX1\tD\nM1\tRBFOX2\tI\n")
    return folder
