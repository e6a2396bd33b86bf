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
from trivet.system import seeds

from . import cases, cmdstan_peer, engines, nutpie_peer, r_peers
from .peer import CHAINS, compared

FIRST_DRAWS, MOST_DRAWS = 1000, 100_000  # in a chain
SAME_LIBRARY = {"pymc": "nutpie", "stan": "CmdStan"}
_MOST_COMPARED, _MOST_HELD = 3e6, 3e7  # values in a run
_CHECKED_DRAWS = 10_000  # in a chain, by thinning
_LONGER = 3  # times as many draws, where too few leave a check inconclusive
_HOPEFUL_ESS = 400  # under which that wouldn't be enough
_MOST_PATIENCE = 8  # times the limit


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

    def lengthen(self, peer, row):
        """The draws of a longer run, which replaces the row's, for a check that was inconclusive."""
        row["draws"] *= _LONGER
        draws, seconds = peer.run(self._seed(peer, "longer"), row["draws"], 3 * _LONGER * self.limit)
        row |= {"rates": [smallest_ess(draws) / seconds], "seconds": [seconds]}
        return _thinned(draws)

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
    if own_row["draws"] == FIRST_DRAWS:
        reference, _ = own.run(seed, _LONGER * FIRST_DRAWS, None)
    # Wait until a peer that hasn't finished is known to be slower than the target needs.
    patience = 1.5 * cases.TARGETS[cases.kind(model)] * CHAINS * FIRST_DRAWS / min(own_row["rates"])
    trial.limit = float(np.clip(patience, limit, _MOST_PATIENCE * limit))
    timed = []

    def time_once(peer):
        row, draws = trial.first(peer)
        if draws is not None:
            row["verdict"] = trial.verdict(peer, draws, reference)
        timed.append((peer, row))

    def settle(library):
        """Time the library's best setting again, after a second chance for any that may be better."""
        rows = [pair for pair in timed if pair[0].library == library and pair[1]["rates"]]
        for peer, row in sorted(rows, key=lambda pair: -pair[1]["rates"][0]):
            if row["verdict"] == "inconclusive" and row["rates"][0] * row["seconds"][0] > _HOPEFUL_ESS:
                row["verdict"] = trial.verdict(peer, trial.lengthen(peer, row), reference)
            if row["verdict"] == "agree":
                return trial.repeat(peer, row, repeats)

    def confirmed():
        return any(row["verdict"] == "agree" for _, row in timed)

    with tempfile.TemporaryDirectory() as scratch:
        sources = {
            "nutpie": nutpie_peer.peers(model),
            "cmdstan": cmdstan_peer.peers(model, Path(scratch)),
            "r": r_peers.peers(model, Path(scratch)),
        }
        for peer in chain.from_iterable(sources[library] for library in sources if library in libraries):
            time_once(peer)
        for library in dict.fromkeys(peer.library for peer, _ in timed):
            settle(library)
    for engine, library in SAME_LIBRARY.items():
        finished = any(row["library"] == library and row["rates"] for _, row in timed)
        if (finished and "engines" in libraries) or not confirmed():
            time_once(engines.peer(engine, model))
            settle(engine)

    rows = [row for _, row in timed]
    own_row["verdict"] = "agree" if confirmed() else "unconfirmed"
    for row in (own_row, *rows):
        row["rate"] = statistics.median(row["rates"]) if row["rates"] else None
    size = {
        "rows": len(model.y),
        "columns": model.X.shape[1],
        "groups": sum(len(t.levels) for t in model.groups),
    }
    return {"kind": cases.kind(model), **size, "seed": seed, "samplers": [own_row, *rows]}
