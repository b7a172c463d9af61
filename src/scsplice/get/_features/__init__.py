"""Tables of exon features."""
