"""What sampling a few molecules does to observed Psi."""

from scsplice.theory._precision import likelihood_width, molecules_needed
from scsplice.theory._probabilities import p_binary, p_observed, p_within

__all__ = ["likelihood_width", "molecules_needed", "p_binary", "p_observed", "p_within"]
