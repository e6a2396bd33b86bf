"""The parts of a model's Stan program. `emitter.py` puts them together."""
