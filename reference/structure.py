"""What decides the PyMC model's graph. Sizes, data and priors don't, so graphs are few."""

from dataclasses import dataclass

from trivet.model import GroupTerm, Model, Prior

SCALE_PRIORS = ("normal", "student_t", "gamma", "inv_gamma")


@dataclass(frozen=True)
class Structure:
    family: str
    known_errors: bool
    free_scales: tuple[str, ...]  # by alias
    constant_scales: tuple[str, ...]
    hyperscales: int
    columns: tuple[int, ...]  # of each group term
    correlations: tuple[str, ...]  # of each group term: "none", "constant" or "lkj"
    holders: tuple[tuple[int, ...], ...]  # of each group term: the earlier ones that it is nested in

    @property
    def linear_functions(self) -> list[str]:
        """Of theta: the rows' predictors, the coefficients under each kind of prior, and the pulls."""
        pulls = [f"pull{t}_{c}" for t, size in enumerate(self.columns) for c in range(size)]
        return ["mu", "normal", "student_t", *pulls]

    @property
    def crossed(self) -> bool:
        return any(len(holders) < place for place, holders in enumerate(self.holders))


def general_form(prior: Prior) -> Prior:
    """A Cauchy prior as a Student-t, and an exponential as a gamma."""
    kind = {"cauchy": "student_t", "exponential": "gamma"}.get(prior.kind)
    return Prior(kind, (1.0, *prior.args)) if kind else prior


def ordered_terms(model: Model) -> list[GroupTerm]:
    """The group terms, with each before any that is nested in it."""
    return sorted(model.groups, key=lambda term: len(term.levels))


def scale_aliases(model: Model) -> dict[str, str]:
    """The graph's name for each positive parameter, and the model's. No user's text enters the graph."""
    aliases = {name: name for name in ("sigma", "nu", "shape") if name in model.priors}
    aliases |= {f"tau{h}": name for h, name in enumerate(model.hyperscales)}
    for t, term in enumerate(ordered_terms(model)):
        aliases |= {f"sd{t}_{c}": name for c, name in enumerate(term.sds)}
    return aliases


def _nested(inner: GroupTerm, outer: GroupTerm) -> bool:
    pairs = set((inner.index * len(outer.levels) + outer.index).tolist())
    return len(pairs) == len({pair // len(outer.levels) for pair in pairs})


def structure_of(model: Model) -> Structure:
    terms = ordered_terms(model)
    constant = {alias: model.priors[name].kind == "constant" for alias, name in scale_aliases(model).items()}
    return Structure(
        model.family,
        model.se is not None,
        tuple(alias for alias in constant if not constant[alias]),
        tuple(alias for alias in constant if constant[alias]),
        len(model.hyperscales),
        tuple(len(term.sds) for term in terms),
        tuple(model.priors[term.cor_key].kind if term.cor_key else "none" for term in terms),
        tuple(tuple(s for s in range(t) if _nested(term, terms[s])) for t, term in enumerate(terms)),
    )
