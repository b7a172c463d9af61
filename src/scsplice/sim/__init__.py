"""Simulate cells whose splicing is known."""
