"""The parts of the runner of a user's own PyMC or Bambi model, which is in ../program.py."""
