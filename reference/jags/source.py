"""A BUGS model's text: which names it defines, and from what. JAGS itself judges the syntax."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.text import open_text, require_file

NAME = r"[A-Za-z][\w.]*"
_COMMENT = re.compile(r"#.*|/\*(?s:.*?)\*/|%_%")  # R2WinBUGS writes %_% before a truncation
_TOKEN = re.compile(rf"{NAME}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|<-|[<>=!]=|%[^%\s]*%|\S")
# WinBUGS writes `model;`, and an R function `name <- function()`.
_HEADER = re.compile(
    rf"^[ \t]*(?:model\b[ \t]*(?:{NAME})?[ \t]*;?|{NAME}[ \t]*(?:<-|=)[ \t]*function\(\))(?=\s*\{{)", re.M
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

type Tokens = tuple[str, ...]


@dataclass(frozen=True)
class Relation:
    """One statement, as in `name[indices] ~ distribution(arguments) T(truncation)`."""

    name: str
    indices: tuple[Tokens, ...]
    uses: frozenset[str]
    distribution: str | None = None  # or it is deterministic
    arguments: tuple[Tokens, ...] = ()
    truncation: tuple[Tokens, ...] = ()


class Source:
    def __init__(self, path: Path) -> None:
        require_file(path, limits.MAX_MODEL_FILE_BYTES)
        with open_text(path, "latin-1") as stream:  # only comments may hold more than ASCII
            text = stream.read().replace("\xc2\xa0", " ").replace("\xa0", " ")
        code = _COMMENT.sub(lambda comment: re.sub(r".", " ", comment[0]), text)
        self.name = path.name
        if not (header := _HEADER.search(code)) or re.search(r"\bparameters\s*\{", code):
            raise InputError(f"{path} isn't a JAGS or BUGS model, {_what_else(code)}")
        end = _end_of_block(code, header.end())
        self.lines = text.split("\n")
        self._start = header.start()
        self.code = f"{code[: header.start()]}model{code[header.end() : end]}"
        # Blank lines stand for the model, so that a message about the rest has the right line.
        self.rest = "\n" * code.count("\n", 0, end) + text[end:] if code[end:].strip(" \t\n;") else ""
        self._preamble = _TOKEN.findall(code[: header.start()])
        self._body = _TOKEN.findall(code[header.end() : end])
        self.words = (*self._preamble, *self._body)

    @cached_property
    def relations(self) -> list[Relation]:
        return list(_relations(self._body))

    @cached_property
    def data_relations(self) -> list[Relation]:
        """Those of its `data` block."""
        return list(_relations(self._preamble))

    @cached_property
    def names(self) -> list[str]:
        """Every node and datum that it mentions, in order."""
        words = [*self.words, ""]
        counters = {words[at - 1] for at, word in enumerate(words) if word == "in"}
        return [name for name in _variables(words) if name not in counters | {"var", "data", "in"}]

    def defining(self, name: str) -> list[Relation]:
        return [relation for relation in self.relations if relation.name == name]

    def parents(self, name: str) -> list[str]:
        """The stochastic nodes that `name` depends on, with only deterministic ones in between."""
        seen, waiting, found = {name}, [name], []
        while waiting:
            for used in sorted({used for one in self.defining(waiting.pop()) for used in one.uses} - seen):
                seen.add(used)
                stochastic = [bool(one.distribution) for one in self.defining(used)]
                found += [used] if any(stochastic) else []
                waiting += [] if all(stochastic) else [used]
        return found

    def renaming(self, names: Mapping[str, str], *, everywhere: bool) -> "Source":
        """The same code with other names for some nodes, in the model block or else `everywhere`."""
        other, start = copy(self), 0 if everywhere else self._start
        words = rf"(?<![\w.]){NAME}(?![\w.]|\s*\()"
        other.code = self.code[:start] + re.sub(
            words, lambda word: names.get(word[0], word[0]), self.code[start:]
        )
        return other

    def with_nodes(self, statements: list[str]) -> str:
        """The code, with more statements at the end of its model."""
        return "\n".join([self.code[:-1], *statements, "}\n"]) if statements else self.code + "\n"


def _what_else(code: str) -> str:
    if re.search(r"\bparameters\s*\{", code):
        return "but a Stan program. End its name in .stan."
    if re.match(rf"""\s*(\{{\s*"|list\s*\(|["`]?{NAME}["`]?\s*<-\s*(c\(|structure|-?\d))""", code):
        return "but data. The model comes first, and its data go with --data."
    return "since it has no `model { ... }`."


def _end_of_block(code: str, start: int) -> int:
    depth, end = 0, len(code)
    for brace in re.finditer("[{}]", code[start:]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            end = start + brace.end()
            break
    return len(code) if "}" in code[end:] else end  # a stray brace is for JAGS to report


def _variables(words: list[str]) -> list[str]:
    pairs = zip(words, [*words[1:], ""], strict=True)
    return list(dict.fromkeys(word for word, after in pairs if re.fullmatch(NAME, word) and after != "("))


def _relations(words: list[str]) -> Iterator[Relation]:
    signs = [at for at, word in enumerate(words) if word in ("~", "<-", "=")]
    starts = [_start_of_target(words, sign) for sign in signs]
    for start, sign, end in zip(starts, signs, [*starts[1:], len(words)], strict=False):
        left, right = words[start:sign], words[sign + 1 : end]
        left = left[2:-1] if left[-1:] == [")"] else left  # a link function
        right = right[: min((right.index(word) for word in ("for", "{", "}") if word in right), default=None)]
        if not left or not right:
            continue
        indices, uses = _grouped(left, 1)[0], frozenset(_variables(right))
        if words[sign] != "~":
            yield Relation(left[0], indices, uses)
            continue
        arguments, after = _grouped(right, 1)
        yield Relation(left[0], indices, uses, right[0], arguments, _grouped(right, after + 1)[0])


def _start_of_target(words: list[str], sign: int) -> int:
    depth = 0
    for at in range(sign - 1, -1, -1):
        depth += (words[at] in _CLOSERS.values()) - (words[at] in _CLOSERS)
        if depth <= 0 and words[at] not in _CLOSERS:
            return at
    return 0


def _grouped(words: list[str], start: int) -> tuple[tuple[Tokens, ...], int]:
    """What commas separate in the brackets that open at `start`, and the place after them."""
    parts: list[list[str]] = [[]]
    depth = 0
    for at in range(start, len(words) if words[start : start + 1] in (["("], ["["]) else 0):
        depth += (words[at] in _CLOSERS) - (words[at] in _CLOSERS.values())
        if not depth:
            return tuple(map(tuple, parts)), at + 1
        if depth == 1 and words[at] == ",":
            parts.append([])
        elif at > start:
            parts[-1].append(words[at])
    return (), len(words)
