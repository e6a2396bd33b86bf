"""A distribution by its name in `scipy.stats`, which takes half a second to import."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from trivet.engine import Array


@dataclass(frozen=True)
class SciPy:
    name: str
    arguments: Callable[..., tuple[Any, ...]]  # SciPy's, in its order, from the record's by name

    def call(self, method: str, *first: Any, named: dict[str, Any], **options: Any) -> Array:
        from scipy import stats

        distribution = getattr(stats, self.name)
        if method == "logpdf" and isinstance(distribution, stats.rv_discrete):
            method = "logpmf"
        return getattr(distribution, method)(*first, *self.arguments(**named), **options)
