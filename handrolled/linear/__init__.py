"""The fast path for linear regression: σ from its marginal posterior, then all coefficients at once."""
