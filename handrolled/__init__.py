"""Hand-written Metropolis-within-Gibbs samplers. docs/derivations.md derives each update."""
