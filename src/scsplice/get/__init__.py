"""Take values and results out, as DataFrames."""
