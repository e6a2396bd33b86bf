"""The fast path for linear regression under Student-t priors that outweigh the data."""
