"""Join the genes of events or junctions to the genes of the expression data."""

import numpy as np
import pandas as pd

from scsplice._core import keys
from scsplice._core.messages import logger, some

MIN_MATCHED_SHARE = 0.2
_ID_COLUMNS = (keys.GENE_ID, "gene_ids")
SYMBOL_COLUMNS = (keys.GENE_NAME, "gene_symbols", "gene_short_name", "symbol")


def match_genes(features: pd.DataFrame, genes: pd.DataFrame, source: str = "the expression data") -> np.ndarray:
    """Return each feature's position among `genes` (the `var` of `rna`), or -1.

    Ids are tried first, then symbols. A name that several genes share matches none of them.
    """
    own = features[[key for key in (keys.GENE_ID, keys.GENE_NAME) if key in features]]
    named = own.notna().any(axis=1).to_numpy()
    if not named.any():
        raise ValueError(
            f"No gene is recorded, so splicing cannot be joined to {source}. "
            "Pass a GTF to `sp.pp.find_events`, or fill `var['gene_id']` or `var['gene_name']`."
        )
    distinct = own[named].astype(object).drop_duplicates()
    index = genes.index.to_series()
    offered = [index, *(genes[key] for key in (*_ID_COLUMNS, *SYMBOL_COLUMNS) if key in genes)]
    found = np.full(len(distinct), -1)
    for key in own:
        spellings = (_as_is, bare_id) if key == keys.GENE_ID else (_as_is, symbol_after_id)
        for spell in spellings:
            for names in offered:
                if (found < 0).any():
                    found = np.where(found < 0, _positions(spell(distinct[key]), spell(names)), found)
    matched = found >= 0
    if matched.mean() < MIN_MATCHED_SHARE:
        raise ValueError(
            f"Only {matched.sum():,} of {len(found):,} genes match {source}, with "
            f"{some(index, 3)}, against {some(distinct[~matched].bfill(axis=1).iloc[:, 0], 3)}. "
            "Use the same annotation for both, or add a column `gene_id` with matching ids."
        )
    logger.info(f"Matched {matched.sum():,} of {len(found):,} genes to {source}.")
    joined = own.astype(object).merge(distinct.assign(position=found), how="left", on=list(own))
    return joined["position"].fillna(-1).to_numpy(dtype=np.int64)


def _as_is(names: pd.Series) -> pd.Series:
    return names.astype("string")


def bare_id(names: pd.Series) -> pd.Series:
    """Strip versions and suffixes from gene ids."""
    # Only accessions lose their version: in a symbol such as AC004381.6 the suffix names another gene.
    pattern = r"^(ENS[A-Z]*\d+|[NX][MR]_\d+)(\.\d+)?(_.*)?$"
    is_y_copy = _as_is(names).str.contains("_PAR_Y", na=False)
    return _as_is(names).str.replace(pattern, r"\1", regex=True).mask(is_y_copy & _has_x_copy(names))


def _has_x_copy(names: pd.Series) -> pd.Series:
    return _as_is(names).str.replace("_PAR_Y", "").duplicated(keep=False)


def symbol_after_id(names: pd.Series) -> pd.Series:
    """Return symbols in upper case, without the id that RSEM puts before them."""
    return _as_is(names).str.replace(r"^ENS[A-Z]*\d+(\.\d+)?_", "", regex=True).str.upper()


def _positions(wanted: pd.Series, offered: pd.Series) -> np.ndarray:
    usable = np.flatnonzero(offered.notna() & ~offered.duplicated(keep=False))
    found = pd.Index(offered.iloc[usable]).get_indexer(pd.Index(wanted))
    return np.append(usable, -1)[found]
