"""Writes a model as a PyMC program: the one that `export` prints, and that the `pymc` engine runs."""

import ast
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import fill, indent
from typing import Any

import numpy as np

from trivet.errors import entry
from trivet.model import FAMILIES as RECORDS
from trivet.model import PRIORS as PRIOR_RECORDS
from trivet.model import GroupTerm, Model, Predictor, Prior, Support
from trivet.model.exported import DATA_FILE, Variables, correlation_factor, suffix

from .families import FAMILIES, LINKS, PRIORS
from .tuning import Tuning

_OPENING = """\
{header}
import json
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

"""
_PREPARATION = '''\
PRIORS = {priors}
# These change the speed, and never the posterior.
TUNING = {tuning}


{devices}def prepare(given: dict) -> dict:
    """Every number that the model uses."""
    data = PRIORS | TUNING
{lines}
    return {{name: np.asarray(value) for name, value in data.items()}}


'''
_DEFINITION = """\
{devices}def build(arrays: dict) -> pm.Model:
    \"""Variables whose names end in __ are only steps towards the others.\"""
    with pm.Model() as regression:
        data = {{name: pm.Data(f"data_{{name}}", value) for name, value in arrays.items()}}
{lines}
    return regression
"""
_ENDING = f"""

def model() -> pm.Model:
    given = json.loads(Path(__file__).with_name("{DATA_FILE}").read_text(encoding="utf-8"))
    return build(prepare({{name: np.array(value) for name, value in given.items()}}))


if __name__ == "__main__":
    import arviz as az

    draws = pm.sample(model=model())
    print(az.summary(draws, var_names="~__$", filter_vars="regex"))
"""


@dataclass(frozen=True)
class Program:
    opening: str
    preparation: str  # needs only NumPy
    definition: str  # holds no number and no text of the user's, so it is the model's structure

    @property
    def text(self) -> str:
        return self.opening + self.preparation + self.definition + _ENDING

    def arrays(self, given: dict[str, Any]) -> dict[str, np.ndarray]:
        """Run the program's `prepare`, without the seconds that importing PyMC takes."""
        scope: dict[str, Any] = {"np": np}
        exec(self.preparation, scope)
        return scope["prepare"](given)

    def build(self, arrays: dict[str, np.ndarray]) -> Any:
        scope: dict[str, Any] = {"__name__": "model"}
        exec(self.text, scope)
        return scope["build"](arrays)


def export(model: Model) -> dict[str, str]:
    return {"model.py": emit(model, Tuning(model)).text, DATA_FILE: Variables(model).data_file()}


def emit(model: Model, tuning: Tuning) -> Program:
    return _Writer(model, tuning).program()


def scale_name(variable: str) -> str:
    """The model's name for one of `Variables.scales`. A term's SDs are shown as one vector instead."""
    return f"{variable}__" if variable.startswith("sd_") else variable


def by_scale(model: Model, predictor: Predictor) -> dict[str | None, list[int]]:
    """The places in a predictor's `b` under each learnt scale, and under None those that have none."""
    places: dict[str | None, list[int]] = {}
    for at, name in enumerate(predictor.prior_names[predictor.centred :]):
        places.setdefault(model.priors[name].scale_name, []).append(at)
    return {scale: places[scale] for scale in (None, *model.hyperscales) if scale in places}


def coarse_to_fine(model: Model, predictor: Predictor) -> list[tuple[int, GroupTerm]]:
    """A predictor's group terms with their numbers. Each can be centred on those before it."""
    terms = sorted(predictor.groups, key=lambda term: len(term.levels))
    return [(model.terms.index(term) + 1, term) for term in terms]


def leaning_first(size: int, column: int) -> list[int]:
    """An order of a term's columns in which this one's correlation with the first is a partial one."""
    return [0, column, *(c for c in range(1, size) if c != column)]


