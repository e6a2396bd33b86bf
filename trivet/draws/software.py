"""The software and versions that a file of draws says that it came from."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_WORD = re.compile(r"[\w.+!-]{1,40}")  # a name or a version, and never a path


UNRECORDED = "(version not recorded)"


def in_comments(lines: Sequence[str]) -> dict[str, str]:
    """Stan's, from a CSV file's comments."""
    parts = dict(re.findall(r"stan_version_(major|minor|patch)\s*=\s*(\d+)", "\n".join(lines)))
    return {"stan": ".".join(parts.values())} if parts else {}


def in_attributes(*groups: Any) -> dict[str, str]:
    """From ArviZ's: `inference_library` with `inference_library_version`, or simply `arviz_version`."""
    found = {}
    for group in groups:
        attributes: Mapping[Any, Any] = getattr(group, "attrs", None) or {}
        for key, version in attributes.items():
            if (role := str(key).removesuffix("_version")) != key:
                name = str(attributes.get(role, role))
                if _WORD.fullmatch(name) and _WORD.fullmatch(str(version)):
                    found[name.lower()] = str(version)
    return found


def merged(versions: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Those of several files, which needn't have come from one version."""
    names = dict.fromkeys(name for one in versions for name in one)
    return {name: " and ".join(dict.fromkeys(one[name] for one in versions if name in one)) for name in names}
