"""Reading brms's names back from the comments that open an exported program."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from trivet.model.stan_names import STEPS
from trivet.names import indices, stem

_ENTRY = re.compile(r"//   (\S+) +(\S.*?)\s*")


def brms_names(text: str, columns: Sequence[str], data: Mapping[str, Any]) -> dict[str, str | None]:
    """For each column that brms names otherwise, that name. It is None for a step that is no parameter.

    A group's effects go by position, as in `r_g[3,1]`, since the comments don't list every level.
    """
    opening = takewhile(lambda line: line.startswith("//"), text.splitlines())
    legend = {found[1]: found[2] for line in opening if (found := _ENTRY.fullmatch(line))}
    seen: Counter[str] = Counter()
    for own, name in legend.items():
        if indices(own)[:1] == ["level"]:
            seen[stem(name)] += 1
            legend[own] = f"{stem(name)}[level,{seen[stem(name)]}]"
    if "err" in legend:
        legend |= {f"err[{row}]": f"err[{place}]" for place, row in enumerate(data["sequence"], 1)}
    names: dict[str, str | None] = {}
    for column in columns:
        first = "".join(indices(column)[:1])
        for place in (first, "level", "k"):
            if name := legend.get(column.replace(f"[{first}", f"[{place}", 1)):
                names[column] = name.replace(f"[{place}", f"[{first}", 1)
        if column not in names and STEPS.fullmatch(stem(column)):
            names[column] = None
    return names
