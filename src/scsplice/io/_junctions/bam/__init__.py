"""Count junctions in BAM files: `blocks` unpacks, `alignments` parses, `molecules` counts, `read` drives them."""
