"""What an event is: ids, rows, the genome axis, discovery, counting and loci."""
