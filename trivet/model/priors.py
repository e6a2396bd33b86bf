"""One prior distribution, written as brms and Stan write it."""

from dataclasses import dataclass, replace
from math import inf, isfinite, nan

import numpy as np

from trivet.errors import InputError, suggestion
from trivet.model import prior_syntax, unsupported
from trivet.model.expressions import bind, constants, number
from trivet.model.support import CORRELATION, POSITIVE, PROBABILITY, REAL, Support
from trivet.model.syntax import Call, Name, Node, walk


@dataclass(frozen=True)
class PriorKind:
    """The facts about a prior distribution. Its density is each engine's own."""

    name: str
    arguments: tuple[str, ...]  # in Stan's order. All but a location, a value and bounds are positive
    support: Support
    matrix: bool = False  # whether it is on a correlation matrix, and not on one number
    # The power of x to which the mass within x of 0 is proportional, or the argument that is that power.
    power_at_zero: float | str = 1
    tail: float | str = inf  # likewise, the power of 1 / x for the mass beyond a large x


PRIORS = {
    kind.name: kind
    for kind in (
        PriorKind("normal", ("location", "scale"), REAL),
        PriorKind("student_t", ("df", "location", "scale"), REAL, tail="df"),
        PriorKind("cauchy", ("location", "scale"), REAL, tail=1),
        PriorKind("exponential", ("rate",), POSITIVE),
        PriorKind("gamma", ("shape", "rate"), POSITIVE, power_at_zero="shape"),
        PriorKind("inv_gamma", ("shape", "scale"), POSITIVE, power_at_zero=inf, tail="shape"),
        PriorKind("lkj", ("eta",), CORRELATION, matrix=True),
        PriorKind("flat", (), REAL, tail=-1),
        PriorKind("constant", ("value",), REAL),
        PriorKind("uniform", ("lower", "upper"), REAL),
        PriorKind("lognormal", ("location", "scale"), POSITIVE, power_at_zero=inf),
        PriorKind("double_exponential", ("location", "scale"), REAL),
        PriorKind("logistic", ("location", "scale"), REAL),
        PriorKind("beta", ("alpha", "beta"), PROBABILITY, power_at_zero="alpha"),
        PriorKind("horseshoe", (), REAL),
    )
}
# brms's arguments of horseshoe(), in its order, with their defaults. A par_ratio of 0 is none.
HORSESHOE_OPTIONS = {
    "df": 1.0,
    "scale_global": 1.0,
    "df_global": 1.0,
    "scale_slab": 2.0,
    "df_slab": 4.0,
    "par_ratio": 0.0,
    "autoscale": True,
}


