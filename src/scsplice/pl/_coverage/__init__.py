"""Plots that show what coverage does to Psi, after Buen Abad Najar et al. 2020."""
