"""A study of the verdict and the culprits, on models that no formula covers."""
