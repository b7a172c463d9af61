"""What sampling a few molecules does to observed Psi."""
