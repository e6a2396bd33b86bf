"""Full and read-only disks, files that aren't trivet's, damaged caches, and runs at once."""

import json
import re

import pytest

from tests.accidents.study import CHECKOUT, MODEL, QUICK, finished, one_runs_reports
from trivet.cli import main

BASELINE = ("baseline", MODEL, "--engines", "exact", "--out")
# Moves the folder "disk" onto a real disk with little room left, runs trivet, and copies back what is there.
ON_A_FULL_DISK = """
mv disk before; mkdir disk; mount -t tmpfs -o size=1m none disk; cp -a before/. disk
cat /dev/zero 2>/dev/null >disk/filler || truncate -s -{room} disk/filler
"$@" || status=$?
rm disk/filler; cp -a disk after; exit ${{status:-0}}
"""


def posteriors(out):
    return {name: party["parameters"] for name, party in json.loads(out)["models"][0]["engines"].items()}


def test_a_full_disk_keeps_the_verdict_and_the_last_reports(study):
    study.run(*QUICK, "--seed", "1", "--out", "disk")
    room = len(study.contents("disk")["report.html"]) // 4096 * 4096 + 8192  # for the first file alone
    out, err = study.run(
        *QUICK,
        "--seed",
        "2",
        "--out",
        "disk",
        status=2,
        program=study.mounting(ON_A_FULL_DISK.format(room=room)),
    )
    assert out.startswith("Agree")
    assert "No space left" in err
    assert study.contents("after") == study.contents("before")


@pytest.mark.parametrize(
    "command",
    [
        pytest.param((*BASELINE, "disk/baseline.json"), id="baseline"),
        pytest.param(("fit", MODEL, "--engine", "exact", "--out", "disk"), id="fit", marks=pytest.mark.slow),
        pytest.param(("ladder", MODEL, "--out", "disk"), id="ladder", marks=pytest.mark.slow),
    ],
)
def test_a_full_disk_keeps_the_last_output(study, command):
    study.use_usual_cache()
    study.run(*command)
    _, err = study.run(*command, status=2, program=study.mounting(ON_A_FULL_DISK.format(room=0)))
    assert "No space left" in err
    assert study.contents("after") == study.contents("before")


@pytest.mark.slow
def test_a_full_disk_gets_no_part_of_an_export(study):
    study.use_usual_cache()
    export = ("export", MODEL, "--out", "disk", "--to")
    study.run(*export, "stan")
    _, err = study.run(*export, "pymc", status=2, program=study.mounting(ON_A_FULL_DISK.format(room=0)))
    assert "No space left" in err
    assert study.contents("after") == study.contents("before")


def test_a_full_cache_costs_only_the_cached_copy(study):
    (study.folder / "disk").mkdir()
    study.environment["TRIVET_CACHE"] = str(study.folder / "disk")
    out, _ = study.run(
        *QUICK, "--seed", "1", "--out", "report", program=study.mounting(ON_A_FULL_DISK.format(room=0))
    )
    assert out.startswith("Agree")
    assert not [
        path for path in (study.folder / "after").rglob("*") if path.is_file() and path.suffix != ".lock"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["pymc", "stan"])
def test_a_full_temporary_folder_gets_a_result_or_a_message(study, engine):
    study.use_usual_cache()
    fit = ("fit", MODEL, "--engine", engine, "--seed", "1", "--json")
    expected = posteriors(study.run(*fit)[0])
    (study.folder / "disk").mkdir()
    study.environment["TMPDIR"] = str(study.folder / "disk")
    running = study.start(*fit, program=study.mounting(ON_A_FULL_DISK.format(room=32768)))
    out, err = running.communicate()
    assert "Traceback" not in err
    assert re.search("disk|space", err) if running.returncode else posteriors(out) == expected, err


@pytest.mark.slow
def test_the_package_may_be_read_only(study):
    """Its bytecode folders are hidden too, so that Numba's kernels must be compiled and kept elsewhere."""
    study.environment["CHECKOUT"] = str(CHECKOUT)
    script = """
    for part in trivet handrolled reference stan; do
        cp -r "$CHECKOUT/$part" .; find $part -name __pycache__ -prune -exec rm -r {} +
        mount --bind -o ro $part "$CHECKOUT/$part"
    done
    cd /; exec "$@"
    """
    model = str(study.folder / MODEL)
    out, _ = study.run(
        "check", model, "--engines", "handrolled,pymc,exact", "--seed", "1", program=study.mounting(script)
    )
    assert out.startswith("Agree")
    assert list(study.cache.rglob("*.kernel"))


def test_a_read_only_cache_serves_what_it_has(study):
    study.run(*QUICK, "--seed", "1")
    read_only = study.mounting('mount --bind -o ro "$TRIVET_CACHE" "$TRIVET_CACHE"; exec "$@"')
    study.run(*QUICK, "--seed", "918273641", "--out", "report", program=read_only)
    assert one_runs_reports(study.contents("report"), [918273641])


def test_a_cache_that_cannot_be_made_is_named(study):
    study.cache.mkdir()
    _, err = study.run(
        *QUICK, status=2, program=study.mounting('mount -t tmpfs -o ro none "$TRIVET_CACHE"; exec "$@"')
    )
    assert "TRIVET_CACHE" in err


@pytest.mark.parametrize(
    ("command", "foreign"),
    [
        ((*QUICK, "--out", "out"), "out/report.md"),
        ((*QUICK, "--out", "out/notes"), "out/notes"),
        (("demo", "--out", "out"), "out/result.json"),
        (("fit", MODEL, "--out", "out"), "out/draws.nc"),
        ((*BASELINE, "out/mine.json"), "out/mine.json"),
        (("export", MODEL, "--to", "stan", "--out", "out"), "out/model.stan"),
        (("ladder", MODEL, "--out", "out"), "out/ladder.html"),
        (("sbc", MODEL, "--engine", "exact", "--out", "out"), "out/sbc.html"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_foreign_file_is_kept_and_nothing_is_run(study, command, foreign, monkeypatch, capsys):
    study.write(foreign, '{"format": 1, "mine": "notes on trivet"}')
    before = study.contents("out")
    monkeypatch.chdir(study.folder)
    monkeypatch.setenv("TRIVET_CACHE", str(study.cache))
    assert main(command) == 2
    printed = capsys.readouterr()
    assert (printed.out, study.contents("out")) == ("", before)
    assert foreign in printed.err
    assert not study.cache.exists()


def test_runs_at_once_share_a_new_cache_and_a_report_folder(study):
    seeds = (918273641, 918273642, 918273643)
    runs = [study.start(*QUICK, "--seed", str(seed), "--json", "--out", "report") for seed in seeds]
    parties = [json.loads(finished(run)[0])["models"][0]["engines"] for run in runs]
    assert sorted(party["exact"]["stored"] for party in parties) == [False, True, True]
    assert one_runs_reports(study.contents("report"), seeds)


def damage(folder, how):
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and "cmdstan" not in path.relative_to(folder).parts
    ]
    assert files
    for path in files:
        content = path.read_bytes()
        middle = len(content) // 2
        path.write_bytes(content[:middle] + (bytes(len(content) - middle) if how == "zeroed" else b""))


@pytest.mark.parametrize("engines", ["exact", pytest.param("handrolled,pymc,stan", marks=pytest.mark.slow)])
def test_a_damaged_cache_rebuilds_itself_and_changes_nothing(study, engines):
    check = (*QUICK, "--engines", engines, "--seed", "1", "--json")
    expected = posteriors(study.run(*check)[0])
    for how in "truncated", "zeroed":
        damage(study.cache, how)
        assert posteriors(study.run(*check)[0]) == expected
