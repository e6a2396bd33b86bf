"""From draws to a verdict, in NumPy alone. docs/verdict.md gives the method.

parties -> summary (mixing, warmup, repeats) -> differences -> look -> rounds -> wording
"""
