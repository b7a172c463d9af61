"""The maths of exon features."""
