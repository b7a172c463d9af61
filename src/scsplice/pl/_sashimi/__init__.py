"""Sashimi plots: exons, and arcs for the junctions between them."""
