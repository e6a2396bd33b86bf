"""How a Stan, PyMC or NumPyro program is sampled: starting points, modes, tuning and long chains.

Each language gives a `Space`, with its own transforms, density and NUTS. The rest is written once, here.
"""

from trivet.scouting.runner import SpaceRunner
from trivet.scouting.space import Chain, Task

__all__ = ["Chain", "SpaceRunner", "Task"]
