"""One prior distribution, written as brms and Stan write it."""

from dataclasses import dataclass
from math import inf, isfinite, nan

from trivet.errors import InputError, suggestion
from trivet.model import unsupported
from trivet.model.expressions import number
from trivet.model.support import CORRELATION, POSITIVE, REAL, Support
from trivet.model.syntax import Call, Name, parse_expression


@dataclass(frozen=True)
class PriorKind:
    """The facts about a prior distribution. Its density is each engine's own."""

    name: str
    arguments: tuple[str, ...]  # in Stan's order. All but a location and a value are positive
    support: Support
    matrix: bool = False  # whether it is on a correlation matrix, and not on one number
    # The power of x to which the mass within x of 0 is proportional, or the argument that is that power.
    power_at_zero: float | str = 1


PRIORS = {
    kind.name: kind
    for kind in (
        PriorKind("normal", ("location", "scale"), REAL),
        PriorKind("student_t", ("df", "location", "scale"), REAL),
        PriorKind("cauchy", ("location", "scale"), REAL),
        PriorKind("exponential", ("rate",), POSITIVE),
        PriorKind("gamma", ("shape", "rate"), POSITIVE, power_at_zero="shape"),
        PriorKind("inv_gamma", ("shape", "scale"), POSITIVE, power_at_zero=inf),
        PriorKind("lkj", ("eta",), CORRELATION, matrix=True),
        PriorKind("flat", (), REAL),
        PriorKind("constant", ("value",), REAL),
    )
}


@dataclass(frozen=True, eq=False)
class Prior:
    """A distribution with its arguments in Stan's order. On a positive parameter it is truncated at 0.

    For `normal(0, tau)`, `scale_name` is "tau" and the scale in `args` is NaN.
    """

    kind: str
    args: tuple[float, ...] = ()
    scale_name: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "args", tuple(map(float, self.args)))

    @classmethod
    def parse(cls, text: str) -> "Prior":
        """Read a brms prior string, such as "student_t(3, 0, 2.5)"."""
        if text.strip() in ("", "flat", "(flat)"):
            return cls("flat")
        if any(bound in text.replace(" ", "") for bound in ("lb=", "ub=", "T[", "<lower", "<upper")):
            raise InputError(f"Prior bounds (lb, ub and T[,]) aren't supported, in {text!r}.")
        call = parse_expression(text.strip().removeprefix("brms::"))
        if not isinstance(call, Call) or not call.function:
            raise InputError(f"{text!r} isn't a prior. Write one like normal(0, 3), constant(1) or flat.")
        if call.function == "std_normal" and not call.operands:
            return cls("normal", (0, 1))
        kind = {"lkj_corr": "lkj", "lkj_corr_cholesky": "lkj"}.get(call.function, call.function)
        if kind not in PRIORS and kind in unsupported.PRIORS:
            raise InputError(f"The prior {kind}() isn't supported.{suggestion('', PRIORS)}")
        if kind not in PRIORS:
            raise InputError(f"Unknown prior {kind!r}.{suggestion(kind, PRIORS)}")
        wanted = PRIORS[kind].arguments
        if any(call.keywords) or (
            len(call.operands) != len(wanted) and not (kind == "constant" and call.operands)
        ):
            raise InputError(
                f"{text!r} should be {kind}({', '.join(wanted)}), with the arguments by position."
            )
        if kind == "normal" and isinstance(scale := call.operands[1], Name) and scale.name != "Inf":
            return cls(kind, (number(call.operands[0]), nan), scale.name).checked()
        if any(isinstance(operand, Name) for operand in call.operands):
            raise InputError(
                f"The arguments of {text!r} must be finite numbers. Only normal() can learn its scale."
            )
        return cls(kind, tuple(map(number, call.operands))).checked()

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
            if role not in ("location", "value") and value <= 0:
                raise InputError(f"The {role} of {self} must be positive.")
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
    def power_at_zero(self) -> float:
        power = PRIORS[self.kind].power_at_zero
        return self.named[power] if isinstance(power, str) else power

    @property
    def proper(self) -> bool:
        return self.kind != "flat"

    def __str__(self) -> str:
        if self.kind == "flat":
            return "flat"
        shown = [repr(value + 0.0).removesuffix(".0") for value in self.args]
        if self.scale_name:
            shown[-1] = self.scale_name
        return f"{self.kind}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and str(self) == str(other)  # by text, as a learnt scale is NaN

    def __hash__(self) -> int:
        return hash(str(self))