class _Writer:
    """Gathers the numbers at the top of the program, and the lines of its `prepare` and its `build`."""

    def __init__(self, model: Model, tuning: Tuning) -> None:
        self.model, self.tuning, self.variables = model, tuning, Variables(model)
        self.scales = self.variables.scales
        self.priors: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.preparing = ['data["Y"] = given["Y"]']
        self.after_folding: list[str] = []
        self.building: list[str] = []
        # What `fold_rows` needs: the arrays that the errors are linear in, and those that pick the effects.
        self.columns, self.groups = ["Y"], list[str]()
        plain = list(model.predictors) == ["mu"] and model.se is None
        self.folds = plain and (model.family, model.link) == ("gaussian", "identity")

    def program(self) -> Program:
        model, record = self.model, RECORDS[self.model.family]
        for name, variable in self.scales.items():
            if name in self.tuning.paired:
                continue
            support = record.parameter(name).support if name in model.auxiliary else Support(0.0)
            self.building.append(f"{variable} = {self.scalar(variable, model.priors[name], support)}")
        for parameter, predictor in model.predictors.items():
            self.predictor(parameter, predictor)
        self.likelihood()

        preparing, building = "\n".join(self.preparing + self.after_folding), "\n".join(self.building)
        # Python would take "coding:" in the first two lines for the file's encoding.
        signature, *header = self.variables.header("#")
        return Program(
            _OPENING.format(header="\n".join([signature, "#", *header])),
            _PREPARATION.format(
                priors=_literal(self.priors),
                tuning=_literal(self.settings),
                devices=_devices(preparing),
                lines=indent(preparing, " " * 4),
            ),
            _DEFINITION.format(devices=_devices(building), lines=indent(building, " " * 8)),
        )

    def prior(self, key: str, priors: Prior | Sequence[Prior], half: bool = False) -> tuple[str, list[str]]:
        """The distribution of one prior, or of several of a kind, and its arguments as data under `key`."""
        first = priors if isinstance(priors, Prior) else priors[0]
        form = entry(PRIORS, first.kind, "prior", "PyMC")
        form = form.half if half and form.half else form
        for role in form.keywords:
            values = first.named[role] if isinstance(priors, Prior) else [p.named[role] for p in priors]
            self.priors[f"{key}_{role}"] = values
        arguments = [f'{keyword}=data["{key}_{role}"]' for role, keyword in form.keywords.items()]
        return form.distribution, arguments

    def scalar(self, name: str, prior: Prior, support: Support) -> str:
        if prior.kind == "constant":
            self.priors[name] = prior.args[0]
            return f'data["{name}"]'
        half = support == Support(0.0) and not prior.loc
        distribution, arguments = self.prior(name, prior, half)
        if support != PRIOR_RECORDS[prior.kind].support and not (half and PRIORS[prior.kind].half):
            # The transform truncates the prior. pm.Truncated would add only a constant, and a costly one.
            lower, upper = (repr(x) if np.isfinite(x) else None for x in (support.lower, support.upper))
            inside = min(support.lower + 1, (support.lower + support.upper) / 2)
            interval = f"pm.distributions.transforms.Interval({lower}, {upper})"
            arguments += [f"default_transform={interval}", f"initval={inside}"]
        return _call(f"pm.{distribution}", f'"{scale_name(name)}"', *arguments)

    def predictor(self, parameter: str, predictor: Predictor) -> None:
        of, terms = suffix(parameter), []
        self.building.append("")
        if slopes := len(predictor.coefficients) > predictor.centred:
            X = f'given["X{of}"]'
            if predictor.centred:
                self.preparing.append(f'data["means_X{of}"] = {X}.mean(axis=0)')
                X += f' - data["means_X{of}"]'
            self.preparing.append(f'data["X{of}"] = {X}')
            self.coefficients(of, predictor)
            self.columns.append(f"X{of}")
        if predictor.centred:
            self.intercept(of, self.model.priors[predictor.prior_names[0]], slopes)
            terms.append(f"Intercept{of}")
            if self.folds:
                self.preparing.append('data["ones"] = np.ones(len(given["Y"]))')
                self.columns.append("ones")
                terms[0] += ' * data["ones"]'
        if slopes:
            terms.append(f'data["X{of}"] @ b{of}')
        if predictor.offset is not None:
            self.preparing.append(f'data["offsets{of}"] = given["offsets{of}"]')
            self.columns.append(f"offsets{of}")
            terms.append(f'data["offsets{of}"]')
        self.building.append(f"eta{of} = {' + '.join(terms) or 0}")
        for t, term in coarse_to_fine(self.model, predictor):
            self.group_term(f"eta{of}", t, term)

    def intercept(self, of: str, prior: Prior, slopes: bool) -> None:
        name = f"Intercept{of}"
        if prior.scale_name:
            value = f'pm.Deterministic("{name}", {self.shrunk(name, prior.scale_name, prior.loc)})'
        else:
            value = self.scalar(name, prior, Support())
        at_zero = name + f' - (data["means_X{of}"] * b{of}).sum()' * slopes
        self.building += [f"{name} = {value}", f'pm.Deterministic("b{of}_Intercept", {at_zero})']

    def coefficients(self, of: str, predictor: Predictor) -> None:
        b, names = f"b{of}", predictor.prior_names[predictor.centred :]
        blocks = by_scale(self.model, predictor)
        parts = []
        for scale, places in blocks.items():
            priors = [self.model.priors[names[at]] for at in places]
            if scale:
                key = f"{b}_{self.scales[scale]}"
                value = self.shrunk(key, scale, [p.loc for p in priors])
                self.building.append(f"{key} = {value}")
            else:
                key = b if len(blocks) == 1 else f"{b}_rest"
                self.settings[f"damping{of}"] = [self.tuning.damping[names[at]] for at in places]
                X = f'data["X{of}"]' + f"[:, {places}]" * (len(blocks) > 1)
                self.preparing.append(f'data["basis{of}"] = qr_basis({X}, data["damping{of}"])')
                self.rotated(key, key + "__" * (key != b), f'data["basis{of}"]', priors)
            parts.append(key)
        if parts != [b]:
            self.priors[f"{b}_order"] = np.argsort(np.concatenate(list(blocks.values()))).tolist()
            joined = f'pt.concatenate([{", ".join(parts)}])[data["{b}_order"]]'
            self.building.append(f'{b} = pm.Deterministic("{b}", {joined})')

    def rotated(self, key: str, name: str, basis: str, priors: Sequence[Prior]) -> None:
        """Coefficients whose priors are fixed, as one vector, so that QR can turn them together."""
        kinds = sorted({prior.kind for prior in priors})
        distribution, arguments = self.prior(key, priors) if len(kinds) == 1 else ("Flat", [])
        arguments += [f"shape={basis}.shape[0]", f"transform=QR({basis})"]
        self.building.append(f"{key} = " + _call(f"pm.{distribution}", f'"{name}"', *arguments))
        for kind in (kind for kind in kinds if len(kinds) > 1 and kind != "flat"):
            places = self.priors[f"{key}_{kind}"] = [at for at, p in enumerate(priors) if p.kind == kind]
            distribution, arguments = self.prior(f"{key}_{kind}", [priors[at] for at in places])
            self.building += [
                "prior = " + _call(f"pm.{distribution}.dist", *arguments),
                f'pm.Potential("{key}_{kind}", pm.logp(prior, {key}[data["{key}_{kind}"]]))',
            ]

    def shrunk(self, key: str, scale: str, location: Any) -> str:
        """Coefficients under normal(location, scale), where the scale is learnt."""
        self.priors[f"{key}_location"] = location
        self.standardised(key, scale, "0", self.scales[scale], f'data["{key}_location"].shape')
        return f'data["{key}_location"] + {self.scales[scale]} * z_{key}'

    def standardised(self, key: str, scale: str, mean: str, sd: str, shape: str) -> None:
        self.settings[f"threshold_{key}"] = self.tuning.thresholds[scale]
        arguments = f'"z_{key}__"', f'data["threshold_{key}"]', mean, sd, shape
        self.building.append(f"z_{key} = " + _call("standard_normals", *arguments))

    def group_term(self, eta: str, t: int, term: GroupTerm) -> None:
        columns, add = range(1, len(term.sds) + 1), self.building.append
        self.preparing.append(f'data["N_{t}"], data["J_{t}"] = given["N_{t}"], given["J_{t}"] - 1')
        self.groups += [f"J_{t}", *(f"Z_{t}_{c}" for c in columns)]
        add(f"\n# Group term {t}. At a threshold of 0, NUTS moves in each effect plus its `base`.")
        if term.sds in self.tuning.leaning:
            self.triangle(t, term, self.tuning.leaning[term.sds])
        elif term.cor_key:
            self.correlations(t, len(columns), self.model.priors[term.cor_key])
        if term.sds in self.tuning.spans or term.sds in self.tuning.shears:
            add(f"sd_{t} = pt.stack([{', '.join(self.scales[name] for name in term.sds)}])")
        if span := self.tuning.spans.get(term.sds):
            weights = dict(zip((self.model.parameters[at] for at in span.columns), span.weights, strict=True))
            self.settings[f"weights_{t}"] = [float(weights.get(name, 0)) for name in term.sds]
            self.preparing.append(f'data["bumps_{t}"] = np.empty((0, 3))')
            sds = f"sd_{t} / sigma" if span.sigma else f"sd_{t}"
            add(f'pm.Potential("bridge_{t}", bridge({sds}, data["weights_{t}"], data["bumps_{t}"]))')
        (self.sheared_effects if term.sds in self.tuning.shears else self.effects)(eta, t, term)
        W, Z, limits = (", ".join(f'data["{x}_{t}_{c}"]' for c in columns) for x in ("W", "Z", "threshold"))
        self.after_folding.append(
            f"[{W}] = " + _call("level_weights", f'data["J_{t}"]', f"[{Z}]", f"[{limits}]")
        )

    def effects(self, eta: str, t: int, term: GroupTerm) -> None:
        for c, name in enumerate(term.sds, 1):
            sd = self.scales[name]
            self.preparing.append(f'data["Z_{t}_{c}"] = given["Z_{t}"][:, {c - 1}]')
            if term.cor_key and c > 1:
                given = f"mean, sd = {sd} * ({_earlier(f'L_{t}', t, c)}), {sd} * L_{t}[{c - 1}, {c - 1}]"
                self.column(eta, t, c, name, "sd", given)
            else:
                self.column(eta, t, c, name, sd)
        for name in (f"sd_{t}", f"z_{t}", f"r_{t}"):
            parts = ", ".join(f"{name}_{c + 1}" for c in range(len(term.sds)))
            self.building.append(f'pm.Deterministic("{name}", pt.stack([{parts}], axis=-1))')

    def sheared_effects(self, eta: str, t: int, term: GroupTerm) -> None:
        size, add = len(term.sds), self.building.append
        self.settings[f"shear_{t}"] = self.tuning.shears[term.sds].tolist()
        self.preparing.append(f'data["unshear_{t}"] = np.linalg.inv(data["shear_{t}"])')
        add("# These effects are of orthogonal columns, so an intercept is at the predictors' means.")
        add(f"root = sd_{t}[:, None] * " + (f"L_{t}" if term.cor_key else f"np.eye({size})"))
        add(f'F_{t} = lower_factor([data["shear_{t}"][c] @ root for c in range({size})])')
        for c, name in enumerate(term.sds, 1):
            self.preparing.append(f'data["Z_{t}_{c}"] = given["Z_{t}"] @ data["unshear_{t}"][:, {c - 1}]')
            given = f"mean = {_earlier(f'F_{t}', t, c)}" * (c > 1)
            self.column(eta, t, c, name, f"F_{t}[{c - 1}, {c - 1}]", given)
        parts = ", ".join(f"r_{t}_{c + 1}" for c in range(size))
        add(f'pm.Deterministic("sd_{t}", sd_{t})')
        add(f'r_{t} = pm.Deterministic("r_{t}", pt.stack([{parts}], axis=-1) @ data["unshear_{t}"].T)')
        add(f'pm.Deterministic("z_{t}", pt.linalg.solve(root, r_{t}.T).T)')

    def column(self, eta: str, t: int, c: int, scale: str, sd: str, given: str = "") -> None:
        """One column's effects, where `given` is a line that sets their `mean` from the earlier columns'."""
        own, add, expected = f"{t}_{c}", self.building.append, "mean + " * bool(given)
        add(f'base = pt.zeros(data["N_{t}"])[data["J_{t}"]].inc(data["W_{own}"] * {eta})')
        if given:
            add(given)
        if scale in self.tuning.fits:
            self.settings[f"fit_{own}"] = self.tuning.fits[scale]
            add(f'base -= data["fit_{own}"]  # so the coordinates stay put as the SD passes between modes')
        self.standardised(own, scale, f"{expected}base", sd, f'data["N_{t}"]')
        add(f"r_{own} = {expected}{sd} * z_{own}")
        add(f'{eta} += r_{own}[data["J_{t}"]] * data["Z_{own}"]')

    def triangle(self, t: int, term: GroupTerm, column: int) -> None:
        """Two SDs and the correlations, from one vector of coordinates. Their priors are potentials."""
        size, add = len(term.sds), self.building.append
        pair = {self.scales[term.sds[c]]: self.model.priors[term.sds[c]] for c in (0, column)}
        add(f'free = pm.Flat("scales_{t}__", shape={2 + len(term.cors)})')
        add(f'{", ".join(pair)}, atanh, log_jacobian = triangle_sides(free, data["shear_{t}"][0, {column}])')
        add(f"partial, transform = free[2:][0].set(atanh), PartialCorrelations({size})")
        add(f'pm.Potential("jacobian_{t}", log_jacobian + transform.log_jac_det(partial))')
        add(f"L_{t} = transform.backward(partial)")
        for variable, prior in {**pair, f"L_{t}": self.model.priors[str(term.cor_key)]}.items():
            distribution, arguments = self.prior(variable, prior, half=variable in pair and not prior.loc)
            add(
                "prior = "
                + _call(f"pm.{distribution}.dist", *arguments, *[f"n={size}"] * (variable not in pair))
            )
            add(f'pm.Potential("prior_{variable}", pm.logp(prior, {variable}))')
        if column > 1:
            rows = np.argsort(leaning_first(size, column)).tolist()
            add(f"L_{t} = lower_factor([L_{t}[c] for c in {rows}])")
        for variable in (*pair, f"L_{t}"):
            add(f'pm.Deterministic("{scale_name(variable)}", {variable})')
        add(f'pm.Deterministic("cor_{t}", L_{t} @ L_{t}.T)')

    def correlations(self, t: int, size: int, prior: Prior) -> None:
        if prior.kind == "constant":
            self.priors[f"L_{t}"] = correlation_factor(np.array(prior.args), size).tolist()
            self.building.append(f'L_{t} = data["L_{t}"]')
            return
        distribution, arguments = self.prior(f"L_{t}", prior)
        arguments += [f"n={size}", f"default_transform=PartialCorrelations({size})"]
        self.building += [
            f"L_{t} = " + _call(f"pm.{distribution}", f'"L_{t}"', *arguments),
            f'pm.Deterministic("cor_{t}", L_{t} @ L_{t}.T)',
        ]

    def likelihood(self) -> None:
        model, family = self.model, entry(FAMILIES, self.model.family, "family", "PyMC")
        self.building.append("")
        for parameter, predictor in model.predictors.items():
            inverse = entry(LINKS, predictor.link, "link", "PyMC").inverse
            self.building.append(f"{parameter} = {inverse.format(f'eta{suffix(parameter)}')}")
        values = {parameter.name: parameter.name for parameter in RECORDS[model.family].parameters}
        if model.se is not None:
            beside = "sigma" in (*model.auxiliary, *model.predictors)
            values["sigma"] = 'pt.sqrt(sigma**2 + data["se"] ** 2)' if beside else 'data["se"]'
        for name in ("trials", "se"):
            if getattr(model, name) is not None:
                self.preparing.append(f'data["{name}"] = given["{name}"]')
        arguments = family.arguments.format_map(values)
        self.building.append(_call(f"pm.{family.distribution}", '"Y"', arguments, 'observed=data["Y"]'))
        if self.folds:
            folded = _call("fold_rows", "data", json.dumps(self.columns), json.dumps(self.groups))
            self.preparing.append(f"data |= {folded}")
            self.building.append('pm.Potential("folded_rows", -data["N_folded"] * pt.log(sigma))')


def _earlier(factor: str, t: int, c: int) -> str:
    return " + ".join(f"{factor}[{c - 1}, {j - 1}] * z_{t}_{j}" for j in range(1, c))


def _call(function: str, *arguments: str) -> str:
    line = f"{function}({', '.join(arguments)})"
    return line if len(line) < 85 else f"{function}(\n" + "".join(f"    {a},\n" for a in arguments) + ")"


def _literal(numbers: dict[str, Any]) -> str:
    entries = (f'"{name}": {value!r},' for name, value in numbers.items())
    lines = (
        fill(text, 110, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False)
        for text in entries
    )
    return "\n".join(["{", *lines, "}"])


@cache
def _device_sources() -> dict[str, str | None]:
    source = Path(__file__).with_name("devices.py").read_text(encoding="utf-8")
    nodes = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return {node.name: ast.get_source_segment(source, node) for node in nodes}


def _devices(code: str) -> str:
    """The source of each device that `code` calls."""
    return "".join(f"{source}\n\n\n" for name, source in _device_sources().items() if f"{name}(" in code)
