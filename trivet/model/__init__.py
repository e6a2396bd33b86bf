"""A table, a brms formula and priors, resolved into the arrays and names that every engine shares."""

from trivet.model.groups import GroupTerm
from trivet.model.model import Model, ModelLike, as_model
from trivet.model.priors import Prior

__all__ = ["GroupTerm", "Model", "ModelLike", "Prior", "as_model"]
