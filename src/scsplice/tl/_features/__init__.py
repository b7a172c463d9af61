"""Comparisons of exon features."""
