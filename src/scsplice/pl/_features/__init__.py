"""Plots of exon features."""
