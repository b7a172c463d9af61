"""The files that quantifiers write for each cell, one row each."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Quantifier(NamedTuple):
    """A pattern for the end of a tool's file name, and its headers beside TPM, as `plain_header` spells them."""

    ending: str
    names: str
    counts: str
    of_transcripts: bool


# A folder is read by the first ending that it has. Of two rows with the same headers, the last is the usual one.
QUANTIFIERS = (
    Quantifier(r"genes\.results", "geneid", "expectedcount", False),  # RSEM
    Quantifier(r"isoforms\.results", "transcriptid", "expectedcount", True),
    Quantifier(r"quant\.genes\.sf", "name", "numreads", False),  # salmon
    Quantifier(r"quant\.sf", "name", "numreads", True),
    Quantifier(r"abundance\.tsv", "targetid", "estcounts", True),  # kallisto
)
STAR_ENDING = r"ReadsPerGene\.out\.tab"
ENDINGS = (*(each.ending for each in QUANTIFIERS), STAR_ENDING)


def quantifier_of(headers: pd.Index, path: Path) -> Quantifier | None:
    """Return the tool that wrote a table with these plain headers, if any did."""
    fitting = [each for each in QUANTIFIERS if each.counts in headers and "tpm" in headers]
    fitting = [each for each in fitting if each.names in headers] or fitting
    # salmon's two files differ only in their names, and RSEM's transcripts have a gene_id too.
    of_genes = [each for each in fitting if not each.of_transcripts and ".genes." in path.name]
    return next(iter(of_genes or fitting[::-1]), None)
