"""A JAGS or BUGS model as a target, sampled by JAGS itself."""
