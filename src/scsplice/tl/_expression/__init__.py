"""Tools that set splicing beside expression."""
