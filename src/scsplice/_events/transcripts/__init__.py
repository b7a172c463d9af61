"""Events from the counts of whole transcripts."""
