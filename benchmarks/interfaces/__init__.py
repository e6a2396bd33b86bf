"""What users wait for, timed through the command line, Python and pytest."""
