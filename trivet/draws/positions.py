"""`--names`: naming columns by their position."""

from collections import Counter
from collections.abc import Sequence

from trivet.draws.container import Draws
from trivet.draws.indexes import places_rows
from trivet.errors import InputError, listing
from trivet.names import are_placeholders


def named(draws: Draws, given: Sequence[str] | None) -> Draws:
    """`draws` under the names given by position, if there are any. No name may occur twice."""
    # Names that pointed out a chain or iteration column have been applied already.
    if given and draws.names not in (tuple(given), tuple(name for name in given if not places_rows(name))):
        optional = draws.singles.union(draws.categories)
        if len(given) == len(draws.names) - len(optional):  # text and single numbers keep their names
            rest = iter(given)
            given = [name if name in optional else next(rest) for name in draws.names]
        if len(given) != len(draws.names):
            raise InputError(
                f"--names lists {len(given)} names, but the draws have {len(draws.names)} columns "
                f"({listing(draws.names)}). Name every column; those that match no parameter are left out."
            )
        if not are_placeholders(draws.names):
            pairs = [f"{old} as {new}" for old, new in zip(draws.names, given, strict=True) if old != new]
            draws = draws.noting(f"Named by position: {listing(pairs)}.")
        draws = draws.at(range(len(given)), given)
    if len(set(draws.names)) < len(draws.names):
        repeated = [repr(name) for name, count in Counter(draws.names).items() if count > 1]
        raise InputError(f"More than one column is called {listing(repeated)}. Name each once, with --names.")
    return draws
