"""File formats that only exon features need."""
