"""Tests of a sampler on simulated data, which need no reference sampler."""
