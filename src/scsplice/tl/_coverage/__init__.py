"""The analyses of Buen Abad Najar et al. 2020, which show what coverage does to Psi."""
