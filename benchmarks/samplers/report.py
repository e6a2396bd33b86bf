"""The benchmark's tables."""

import statistics

from trivet.report.markdown import table_markdown
from trivet.report.table import Table

from .cases import TARGETS

_PEERS = ("nutpie", "CmdStan", "JAGS", "MCMCpack")
_METHOD = """\
A rate is the smallest bulk or tail ESS (ArviZ) over the population-level and scale parameters, per second
of CPU time. Each sampler runs 4 chains in turn on one core. Warm-up counts, and for trivet's engines so does
building the engine. Compiling, starting R and reading data don't. A run starts at 1,000 draws a chain and is
lengthened, up to 100,000, until warm-up is a small part of it. Each library's best setting is then repeated,
unless one run takes several seconds, and the median is shown.

A rate counts only if `trivet.compare` says that its draws agree with `handrolled`'s. A run that is too
short to tell is made three times as long. `handrolled`'s count only if another sampler's agree with them:
where no peer finishes, `pymc`'s. MCMCpack takes only normal priors on coefficients and an inverse gamma
on σ², so its draws are checked against that model. It has no Student-t regression, and its multilevel and
negative binomial models take other priors, so those aren't run. The other families are timed against nutpie
and CmdStan alone. A peer that passes the time limit is
credited with "<", the rate it would have had by finishing just then with independent draws, and the ratio
is then a lower bound, marked ">". The limit grows, up to 8 times, until that bound is half as much again
as the target."""


def _best(case, *libraries):
    """The highest rate among these libraries that counts, and its row."""
    rows = [row for row in case["samplers"] if row["library"] in libraries]
    rates = [(row["rate"] if row["verdict"] == "agree" else row.get("at_most"), row) for row in rows]
    return max((pair for pair in rates if pair[0]), key=lambda pair: pair[0], default=(None, None))


def ratio(case, over, under):
    above, below = _best(case, *over)[0], _best(case, *under)[0]
    return above / below if above and below else None


def _is_bound(case, *libraries):
    return "at_most" in (_best(case, *libraries)[1] or {})


def _rate(case, library):
    rate, _ = _best(case, library)
    return "–" if rate is None else f"{'<' * _is_bound(case, library)}{float(f'{rate:.3g}'):,.0f}"


def _times(value):
    return "–" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _target_row(work, target, ratios, least_is_worst, met):
    known = {name: value for name, value in ratios.items() if value}
    if not known:
        return [work, target, "0", "–", "–", "not measured"]
    worst = (min if least_is_worst else max)(known, key=known.get)
    median = statistics.median(known.values())
    count = f"{len(known)} of {len(ratios)}"
    return [
        work,
        target,
        count,
        _times(median),
        f"{_times(known[worst])} ({worst})",
        "yes" if met(median, known[worst]) else "no",
    ]


def _targets(cases):
    rows = []
    for kind, wanted in TARGETS.items():
        ratios = {name: ratio(c, ["handrolled"], _PEERS) for name, c in cases.items() if c["kind"] == kind}
        target = f"{wanted} times the fastest peer, none under 2"
        rows.append(
            _target_row(f"handrolled, {kind}", target, ratios, True, lambda m, w, t=wanted: m >= t and w >= 2)
        )
    ern3 = {name: ratio(case, ["handrolled"], ["MCMCpack"]) for name, case in cases.items() if name == "ern3"}
    rows.append(_target_row("handrolled on ern3", "8 times MCMCregress", ern3, True, lambda m, w: m >= 8))
    for engine, library in (("pymc", "nutpie"), ("stan", "CmdStan")):
        ratios = {
            name: ratio(case, [library], [engine])
            for name, case in cases.items()
            if _best(case, library)[0] and not _is_bound(case, library)
            if any(row["library"] == engine for row in case["samplers"])
        }
        target = f"at most 1.2 times the time of hand-written {library}"
        rows.append(_target_row(f"{engine} engine", target, ratios, False, lambda m, w: w <= 1.2))
        if over := sum(value > 1.2 for value in ratios.values() if value):
            rows[-1][-1] = f"not in {over}"
    return Table(("work", "target", "cases", "median", "worst", "met"), rows, labels=2)


def _by_case(cases):
    libraries = ("handrolled", *_PEERS, "pymc", "stan")
    rows = [
        [
            name,
            f"{case['rows']:,} × {case['columns']}"
            + (f", {case['groups']:,} groups" if case["groups"] else ""),
            ">" * _is_bound(case, *_PEERS) + _times(ratio(case, ["handrolled"], _PEERS)),
            *(_rate(case, library) for library in libraries),
        ]
        for name, case in sorted(
            cases.items(), key=lambda item: (list(TARGETS).index(item[1]["kind"]), item[0])
        )
    ]
    return Table(("case", "size", "handrolled / fastest peer", *libraries), rows, labels=2)


def _compiling(cases):
    seconds = {}
    for case in cases.values():
        for row in case["samplers"]:
            seconds.setdefault(row["library"], []).append(row["compile_seconds"])
    rows = [
        [name, f"{statistics.median(times):.2f}", f"{max(times):.2f}"]
        for name, times in seconds.items()
        if any(times)
    ]
    return Table(("sampler", "median seconds", "longest"), rows)


def _uncounted(cases):
    rows = [
        [name, f"{row['library']}, {row['setting']}", row["verdict"], _times(row["rate"])]
        for name, case in sorted(cases.items())
        for row in case["samplers"]
        if row["verdict"] not in ("agree", "too slow")
    ]
    return Table(("case", "sampler", "why", "rate"), rows, labels=3)


def to_markdown(cases):
    commands = sorted({f"`{case['command']}` on {case['machine']}" for case in cases.values()})
    parts = [
        "# Sampler benchmark",
        f"From {'; '.join(commands)}.",
        "benchmark-samplers.json has every setting's runs, and each prior that differs.",
        table_markdown(_targets(cases)),
        "## Effective draws a second",
        table_markdown(_by_case(cases)),
        "## Method",
        _METHOD,
        "## Compiling, or loading from the cache",
        table_markdown(_compiling(cases)),
    ]
    if (uncounted := _uncounted(cases)).rows:
        parts += ["## Runs that don't count", table_markdown(uncounted)]
    return "\n\n".join(parts)
