"""One update a file. Each leaves its target invariant."""
