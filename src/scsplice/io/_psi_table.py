"""Read a table of Psi."""

import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from scsplice._core import keys
from scsplice._core.checks import as_psi, check_unique
from scsplice._core.container import new_mudata, storable
from scsplice.io._expression.read import Expression, expression_of
from scsplice.io._paths import File
from scsplice.io._tables.matrices import NOT_VALUES, Axis, split_matrix
from scsplice.io._tables.read import read_table


def read_psi(path: File, *, expression: Expression | None = None, cells_in: Axis | None = None) -> MuData:
    """Read a table of Psi, in which a blank or ``NA`` is a missing value.

    Parameters
    ----------
    path
        A CSV, TSV or xlsx file of events x cells or cells x events. Columns such as `gene_name` go to `var`.
    expression
        The same cells' expression: an AnnData, which is copied, or what :func:`read_expression` reads.
    cells_in
        ``"rows"`` or ``"columns"``. It is needed only where the names do not show it.

    Returns
    -------
    The modality `splicing` with `layers["psi"]`, as from :func:`from_psi`. With `expression`, also `rna`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pd.DataFrame({"event": ["Pkm_9"], "a": [0.25], "b": [None]}).to_csv(f"{folder}/psi.csv", index=False)
    ...     sp.get.psi(sp.io.read_psi(f"{folder}/psi.csv"))
       Pkm_9
    a   0.25
    b    NaN
    """
    values, cells, events = split_matrix(read_table(path, text=NOT_VALUES), path, cells_in=cells_in)
    check_unique(events.index, "event", str(path))
    psi = np.require(as_psi(values, str(path)), requirements="W")
    var = storable(events.astype(object).mask(events.astype(object) == ""))
    splicing = AnnData(obs=pd.DataFrame(index=cells), var=var, layers={keys.PSI: psi})
    rna = None if expression is None else expression_of(cells, expression, umi=False)
    return new_mudata({keys.RNA: rna, keys.SPLICING: splicing})
