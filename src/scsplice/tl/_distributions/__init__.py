"""Tools on modalities across groups (Song et al. 2017). Nothing in the core needs them."""
