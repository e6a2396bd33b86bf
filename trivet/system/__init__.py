"""What any program needs of its machine: files, the cache, jobs, processes, seeds and progress."""