@dataclass(frozen=True, eq=False)
class Prior:
    """A distribution with its arguments in Stan's order. It is truncated to its parameter's range.

    For `normal(0, tau)`, `scale_name` is "tau" and the scale in `args` is NaN.
    """

    kind: str
    args: tuple[float, ...] = ()
    scale_name: str | None = None
    times_sigma: bool = False  # whether the scale is multiplied by sigma
    power: float = 1  # the distribution is that of x^power, or of log x where this is 0
    lb: float | None = None  # bounds, on the distribution's own scale
    ub: float | None = None
    options: tuple[tuple[str, float], ...] = ()  # those of a horseshoe that aren't at their defaults

    def __post_init__(self) -> None:
        object.__setattr__(self, "args", tuple(map(float, self.args)))

    @classmethod
    def parse(cls, text: str) -> "Prior":
        """Read a brms prior string, such as "student_t(3, 0, 2.5)" or "normal(0, 1, lb = 0)"."""
        call, lb, ub = prior_syntax.call_and_bounds(text)
        return replace(cls._of(call, text), lb=lb, ub=ub).checked()

    @classmethod
    def _of(cls, call: Call, text: str) -> "Prior":
        if call.function == "std_normal" and not call.operands:
            return cls("normal", (0, 1))
        kind = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}.get(call.function, call.function)
        if kind not in PRIORS and kind in unsupported.PRIORS:
            raise InputError(f"The prior {kind}() isn't supported.{suggestion('', PRIORS)}")
        if kind not in PRIORS:
            raise InputError(f"Unknown prior {kind!r}.{suggestion(kind, PRIORS)}")
        if kind == "horseshoe":
            return cls(kind, options=_horseshoe_options(call))
        wanted = PRIORS[kind].arguments
        if any(call.keywords) or (
            len(call.operands) != len(wanted) and not (kind == "constant" and call.operands)
        ):
            raise InputError(
                f"{text!r} should be {kind}({', '.join(wanted)}), with the arguments by position."
            )
        named = [at for at, operand in enumerate(call.operands) if _has_names(operand)]
        if not named:
            return cls(kind, tuple(map(number, call.operands)))
        if named == [len(wanted) - 1] and "location" in wanted and PRIORS[kind].support == REAL:
            factor, names = prior_syntax.product(call.operands[-1])
            learnt, first = (
                [name for name in names if name != "sigma"],
                tuple(map(number, call.operands[:-1])),
            )
            if names == {"sigma": 1}:
                return cls(kind, (*first, factor), times_sigma=True)
            plain = factor == 1 and set(names.values()) == {1} and "Inf" not in names
            if kind == "normal" and len(learnt) == 1 and plain:
                return cls(kind, (*first, nan), learnt[0], "sigma" in names)
        raise InputError(
            f"The arguments of {text!r} must be finite numbers. Only normal() can learn its scale, as in "
            "normal(0, tau) or normal(0, tau * sigma). A scale may also be a multiple of sigma."
        )

    def checked(self) -> "Prior":
        """This prior, if its arguments are in range."""
        if self.kind not in PRIORS:
            raise InputError(f"Unknown prior {self.kind!r}.{suggestion(self.kind, PRIORS)}")
        roles = PRIORS[self.kind].arguments * (max(len(self.args), 1) if self.kind == "constant" else 1)
        if len(roles) != len(self.args):
            raise InputError(f"{self} should be {self.kind}({', '.join(roles)}).")
        for role, value in zip(roles, self.args, strict=True):
            if role == "scale" and self.scale_name:
                continue
            if not isfinite(value):
                raise InputError(f"The {role} of {self} must be a finite number.")
            if role not in ("location", "value", "lower", "upper") and value <= 0:
                raise InputError(f"The {role} of {self} must be positive.")
        if self.bounded and self.kind in ("lkj", "constant", "horseshoe"):
            raise InputError(f"{self.kind}() can't have bounds.")
        if not self.range.lower < self.range.upper:
            raise InputError(f"The bounds of {self} cross, and leave no values.")
        return self

    @property
    def named(self) -> dict[str, float]:
        """The arguments by name."""
        return dict(zip(PRIORS[self.kind].arguments, self.args, strict=False))

    @property
    def loc(self) -> float:
        """The location, or 0 where there is none."""
        return self.named.get("location", 0.0)

    @property
    def scale(self) -> float:
        """The scale: infinite when flat, 1 / rate where there is a rate, and NaN where there is none."""
        return self.named.get("scale", 1 / self.named.get("rate", nan)) if self.proper else inf

    @property
    def df(self) -> float:
        """The degrees of freedom: 1 for a Cauchy prior, and infinite for any other but Student's t."""
        return 1.0 if self.kind == "cauchy" else self.named.get("df", inf)

    @property
    def bounded(self) -> bool:
        return self.lb is not None or self.ub is not None

    @property
    def range(self) -> Support:
        """Where the distribution has its mass, within its bounds."""
        own = Support(*self.args) if self.kind == "uniform" else PRIORS[self.kind].support
        return own & Support(-inf if self.lb is None else self.lb, inf if self.ub is None else self.ub)

    @property
    def support(self) -> Support:
        """`range`, on the parameter's own scale."""
        if self.power == 1:
            return self.range
        ends = np.array([self.range.lower, self.range.upper])
        with np.errstate(all="ignore"):
            return Support(
                *sorted((np.maximum(ends, 0) ** (1 / self.power) if self.power else np.exp(ends)).tolist())
            )

    @property
    def power_at_zero(self) -> float:
        """The power of x to which the parameter's mass within x of 0 is proportional, if that is finite."""
        if self.support.lower > 0:
            return inf
        kind = PRIORS[self.kind]
        fact = kind.power_at_zero if self.power > 0 else kind.tail
        power = self.named[fact] if isinstance(fact, str) else fact
        if self.power:
            return power * abs(self.power)
        return (
            0
            if not self.proper
            else inf
            if self.kind == "normal"
            else 1 / self.scale
            if power == inf
            else 1e-9
        )

    @property
    def proper(self) -> bool:
        """Whether it is so by itself. `Model.improper` also knows of flat priors between bounds."""
        return self.kind != "flat"

    def key(self, name: str) -> str:
        """What it is the distribution of, for the parameter `name`."""
        raised = name if abs(self.power) == 1 else f"{name}^{abs(self.power):g}"
        return f"log({name})" if not self.power else raised if self.power > 0 else f"1/{raised}"

    def __str__(self) -> str:
        def text(value: float) -> str:
            return (
                str(value).upper()
                if isinstance(value, bool)
                else repr(value + 0.0).removesuffix(".0").replace("inf", "Inf")
            )

        shown = list(map(text, self.args))
        if self.scale_name:
            shown[-1] = self.scale_name
        if self.times_sigma:
            shown[-1] = "sigma" if shown[-1] == "1" else f"{shown[-1]} * sigma"
        keywords = (*self.options, ("lb", self.lb), ("ub", self.ub))
        shown += [f"{name} = {text(value)}" for name, value in keywords if value is not None]
        call = f"{self.kind}({', '.join(shown)})" if shown or self.proper else "flat"
        return call if self.power == 1 else f"{call} on {self.key('x')}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and str(self) == str(other)  # by text, as a learnt scale is NaN

    def __hash__(self) -> int:
        return hash(str(self))


def _has_names(node: Node) -> bool:
    return any(isinstance(part, Name) for part in walk(node))


def _horseshoe_options(call: Call) -> tuple[tuple[str, float], ...]:
    given = {}
    for name, node in bind(call, (*HORSESHOE_OPTIONS, "main"), required=0).items():
        if name == "main" or node == Name("NULL"):
            continue
        (value, *more), flag = constants(node), name == "autoscale"
        if more or not isinstance(value, bool if flag else float) or not (flag or 0 < value < inf):
            raise InputError(f"In {call}, {name} must be {'TRUE or FALSE' if flag else 'a positive number'}.")
        given[name] = value
    return tuple(
        (name, given[name]) for name, usual in HORSESHOE_OPTIONS.items() if given.get(name, usual) != usual
    )
