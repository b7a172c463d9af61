"""The attributes of a GFF3's rows, which their parents hold."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scsplice.io._annotation.fields import ATTRIBUTES, PLACE, extract, filled, place_of

_ATTRIBUTES = ATTRIBUTES | {key: (key,) for key in ("ID", "Parent", "Name", "biotype", "gbkey")}
_DEEPEST = 3  # RefSeq hangs a miRNA on its precursor, and that on the gene.


def is_gff3(rows: pa.Table) -> bool:
    """Tell whether most rows begin their attributes with ``key=``."""
    return bool(pc.mean(pc.match_substring_regex(rows["attributes"], r'^[ ";]*[^ ";=]+=')).as_py() > 0.5)


def gff3_rows(rows: pa.Table, features: Sequence[str]) -> pa.Table:
    """Parse the rows of the given features, and all that may be their parents."""

    def attribute(texts: pa.Array, keys: Sequence[str]) -> pa.Array:
        values = extract(texts, rf"(?:^|;) *(?:{keys[0]})=(?P<value>[^;]+)")
        others = keys[1:]
        return filled(values, texts, f"(?:{'|'.join(others)})=", partial(attribute, keys=others)) if others else values

    is_part = pc.match_substring_regex(rows["feature"], "^exon$|^CDS$|UTR$|_codon$")
    keep = pc.or_(pc.is_in(rows["feature"], pa.array(features)), pc.invert(is_part))
    rows, is_part = rows.filter(keep), is_part.filter(keep).combine_chunks()
    texts = rows["attributes"].combine_chunks()
    # Parts of a transcript inherit everything, so only their parent is searched for.
    described = texts.filter(pc.invert(is_part))
    places = pa.array(np.cumsum(~np.asarray(is_part)) - 1, mask=np.asarray(is_part))
    columns = {column: attribute(described, keys).take(places) for column, keys in _ATTRIBUTES.items()}
    return pa.table(place_of(rows) | columns | {"Parent": attribute(texts, ["Parent"])})


def with_parents(table: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """Give each row the attributes of its transcript and gene; a row with several parents is repeated."""
    rows = table.loc[table["feature"].isin(features), [*PLACE, "Parent"]]
    if any("," in name for name in rows["Parent"].cat.categories):
        rows = rows.assign(Parent=rows["Parent"].astype("string").str.split(",")).explode("Parent")
    codes, names = pd.factorize(rows["Parent"], use_na_sentinel=False)
    parents = table.dropna(subset="ID").drop_duplicates("ID")[["feature", *_ATTRIBUTES]].astype("string")
    parents = parents.set_index("ID")
    own_id = pd.Series(np.asarray(names), dtype="string")
    transcripts = parents.reindex(own_id).reset_index(drop=True)
    # The exons of a pseudogene may hang on the gene itself, and gffread names a transcript's gene without a row.
    locus = (
        transcripts["Parent"]
        .fillna(transcripts["gene_id"].mask(transcripts["feature"].str.contains("gene", na=True)))
        .fillna(own_id)
    )
    for _ in range(_DEEPEST - 1):
        locus = parents["Parent"].reindex(locus).reset_index(drop=True).fillna(locus)
    genes = parents.reindex(locus).reset_index(drop=True)
    # The kind of row is the biotype. Only beside mRNA, or in RefSeq, does `transcript` mean one that does not code.
    kinds = transcripts["feature"]
    is_telling = transcripts["gbkey"].notna() | kinds.ne("transcript") | kinds.isin(["mRNA"]).any()
    kinds = kinds.where(is_telling.fillna(False) & ~kinds.isin(["gene"]))
    choices = {
        "gene_id": [genes["gene_id"], transcripts["gene_id"], locus.str.replace("^gene[:-]", "", regex=True)],
        "transcript_id": [transcripts["transcript_id"], own_id.str.replace("^(transcript:|rna-)", "", regex=True)],
        "gene_name": [genes["gene_name"], transcripts["gene_name"], genes["Name"]],
        "gene_biotype": [genes["gene_biotype"], transcripts["gene_biotype"], genes["biotype"]],
        "transcript_biotype": [transcripts["transcript_biotype"], transcripts["biotype"], kinds],
        "locus": [locus],
    }
    rows = rows[PLACE].reset_index(drop=True)
    for column, (values, *others) in choices.items():
        for other in others:
            values = values.fillna(other)
        rows[column] = pd.Categorical(values.astype(object).map(unquote, na_action="ignore"))[codes]
    return rows
