"""The molecule model: reads are uneven copies of a few captured molecules. See docs/model.md."""
