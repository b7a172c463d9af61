"""Published datasets, downloaded on first use."""
