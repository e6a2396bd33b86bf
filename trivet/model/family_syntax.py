"""Reads a family as brms writes it: `poisson`, `Gamma(link = log)` or `student(link_sigma = "softplus")`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from trivet.errors import InputError, suggestion
from trivet.model import unsupported
from trivet.model.expressions import word
from trivet.model.families import FAMILIES, Family
from trivet.model.syntax import Call, parse_expression

_KNOWN_AS = {"ordinal": "cumulative", "ordered": "cumulative", "logistic": "bernoulli", "linear": "gaussian"}


@dataclass(frozen=True)
class Choice:
    family: Family
    links: Mapping[str, str]  # of each parameter, should it have a predictor
    reference: str | None  # a categorical model's refcat
    notes: tuple[str, ...]


def read_family(text: str) -> Choice:
    code = re.sub(r"\b(brms|stats)::", "", text).strip().strip("\"'")
    written = re.match(
        r"""brmsfamily\s*\(\s*(?:family\s*=\s*)?["']?([\w.]+)["']?\s*,?|([\w.]+)\s*(?:\(|$)""", code
    )
    family = _family((written[1] or written[2]) if written else text, text)
    call = (
        parse_expression(f"family({code[written.end() :]}")
        if written and code.endswith(")")
        else Call((), "", ())
    )
    if not isinstance(call, Call):
        raise InputError(f"The family {text!r} isn't supported. Write one like bernoulli(link = probit).")

    keys = {"link" if one.name == "mu" else f"link_{one.name}": one for one in family.parameters}
    known = [*keys, *{"categorical": ["refcat"], "cumulative": ["threshold"]}.get(family.name, [])]
    pairs = list(zip(call.keywords, map(word, call.operands), strict=True))
    given = {key: value for key, value in pairs if key}
    given |= zip(
        [key for key in known if key not in given], (value for key, value in pairs if not key), strict=False
    )
    if other := next((key for key in given if key not in known), None):
        raise InputError(
            f"The argument {other} of {family.name}() isn't supported.{suggestion(other, known)}"
        )
    if len(given) < len(pairs):
        raise InputError(f"{text} has the wrong arguments. It takes {', '.join(known)}.")
    if given.get("threshold", "flexible") != "flexible" or given.get("refcat") == "NA":
        raise unsupported.refusal(text)
    given = {key: value for key, value in given.items() if value != "NULL"}

    notes = []
    if family.name == "gamma" and "link" not in given:
        given["link"] = "inverse" if written and written[2] == "Gamma" and call.function else "log"
        notes.append(
            f'The link is {given["link"]}. As in brms, "Gamma" has the log link and Gamma() the inverse one.'
        )
    links = {one.name: given.get(key, one.links[0]) for key, one in keys.items()}
    for one in family.parameters:
        if links[one.name] not in one.links:
            of = "" if one.name == "mu" else f" for {one.name}"
            raise InputError(
                f"The link {links[one.name]!r} isn't supported{of}: {family.name} models use the "
                f"{' or '.join(filter(None, (', '.join(one.links[:-1]), one.links[-1])))} link."
            )
    return Choice(family, links, given.get("refcat"), tuple(notes))


def _family(written: str, text: str) -> Family:
    name = written.lower()
    for short, full in (("^normal$", "gaussian"), ("^zi_", "zero_inflated_"), ("^hu_", "hurdle_")):
        name = re.sub(short, full, name)
    if name in FAMILIES:
        return FAMILIES[name]
    meant = get_close_matches(name, {*FAMILIES, *unsupported.FAMILIES}, n=1)
    if name in unsupported.FAMILIES and not name.startswith("quasi"):
        raise unsupported.refusal(f"The family {text!r}")
    slip = bool(meant) and meant[0] in FAMILIES
    hint = suggestion(_KNOWN_AS.get(name, name * slip), FAMILIES)
    raise InputError(f"The family {text!r} isn't supported.{hint}")
