"""Read gene sets from a GMT file."""

from scsplice.io._features.text import opened_text
from scsplice.io._paths import File

_REMEDY = "Give a GMT file: on each line a set's name, a description and its genes, separated by tabs."


def read_gmt(path: File) -> dict[str, list[str]]:
    """Return the genes of each set."""
    sets: dict[str, list[str]] = {}
    with opened_text(path, "a GMT file", _REMEDY) as text:
        for number, line in enumerate(text, start=1):
            if not line.strip() or line.startswith("#"):
                continue
            if "\t" not in line:
                raise ValueError(f"line {number} has no tabs: {line[:60]!r}")
            name, _, *fields = (field.strip(' "') for field in line.rstrip("\n").split("\t"))
            # Enrichr's libraries write a weight after each gene, as in SOX2,1.0.
            genes = [field.partition(",")[0] for field in fields if field]
            if sets.setdefault(name, genes) != genes:
                raise ValueError(f"it has two different sets named {name!r}; rename the one on line {number}")
    if not any(sets.values()):
        raise ValueError(f"{path} has no genes. {_REMEDY}")
    return sets
