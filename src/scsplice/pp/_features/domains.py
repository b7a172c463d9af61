"""Pfam domains of both isoforms, and what an event does to them."""

from collections.abc import Mapping

import pandas as pd

from scsplice._core.docs import shared_params
from scsplice._core.messages import some
from scsplice._core.resolve import Data
from scsplice.io._features.exons import ISOFORMS, translated
from scsplice.io._features.lookups import read_clans
from scsplice.io._features.pfam import search_domains
from scsplice.io._paths import File
from scsplice.pp._features.fields import annotated, write_features

OUTCOMES = ("translation gained", "translation lost", "domain gained", "domain lost", "domain switch", "unchanged")


@shared_params
def annotate_domains(
    data: Data, pfam: File, *, clans: File | pd.DataFrame | None = None, max_evalue: float = 1e-5, copy: bool = False
) -> Data | None:
    """Find the Pfam domains of both isoforms, and name what inclusion does to them (Song et al. 2017).

    Run :func:`annotate_proteins` first. From exclusion to inclusion, `translation` is `gained` or `lost` if only one
    isoform has a protein, and a `domain` if only one has any. A `domain switch` is a change in the set of clans, or in
    that of domains if either isoform has no clan. All else is `unchanged`.

    Parameters
    ----------
    {data}
    pfam
        HMM file, such as ``Pfam-A.hmm``, plain or compressed, or a folder of them.
    clans
        Table with a domain's accession or name in its first column and its clan in the second, as in
        ``Pfam-A.clans.tsv``. Without it, domains are compared by name.
    max_evalue
        A domain's independent E-value must be below this. As in hmmscan, it grows with the number of models.
    {copy}

    Returns
    -------
    Writes `domain_outcome` to `var`, missing where neither isoform has a protein, and the comma-joined
    `domains_inclusion` and `domains_exclusion`, which are ``"none"`` for a protein without a domain.

    Examples
    --------
    >>> sp.pp.annotate_domains(mdata, "Pfam-A.hmm", clans="Pfam-A.clans.tsv")
    """
    if not max_evalue > 0:
        raise ValueError(f"`max_evalue` must be above 0, not {max_evalue}.")
    data, adata = annotated(data, copy)
    codes, proteins = pd.factorize(translated(adata)["protein"].to_numpy().ravel())
    listed = {} if clans is None else read_clans(clans)
    found, accessions = search_domains(list(proteins), pfam, max_evalue)
    if clans is not None and not listed.keys() & {*accessions, *accessions.values()}:
        raise ValueError(
            f"The clan table has {some(listed, 3)}, but {pfam} has {some(accessions.values(), 3)}. "
            "Put the domains' accessions or names in its first column."
        )
    clan_of = {name: listed.get(accession) or listed.get(name) for name, accession in accessions.items()}
    domains = [found[code] if code >= 0 else None for code in codes]
    joined = [None if names is None else ",".join(sorted(names)) or "none" for names in domains]
    outcomes = [_outcome(*pair, clan_of) for pair in zip(domains[1::2], domains[::2], strict=True)]
    var = {"domain_outcome": pd.Categorical(outcomes, pd.Index(OUTCOMES, dtype=object))}
    var |= {f"domains_{isoform}": joined[at::2] for at, isoform in enumerate(ISOFORMS)}
    params = {"pfam": pfam, "clans": "a DataFrame" if isinstance(clans, pd.DataFrame) else clans}
    write_features(adata, "domains", tool="annotate_domains", params=params | {"max_evalue": max_evalue}, var=var)
    return data if copy else None


def _outcome(before: set[str] | None, after: set[str] | None, clan_of: Mapping[str, str | None]) -> str | None:
    if before is None:
        return None if after is None else "translation gained"
    if after is None:
        return "translation lost"
    if bool(before) != bool(after):
        return "domain gained" if after else "domain lost"
    clans_before, clans_after = ({clan_of[name] for name in names} - {None} for names in (before, after))
    is_same = clans_before == clans_after if clans_before and clans_after else before == after
    return "unchanged" if is_same else "domain switch"
