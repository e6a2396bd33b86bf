"""Which variables a difference between two densities involves, and what it is."""

from dataclasses import dataclass

import numpy as np

from trivet.diagnosis.ports.joint import JointTerm
from trivet.diagnosis.ports.pair import Pair, moved
from trivet.diagnosis.ports.priors import Form, prior_form
from trivet.errors import listing

_BASES, _DESCRIBED = 8, 3
_FAINT = 1e-6  # of the largest effect


@dataclass(frozen=True)
class Terms:
    culprits: tuple[str, ...] = ()
    text: str = ""
    in_a_prior: bool = False  # whether a term of one variable differs, and isn't simply the whole model
    certain: bool = False  # whether a form fits too well for numerical error
    rescaled: str | None = None  # the array whose parameterisation is the whole difference


def find_terms(pair: Pair) -> Terms:
    """Swap each variable between two draws. Its term is separate if the rest has no say in what that does."""
    half = min(_BASES, len(pair.shared) // 2)
    ones, others = pair.shared[:half].copy(), pair.shared[half : 2 * half]
    ones[-2:] = pair.shared[np.argsort(pair.departures)[-4:-2]]  # the difference may be only in a tail
    swapped = [
        (moved(ones, at, others[:, at]), moved(others, at, ones[:, at])) for at in pair.variables.values()
    ]
    gaps = pair.gaps(np.array([(ones, others), *swapped]))
    there = gaps.at((slice(1, None), 0)).less(gaps.at((0, 0)))
    back = gaps.at((0, 1)).less(gaps.at((slice(1, None), 1)))
    effects = np.hstack([np.where(abs(way.value) > way.slack, abs(way.value), 0) for way in (there, back)])
    sizes = effects.mean(axis=1)
    floor = _FAINT * sizes.max()
    separate = dict(zip(pair.variables, there.less(back).vanish(floor), strict=True))
    size = dict(zip(pair.variables, sizes, strict=True))
    names = sorted((name for name in size if size[name] > floor), key=lambda name: -size[name])
    linked = [name for name in names if not separate[name]]
    linked = linked if len(linked) > 1 else []
    culprits, texts, forms = list[str](), list[str](), list[Form]()
    for name in names:
        if name in culprits:
            continue
        if name in linked:
            joint = JointTerm(pair, linked, ones, floor)
            if len(linked) == len(names) and (rescaled := joint.rescaled()):
                return Terms(rescaled=rescaled)
            order, text = joint.explained()
            culprits += order
            texts.append(text)
        else:
            culprits.append(name)
            if len(forms) < _DESCRIBED:
                forms.append(prior_form(pair, name, ones, floor))
                texts.append(forms[-1].text)
    if len(names) - len(linked) > _DESCRIBED:
        texts.append(f"In all, the terms of {listing(culprits)} differ.")
    in_a_prior = any(form.simple or len(size) > 1 for form in forms)
    return Terms(tuple(culprits), " ".join(texts), in_a_prior, any(form.certain for form in forms))
