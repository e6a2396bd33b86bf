"""What makes a model's program fast. Poor tuning slows the sampler, and changes nothing else."""
