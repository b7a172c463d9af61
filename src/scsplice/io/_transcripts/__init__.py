"""Readers of transcript counts."""
