"""Simulate cells whose splicing is known."""

from scsplice.sim._simulate import simulate
from scsplice.sim._star import write_star
from scsplice.sim._sweeps import half_binary, sweep_capture, sweep_error, sweep_expression

__all__ = ["half_binary", "simulate", "sweep_capture", "sweep_error", "sweep_expression", "write_star"]
