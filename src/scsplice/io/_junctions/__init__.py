"""Readers of junction counts."""
