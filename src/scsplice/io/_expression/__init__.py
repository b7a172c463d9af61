"""Readers of expression."""
