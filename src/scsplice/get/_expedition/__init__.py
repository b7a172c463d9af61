"""The tables of Song et al. 2017 that follow on from modalities. Nothing in the core needs them."""
