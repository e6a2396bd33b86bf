from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish, reserve
from trivet.errors import InputError


@click.command("check", cls=options.GreedyDraws)
@click.argument("models", nargs=-1, required=True, metavar="MODEL... | TABLE")
@options.model_options
@options.data_option
@options.engines_option
@options.draws_option
@options.party_option
@options.user_options
@options.exchangeable_option
@click.option("--baseline", metavar="FILE", help="Judge against this stored posterior.")
@options.verdict_options
@click.option("--diagnose/--no-diagnose", default=True, help="Look for a disagreement's cause.")
@click.option("--loo", is_flag=True, help="Also rank the models by PSIS-LOO.")
@click.option("--run-code", is_flag=True, help="Let a brms fit that no formula covers run its own code.")
@options.cluster_options
@options.common
def command(
    models: tuple[str, ...],
    draws: tuple[str, ...],
    party: tuple[str, ...],
    loo: bool,
    out: Path | None,
    as_json: bool,
    **settings: Any,
) -> int:
    """Say whether the engines, and your sampler or draws, agree on a model's posterior.

    A MODEL is model.toml, model.stan, model.bug, a brms fit in fit.rds, or file.py:function, which returns
    a PyMC or Bambi model, a trivet.Program or a trivet.Density.
    """
    from trivet.harness import check

    reserve(out)
    resolved = options.load_targets(
        models,
        **options.take(settings, "formula", "family", "prior", "sheet"),
        encoding=settings["encoding"],
        decimal=settings["decimal"],
    )
    user = options.user_arguments(**options.take(settings, "sampler", "map"))
    if loo:
        from trivet.loo import require_feasible

        if any(isinstance(model, str) for model in resolved):
            raise InputError("--loo ranks formula models only, as it needs each row's likelihood.")
        require_feasible(resolved, out)
    result = check(
        resolved,
        draws=list(draws) or None,
        parties=options.parties(party),
        **user,
        **options.given(**settings),
    )
    if not loo:
        return finish(result, out, as_json)

    from trivet.harness.fitting import Fit
    from trivet.loo import compare_models
    from trivet.report.terminal import emit
    from trivet.targets import FormulaTarget

    fits = [
        Fit.run(FormulaTarget(model), "handrolled", 4, 2000, None, result.seed).draws for model in resolved
    ]
    ranking = compare_models(resolved, fits, result.seed, out)
    status = finish(result, out, as_json, loo=ranking.to_dict())
    if not as_json:
        emit(f"\n{ranking}\n")
    return status
