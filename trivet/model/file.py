"""Model files: a TOML document with a table's path, a formula, a family, priors and levels."""

import re
import tomllib
from pathlib import Path
from typing import Any

from trivet.errors import InputError, suggestion
from trivet.model.names import normalised
from trivet.system import limits
from trivet.tables.text import open_text, require_file

_KEYS: dict[str, tuple[type, ...]] = {
    "data": (str,),
    "formula": (str,),
    "family": (str,),
    "name": (str,),
    "sheet": (str, int),
    "encoding": (str,),
    "decimal": (str,),
    "priors": (dict,),
    "levels": (dict,),
    "contrasts": (dict,),
    "data2": (dict,),
    "sample_prior": (str,),
}


def read_model_file(
    path: Path, sheet: str | int | None, encoding: str | None, decimal: str | None
) -> dict[str, Any]:
    """The arguments of Model."""
    entries = _parse(path, encoding)
    for key, value in entries.items():
        if key not in _KEYS:
            raise InputError(f"{path.name} has the unknown key {key!r}.{_hint(key)}")
        if not isinstance(value, _KEYS[key]):
            wanted = f"a table, under the heading [{key}]" if dict in _KEYS[key] else "text in quotes"
            raise InputError(f"In {path.name}, {key} must be {wanted}.")
    for table in ("priors", "levels", "contrasts", "data2"):
        entries[table] = _flattened(entries.get(table, {}), table)
    for key in entries["priors"]:
        if key in ("data", "formula", "family", "sample_prior"):
            raise InputError(f"In {path.name}, {key} must come above the heading [priors].")
    for key, example in (("data", "table.csv"), ("formula", "y ~ x")):
        if not entries.get(key, "").strip():
            raise InputError(f'{path.name} needs a line such as {key} = "{example}".')
    entries["data"] = _beside(path, "data", entries["data"])
    entries["data2"] = {key: _beside(path, key, value) for key, value in entries["data2"].items()}
    given = {"sheet": sheet, "encoding": encoding, "decimal": decimal}
    overrides = {key: value for key, value in given.items() if value is not None}
    return {"name": normalised(path.stem)} | entries | overrides


def _beside(path: Path, key: str, written: object) -> Path:
    if not isinstance(written, str):
        raise InputError(f"In {path.name}, {key} must be the path of a file, in quotes.")
    if not written.isprintable():
        raise InputError(f"In {path.name}, write the path of {key} with forward slashes.")
    return path.parent / Path(written.strip().replace("\\", "/")).expanduser()


def _parse(path: Path, encoding: str | None) -> dict[str, Any]:
    require_file(path, limits.MAX_MODEL_FILE_BYTES)
    try:
        text = _read(path, None)
    except InputError:  # `encoding` is for the table, and for the model file only if that isn't UTF-8 too
        text = _read(path, encoding)
    text = text.replace("\u00a0", " ")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1].strip()[:200] if found else ""
        hint = 'Text goes in straight quotes, and so does a key with symbols: "b_x:z" = "normal(0, 1)".'
        if re.search(r'\\[^"]', line):
            hint = "Write paths with forward slashes."
        raise InputError(
            f"{path} isn't valid TOML: {error}{f', in {line!r}' if line else ''}. {hint}"
        ) from None


def _read(path: Path, encoding: str | None) -> str:
    with open_text(path, encoding) as file:
        return file.read(limits.MAX_MODEL_FILE_BYTES)


def _hint(key: str) -> str:
    if key == "link":
        return ' A link goes in the family, as in family = "bernoulli(link = probit)".'
    if key in ("cov", "cov_ranef"):
        return ' Write (1 | gr(g, cov = A)) in the formula, and A = "file.csv" under the heading [data2].'
    if re.fullmatch(r"(b|sd|sds|cor|Intercept)(_.+)?|sigma|nu|shape|phi", key):
        return " Priors go under the heading [priors]."
    return suggestion(key, _KEYS)


def _flattened(table: dict[str, Any], heading: str, prefix: str = "") -> dict[str, Any]:
    """TOML reads the key b_Sepal.Length as a table inside a table, so join such names again."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict) and value and not _is_entry(value, heading):
            flat |= _flattened(value, heading, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _is_entry(table: dict[str, Any], heading: str) -> bool:
    """Whether this is a prior with its bounds, or a factor's contrasts by column."""
    if heading == "contrasts":
        return all(
            isinstance(one, list) and not any(isinstance(x, list) for x in one) for one in table.values()
        )
    return bool({"prior", "lb", "ub"} & set(table))
