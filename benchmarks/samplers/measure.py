"""Times every sampler on one case."""

import io
import statistics
import subprocess
import tempfile
from contextlib import redirect_stderr
from itertools import chain
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

import trivet
from trivet import seeds

from . import cases, cmdstan_peer, engines, nutpie_peer, r_peers
from .peer import CHAINS, compared

FIRST_DRAWS, MOST_DRAWS = 1000, 100_000  # in a chain
SAME_LIBRARY = {"pymc": "nutpie", "stan": "CmdStan"}
_MOST_COMPARED, _MOST_HELD = 3e6, 3e7  # values in a run
_CHECKED_DRAWS = 10_000  # in a chain, by thinning


def smallest_ess(draws):
    values = np.array(list(draws.values()))
    tails = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    return float(np.nan_to_num(np.minimum(array_stats.ess(values, method="bulk"), tails)).min())


def _thinned(draws):
    return {name: values[:, :: -(-values.shape[1] // _CHECKED_DRAWS)] for name, values in draws.items()}


class Trial:
    def __init__(self, model, seed, seconds, limit):
        self.model, self.seed, self.seconds, self.limit = model, seed, seconds, limit
        most = min(_MOST_COMPARED / len(compared(model)), _MOST_HELD / len(model.parameters)) / CHAINS
        self.most_draws = int(np.clip(most, FIRST_DRAWS, MOST_DRAWS))

    def _seed(self, peer, *keys):
        return seeds.derive(self.seed, peer.library, peer.setting, *keys)

    def first(self, peer):
        """A row of results, and draws, from a run long enough that warm-up doesn't dominate."""
        row = {"library": peer.library, "setting": peer.setting, "note": peer.note}
        row |= {"compile_seconds": peer.compile_seconds, "draws": FIRST_DRAWS, "rates": [], "seconds": []}
        try:
            while True:
                draws, seconds = peer.run(self._seed(peer, row["draws"]), row["draws"], self.limit)
                enough = self.seconds * (3 if row["draws"] == FIRST_DRAWS else 0.5)
                if seconds > enough or row["draws"] == self.most_draws:
                    break
                row["draws"] = min(int(row["draws"] * max(self.seconds / seconds, 3)), self.most_draws)
        except TimeoutError:
            return row | {"verdict": "too slow", "at_most": CHAINS * row["draws"] / self.limit}, None
        except (subprocess.CalledProcessError, RuntimeError) as error:
            return row | {"verdict": "failed", "note": str(getattr(error, "stderr", error))[-200:]}, None
        return row | {"rates": [smallest_ess(draws) / seconds], "seconds": [seconds]}, _thinned(draws)

    def repeat(self, peer, row, repeats):
        """A run that takes several times the usual is timed only once."""
        for repeat in range(1, repeats if row["seconds"][0] < 4 * self.seconds else 1):
            draws, seconds = peer.run(self._seed(peer, "repeat", repeat), row["draws"], 10 * self.limit)
            row["rates"].append(smallest_ess(draws) / seconds)
            row["seconds"].append(seconds)

    def verdict(self, peer, draws, reference):
        if peer.model is not None:
            reference, _ = engines.peer("handrolled", peer.model).run(
                self.seed, reference_length(reference), None
            )
        with redirect_stderr(io.StringIO()):
            return trivet.compare({"peer": draws, "handrolled": reference}, seed=self._seed(peer)).verdict


def reference_length(draws):
    return next(iter(draws.values())).shape[1]


def measure(name, seed, seconds, limit, repeats, libraries):
    model = cases.load(name, seed)
    trial = Trial(model, seed, seconds, limit)
    own = engines.peer("handrolled", model)
    own_row, reference = trial.first(own)
    trial.repeat(own, own_row, repeats)
    timed = []

    def time_once(peer):
        row, draws = trial.first(peer)
        if draws is not None:
            row["verdict"] = trial.verdict(peer, draws, reference)
        timed.append((peer, row))

    with tempfile.TemporaryDirectory() as scratch:
        sources = {
            "nutpie": nutpie_peer.peers(model),
            "cmdstan": cmdstan_peer.peers(model, Path(scratch)),
            "r": r_peers.peers(model, Path(scratch)),
        }
        for peer in chain.from_iterable(sources[library] for library in libraries):
            time_once(peer)
        for engine, library in SAME_LIBRARY.items():
            if any(row["library"] == library and row["rates"] for _, row in timed):
                time_once(engines.peer(engine, model))
        for library in dict.fromkeys(peer.library for peer, _ in timed):
            passed = [pair for pair in timed if pair[0].library == library and pair[1]["verdict"] == "agree"]
            if passed:
                trial.repeat(*max(passed, key=lambda pair: pair[1]["rates"][0]), repeats)

    rows = [row for _, row in timed]
    if not any(row["verdict"] == "agree" for row in rows) and model.family == "gaussian" and not model.groups:
        with redirect_stderr(io.StringIO()):  # no peer finished, but the posterior is known exactly
            own_row["verdict"] = trivet.check(model, engines=["exact"], draws=reference, seed=seed).verdict
    else:
        own_row["verdict"] = "agree" if any(row["verdict"] == "agree" for row in rows) else "unconfirmed"
    for row in (own_row, *rows):
        row["rate"] = statistics.median(row["rates"]) if row["rates"] else None
    size = {
        "rows": len(model.y),
        "columns": model.X.shape[1],
        "groups": sum(len(t.levels) for t in model.groups),
    }
    return {"kind": cases.kind(model), **size, "seed": seed, "samplers": [own_row, *rows]}
