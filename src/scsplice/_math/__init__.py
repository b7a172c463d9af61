"""The methods, one to a file. They know arrays and nothing of AnnData."""
