"""Colours that all plots share."""

import pandas as pd

from scsplice._core import resolve
from scsplice._core.resolve import Data

# Viridis has no grey and no white, so a missing cell cannot be taken for a value.
PSI_COLORMAP = "viridis"
MISSING = "#d9d9d9"
INK = "#333333"
MAIN, ALARM, BEFORE = "#3b75af", "#c53a32", "#9a9a9a"
MODALITY_COLORS = {
    "excluded": "#3b75af",
    "included": "#c53a32",
    "middle": "#519e3e",
    "bimodal": "#8d69b8",
    "multimodal": "#7f7f7f",
    "undetermined": MISSING,
}


def group_colors(data: Data, groupby: str | None) -> dict[str, str]:
    """Return the colour that scanpy gives, or would give, to each group."""
    names = resolve.groups(data, groupby).names
    categories, colors = names, None
    if isinstance(groupby, str):
        key, owners = resolve.column_owners(data, groupby)
        for owner in owners.values():
            labels, stored = owner.obs[key], owner.uns.get(f"{key}_colors", [])
            if isinstance(labels.dtype, pd.CategoricalDtype) and colors is None:
                own = [str(name) for name in labels.cat.categories]
                if set(names) <= set(own):
                    categories, colors = own, stored if len(stored) >= len(own) else None
    by_name = dict(zip(categories, palette(len(categories)) if colors is None else colors, strict=False))
    return {name: str(by_name[name]) for name in names}


def palette(n_colors: int) -> list[str]:
    """Return scanpy's default colours for this many groups."""
    from matplotlib import colors, rcParams
    from scanpy.plotting import palettes

    choices = (rcParams["axes.prop_cycle"].by_key()["color"], palettes.default_20, palettes.default_28)
    chosen = next((choice for choice in choices if len(choice) >= n_colors), palettes.default_102)
    return [colors.to_hex(chosen[number % len(chosen)]) for number in range(n_colors)]
