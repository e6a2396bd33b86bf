"""The failures that users see as one clear message and exit status 2."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches


class TrivetError(Exception):
    """Bad input, or a failure to run."""


class InputError(TrivetError, ValueError):
    """A table, formula, prior, file or option that can't be used as given."""


class EngineError(TrivetError, RuntimeError):
    """An engine or a user's sampler couldn't run, or returned something unusable."""


class UnsupportedModelError(EngineError):
    """The model is valid, but outside what this engine covers."""


class OutOfMemoryError(TrivetError, MemoryError):
    """The machine has too little memory for this input."""


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn running out of memory into a message. It also works as a decorator."""
    try:
        yield
    except MemoryError as error:
        if isinstance(error, TrivetError):
            raise
        wanted = f" ({str(error).rstrip('.')})" if str(error) else ""
        raise OutOfMemoryError(
            f"Out of memory{wanted}. Compare fewer parameters with --only, thin the draws, or lower --budget."
        ) from None


def entry[T](table: Mapping[str, T], name: str, what: str, who: str) -> T:
    """`who`'s own entry for the family, link or prior called `name`. A missing one is refused."""
    if name not in table:
        raise UnsupportedModelError(f"{who} doesn't cover the {what} {name}.")
    return table[name]


def listing(words: Iterable[str], most: int = 12) -> str:
    """The first few words, for a message."""
    words = list(words)
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message: the nearest choice, or else the first few."""
    by_case = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_case, n=1):
        return f" Did you mean {by_case[nearest[0]]!r}?"
    return f" The choices are: {listing(by_case.values(), 25)}." if by_case else ""


def notify(text: str) -> None:
    """Tell the user something at once, on standard error, so that standard output can hold JSON alone."""
    print(text, file=sys.stderr, flush=True)
