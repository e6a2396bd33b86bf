"""The fast path for generalised linear and multilevel models, standardised by a normal approximation."""
