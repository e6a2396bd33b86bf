"""What a Stan CSV file's comments say about its rows."""

import re
from collections.abc import Sequence
from math import ceil

from trivet.errors import InputError

_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")


def wrote(lines: Sequence[str]) -> bool:
    """Whether a file with these comment `lines` is Stan's."""
    return any("stan_version_major" in line for line in lines)


def bracketed(name: str) -> str:
    """`Z[1,2]` for Stan's `Z.1.2`, and `t[3]:2[1]` for `t.3:2.1`, which is part of an array of tuples."""
    if not re.fullmatch(r"\w+([.:]\d+)*(\.real|\.imag)?", name):
        return name
    return re.sub(r"(?:\.\d+)+", lambda indices: f"[{indices[0][1:].replace('.', ',')}]", name)


def leading_rows(lines: Sequence[str]) -> int:
    """How many rows come before the draws, by a file's comment `lines`."""
    settings = {found[1]: found[2] for line in lines if (found := _SETTING.match(line))}
    method = settings.get("method", "sample")
    if method in ("optimize", "diagnose", "log_prob"):
        raise InputError(f"This is the output of Stan's {method}, which makes no draws.")
    if method == "variational":
        return 1  # the approximation's mean
    if (
        settings.get("save_warmup", "").lower() not in ("1", "true")
        or settings.get("algorithm") == "fixed_param"
    ):
        return 0
    warmup = settings.get("num_warmup") or settings.get("warmup", "0")
    return ceil(int(warmup) / int(settings.get("thin", "1")))
