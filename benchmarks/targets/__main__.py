"""Check hand-written samplers of models that no formula covers, right and wrong, and write the report.

Each run is added to the log as it ends, so the same command carries on after an interruption.
"""

import json
import os
from pathlib import Path

import click

from trivet.system.seeds import derive

from . import report
from .models import CASES
from .trials import effect, sized, trial

COARSE, DEFAULT, MARGIN = 0.1, 0.05, 1.25
_STEIN_EVERY = 4  # right runs


class Log:
    def __init__(self, path):
        self.path = path
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        self.records = {
            tuple(key): record for key, record in (json.loads(one) for one in lines if one[-1] == "\n")
        }

    def get(self, key, work, *arguments, **keywords):
        if key not in self.records:
            self.records[key] = work(*arguments, **keywords)
            with self.path.open("a") as file:
                print(json.dumps([key, self.records[key]]), file=file)
        return self.records[key]


def _halved(name, fault, knob):
    return {"knob": knob / 2, "size": effect(name, fault, knob / 2, 1e9, 20)}


def _study(log, name, seed, right, wrong, whole, confirming):
    def run(part, fault, knob, resolution, number, stein=False):
        key = (part, name, fault, resolution, number)
        log.get(key, trial, name, fault, knob, resolution, derive(seed, *key), stein=stein)

    for number in range(right):
        run("right", 0, 0.0, COARSE, number, number % _STEIN_EVERY == 0)
    for number in range(3 * confirming):
        run("right", 0, 0.0, DEFAULT, number)
    for fault in range(len(CASES[name].faults)):
        knob = log.get(("size", name, fault, COARSE, 0), sized, name, fault, MARGIN * COARSE)["knob"]
        for number in range(wrong):
            run("wrong", fault, knob, COARSE, number, stein=True)
        for number in range(whole):
            run("whole", fault, 1.0, COARSE, number, stein=True)
        for number in range(confirming):
            half = log.get(("size", name, fault, DEFAULT, 0), _halved, name, fault, knob)["knob"]
            run("wrong", fault, half, DEFAULT, number, stein=True)


@click.command(help=__doc__)
@click.argument("names", metavar="[MODELS]...", nargs=-1)
@click.option("--right", default=65, show_default=True, help="Runs of each right sampler.")
@click.option(
    "--wrong", default=6, show_default=True, help="Runs of each fault at 1.25 times the resolution."
)
@click.option("--whole", default=2, show_default=True, help="Runs of each fault at its natural size.")
@click.option(
    "--confirming", default=1, show_default=True, help="Runs of each fault at the default resolution."
)
@click.option("--seed", default=1, show_default=True)
@click.option("--log", "log_path", default="targets-study.jsonl", show_default=True, type=Path)
@click.option("--out", default="reports/targets.md", show_default=True, type=Path)
def main(names, right, wrong, whole, confirming, seed, log_path, out):
    log = Log(log_path)
    for name in CASES:
        if not names or any(part in name for part in names):
            _study(log, name, seed, right, wrong, whole, confirming)
            click.echo(f"{name}: done, after {os.times().user / 60:.1f} CPU-minutes", err=True)
    out.write_text(report.markdown(log.records, COARSE, DEFAULT, seed), encoding="utf-8")


if __name__ == "__main__":
    main()
