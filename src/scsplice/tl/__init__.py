"""Analyse: Psi, filters, modalities and tests."""
