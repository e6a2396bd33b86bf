"""The empirical Bayes ladder, from maximum likelihood to the full posterior.

Throughout, θ is the coefficients and group effects, and ξ the scales and correlations above them.
"""
