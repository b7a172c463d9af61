"""Annotators of exon features. Nothing outside the `_features` folders depends on them."""
