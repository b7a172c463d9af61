"""Translation, and ProtParam's properties of proteins."""

from collections.abc import Sequence

import numpy as np

from scsplice._core.messages import optional_library
from scsplice._math.features.bases import encode, word_numbers

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
PROPERTIES = (
    "molecular_weight",
    "isoelectric_point",
    "gravy",
    "aromaticity",
    "instability",
    "flexibility",
    "helix",
    "turn",
    "sheet",
)
# The standard code, from AAA to TTT. The last letter is for codons with an unknown base.
_CODE = np.frombuffer(b"KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLFX", np.uint8)
# Biopython's window, in which the sixth residue takes the weight of the middle one too.
_FLEXIBILITY_WINDOW = np.array([0.25, 0.4375, 0.625, 0.8125, 0, 1.8125, 0.625, 0.4375, 0.25]) / 5.25


def translate(sequences: Sequence[str]) -> list[str]:
    """Translate each sequence from its first base up to its first stop codon."""
    sizes = np.array([len(sequence) // 3 for sequence in sequences], np.int64)
    codons = encode("".join(sequence[: 3 * size] for sequence, size in zip(sequences, sizes, strict=True)))
    residues = _CODE[word_numbers(codons.reshape(-1, 3))].tobytes().decode()
    return [residues[end - size : end].partition("*")[0] for end, size in zip(sizes.cumsum(), sizes, strict=True)]


def properties(proteins: Sequence[str]) -> np.ndarray:
    """Return proteins x `PROPERTIES`, as Biopython gives them. A protein with an unknown residue is NaN."""
    analysis, scales = (
        optional_library(f"Bio.SeqUtils.{module}", "Computing protein properties", package="biopython")
        for module in ("ProtParam", "ProtParamData")
    )
    # Biopython's own loops over residues are too slow for these two, so its scales are applied with NumPy.
    instability = np.array([[scales.DIWV[first][second] for second in AMINO_ACIDS] for first in AMINO_ACIDS])
    flexibility = np.array([scales.Flex[residue] for residue in AMINO_ACIDS])
    values = np.full((len(proteins), len(PROPERTIES)), np.nan)
    for row, protein in enumerate(proteins):
        residues = encode(protein, AMINO_ACIDS)
        if not protein or residues.max() == len(AMINO_ACIDS):
            continue
        analysed, has_window = analysis.ProteinAnalysis(protein), len(protein) > len(_FLEXIBILITY_WINDOW)
        values[row] = (
            analysed.molecular_weight(),
            analysed.isoelectric_point(),
            analysed.gravy(),
            analysed.aromaticity(),
            10 * instability[residues[:-1], residues[1:]].sum() / len(protein),
            np.correlate(flexibility[residues[:-1]], _FLEXIBILITY_WINDOW).mean() if has_window else np.nan,
            *analysed.secondary_structure_fraction(),
        )
    return values
