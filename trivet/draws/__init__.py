"""Users' draws and samplers, turned into named chains that the harness can judge."""

from trivet.draws.alignment import Alignment, align
from trivet.draws.command import CommandSampler
from trivet.draws.container import Draws
from trivet.draws.function import FunctionSampler, load_function
from trivet.draws.load import load_draws
from trivet.draws.mapping import parse_map, rename
from trivet.draws.matching import match
from trivet.names import parse_names

__all__ = [
    "Alignment",
    "CommandSampler",
    "Draws",
    "FunctionSampler",
    "align",
    "load_draws",
    "load_function",
    "match",
    "parse_map",
    "parse_names",
    "rename",
]
