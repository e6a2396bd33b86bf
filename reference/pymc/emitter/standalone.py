"""The program as a file that needs no trivet: it reads a table, and gives brms's names."""

import re

from trivet.reference.exports.naming import brms_names
from trivet.reference.exports.table import FILE, Table
from trivet.reference.exports.text import RUNNING, call, dictionary, header, indented, quoted, version_check

from trivet.model import Model

from .program import IMPORTS, TYPES
from .script import Script

_OLDEST = (6, 3)
_TEXT = '''\
{header}
{types}
import arviz as az
{imports}
{check}


def model() -> pm.Model:
    """Variables whose names end in __ are only steps towards the others, which have brms's names."""
    arrays = prepare(read())
    with pm.Model(coords=COORDS) as regression:
        data = {{name: pm.Data(f"data_{{name}}", value) for name, value in arrays.items()}}

{lines}

        # brms's names.
{names}
    return regression


def fit(**options: Any) -> Any:
    return pm.sample(model=model(), **{{"draws": 2000, "chains": 4, "target_accept": 0.95}} | options)


COORDS = {coords}
{numbers}

{reading}

{preparation}

{helpers}{running}
'''


def files(script: Script) -> dict[str, str]:
    model = script.model
    table, lines = Table(model), []
    coords = dict(table.coords)
    for named in brms_names(model, script.held, "pt.stack"):
        if named.code == named.name and _is_free(model, named.name):
            continue
        coords |= named.coords
        dims = [f"dims=({', '.join(map(quoted, named.coords))})"] * bool(named.coords)
        lines.append(call("pm.Deterministic", quoted(named.name), named.code, *dims))
    helpers = script.defining_helpers + script.preparing_helpers
    text = _TEXT.format(
        header=header(model, FILE, "PyMC {}.{} or later".format(*_OLDEST)),
        types=TYPES if "Callable" in helpers else re.sub(r".*Callable\n", "", TYPES),
        imports=IMPORTS,
        check=version_check("pm", "PyMC", _OLDEST),
        lines=indented(["\n".join(script.defining).lstrip("\n")], 8),
        names=indented(lines, 8),
        coords=dictionary(coords),
        numbers=script.numbers,
        reading=table.reading(),
        preparation=script.preparation,
        helpers=helpers,
        running=RUNNING,
    )
    return {"model.py": text} | table.files()


def _is_free(model: Model, name: str) -> bool:
    """Whether a variable that has a parameter's name is PyMC's own for it, and so needs no other."""
    return name in model.scalars and model.priors[name].power == 1
