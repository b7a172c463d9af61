"""Prepare: find events, estimate molecules, check quality, annotate."""
