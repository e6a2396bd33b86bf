"""What is added to the C++ of a program. CmdStan's own `log_prob` stops at the first bad point."""

import re
from pathlib import Path

_HOOK = Path(__file__).with_name("hook.hpp")
_PREAMBLE = """\
#include <cstdlib>
static const bool trivet_emits = !std::getenv("TRIVET_PARAMETERS_ONLY");
#define new_model new_plain_model
#include <stan/model/model_header.hpp>
namespace trivet {
template <bool jacobian, typename Model, typename Point>
stan::scalar_type_t<Point> log_prob(const Model& model, Point& point, std::ostream* messages);
}
"""
_EDITS = {
    # A chain needn't compute and write what nobody asked for.
    r"\bemit_(transformed_parameters|generated_quantities)(__)?\b(?!\s*=)": r"(\g<0> && trivet_emits)",
    # The density is compiled in two forms, where Stan would compile sixteen.
    r"log_prob_impl<propto__, \w+>\(params_r, params_i,": "trivet::log_prob<jacobian__>(*this, params_r,",
    # A program's own `jacobian +=` is part of its parameters' density. Only their declarations' isn't.
    r"(if (?:constexpr )?\(|_(?:jacobian|constrain)<)jacobian__": r"\1true",
}


def hooked(code: str) -> str:
    for pattern, replacement in _EDITS.items():
        code = re.sub(pattern, replacement, code)
    return f"{_PREAMBLE}{code}\n{_HOOK.read_text(encoding='utf-8')}"


def signature() -> bytes:
    """Changes whenever `hooked` does."""
    return f"{_EDITS}{hooked('')}".encode()
