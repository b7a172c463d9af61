"""Simulate cells whose splicing is known."""

from scsplice.sim._retention import simulate_retention, write_bam
from scsplice.sim._simulate import simulate
from scsplice.sim._star import write_star
from scsplice.sim._sweeps import half_binary, sweep_capture, sweep_error, sweep_expression

__all__ = [
    "half_binary",
    "simulate",
    "simulate_retention",
    "sweep_capture",
    "sweep_error",
    "sweep_expression",
    "write_bam",
    "write_star",
]
