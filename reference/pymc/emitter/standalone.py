"""The program as a file that needs no trivet: it reads a table, and gives brms's names."""

from trivet.reference.exports.naming import brms_names
from trivet.reference.exports.table import FILE, Table
from trivet.reference.exports.text import call, dictionary, header, indented, quoted, version_check

from trivet.model import Model

from .program import IMPORTS, TYPES, Program

_OLDEST = (6, 3)
_TEXT = '''\
{header}
{types}
{imports}
{check}

COORDS = {coords}
{preparation}{definition}

{reading}

def model() -> pm.Model:
    """The model, with its parameters under brms's names."""
    with pm.Model(coords=COORDS) as regression:
        made = define(prepare(read()))
{names}
    return regression


if __name__ == "__main__":
    import arviz as az

    draws = pm.sample(model=model())
    print(az.summary(draws, var_names="~__$", filter_vars="regex"))
'''


def files(model: Model, program: Program) -> dict[str, str]:
    table, lines = Table(model), []
    coords = dict(table.coords)
    for named in brms_names(model, program.held, "pt.stack"):
        if named.code == f'made["{named.name}"]' and _is_free(model, named.name):
            continue
        coords |= named.coords
        dims = [f"dims=({', '.join(map(quoted, named.coords))})"] * bool(named.coords)
        lines.append(call("pm.Deterministic", quoted(named.name), named.code, *dims))
    text = _TEXT.format(
        header=header(model, FILE, "PyMC {}.{} or later".format(*_OLDEST)),
        types=TYPES,
        imports=IMPORTS,
        check=version_check("pm", "PyMC", _OLDEST),
        coords=dictionary(coords),
        preparation=program.preparation,
        definition=program.definition,
        reading=table.reading(),
        names=indented(lines, 8),
    )
    return {"model.py": text} | table.files()


def _is_free(model: Model, name: str) -> bool:
    """Whether a variable that has a parameter's name is PyMC's own for it, and so needs no other."""
    return name in model.scalars and model.priors[name].power == 1
