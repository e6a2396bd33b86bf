"""Every random stream is keyed by what it is for, so cores, load and caches never change a result."""

import secrets
from hashlib import blake2b
from numbers import Integral

from trivet.errors import InputError


def resolve(seed: int | None) -> int:
    """The user's seed, or a fresh one."""
    if seed is None:
        return secrets.randbits(31)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def derive(seed: int, *keys: object) -> int:
    """A 31-bit seed, as R and Stan need, for the stream that `keys` name."""
    text = "\0".join(map(str, (seed, *keys)))
    return int.from_bytes(blake2b(text.encode(), digest_size=4).digest()) >> 1
