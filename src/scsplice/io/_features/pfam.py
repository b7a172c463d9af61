"""Search proteins with the models of HMM files, through pyhmmer."""

from collections.abc import Iterator, Sequence
from typing import Any

from scsplice._core.messages import optional_library
from scsplice._core.settings import settings
from scsplice.io._paths import File, existing

_REMEDY = "Give Pfam-A.hmm, or a folder of .hmm files."


def search_domains(proteins: Sequence[str], path: File, max_evalue: float) -> tuple[list[set[str]], dict[str, str]]:
    """Return the names of each protein's domains, and the accession, without version, of every model by name."""
    pyhmmer = optional_library("pyhmmer", "Finding protein domains")
    path, amino = existing(path), pyhmmer.easel.Alphabet.amino()
    files = [path] if path.is_file() else sorted([*path.glob("*.hmm"), *path.glob("*.hmm.gz")])
    accessions: dict[str, str] = {}

    def models() -> Iterator[Any]:
        for file in files:
            try:
                with pyhmmer.plan7.HMMFile(file, db=False) as opened:
                    for model in opened:
                        if model.alphabet != amino:
                            raise ValueError(f"{model.name} is a model of nucleotides")
                        accessions[model.name] = (model.accession or model.name).partition(".")[0]
                        yield model
            except (ValueError, EOFError, OSError) as error:
                raise ValueError(f"{file} is cut short, or holds no protein HMMs ({error}). {_REMEDY}") from error

    texts = (pyhmmer.easel.TextSequence(name=str(at), sequence=protein) for at, protein in enumerate(proteins))
    targets = pyhmmer.easel.DigitalSequenceBlock(amino, (text.digitize(amino) for text in texts))
    # hmmsearch is much faster than hmmscan and gives the same p-values. The E-value waits until the models are counted.
    hits = [
        (int(hit.name), result.query.name, min(domain.pvalue for domain in hit.domains))
        for result in pyhmmer.hmmsearch(models(), targets, cpus=settings.n_jobs, parallel="queries", Z=1, domZ=1)
        for hit in result
        if len(hit.domains)
    ]
    if not accessions:
        raise ValueError(f"{path} holds no HMMs. {_REMEDY}")
    found: list[set[str]] = [set() for _ in proteins]
    for protein, name, pvalue in hits:
        if pvalue * len(accessions) < max_evalue:
            found[protein].add(name)
    return found, accessions
