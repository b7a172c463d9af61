"""The maths of Song et al. 2017 that follows on from modalities. Nothing in the core needs it."""
