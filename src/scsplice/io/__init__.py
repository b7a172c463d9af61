"""Read junctions, expression, events and tables."""
