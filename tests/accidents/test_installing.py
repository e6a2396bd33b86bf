"""First runs: with no network, two at once, and from a wheel or a git URL far from the checkout."""

import json
import shutil
import socket
import subprocess
import sys

import pytest

from tests.accidents.study import CHECKOUT, MODEL, finished


def test_with_no_network_and_no_cmdstan_the_message_says_what_to_do(study):
    study.without_own_cmdstan()
    with socket.socket() as closed:  # bound, so that nothing else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        study.environment["TRIVET_CONDA_CHANNEL"] = f"http://127.0.0.1:{closed.getsockname()[1]}/channel"
        study.environment["NO_PROXY"] = study.environment["no_proxy"] = "127.0.0.1"
        out, err = study.run("check", MODEL, "--engines", "exact,stan", "--out", "report", status=2)
    assert out == ""
    assert all(advice in err for advice in ("network", "CMDSTAN", "--engines"))
    assert not (study.folder / "report").exists()


@pytest.mark.slow
def test_two_first_runs_install_and_compile_once(study):
    study.without_own_cmdstan()
    runs = [study.start("check", MODEL, "--engines", "stan,exact", "--seed", "1") for _ in range(2)]
    outs, errs = zip(*map(finished, runs), strict=True)
    assert all(out.startswith("Agree") for out in outs)
    assert ("".join(errs).count("Installing"), "".join(errs).count("Compiling")) == (1, 1)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_once_installed(study, source):
    """What is installed is the last commit."""

    def call(*command):
        subprocess.run(command, cwd=CHECKOUT, check=True)

    uv = [shutil.which("uv")] if shutil.which("uv") else [sys.executable, "-m", "uv"]
    uv += ["--directory", study.folder]
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        call("git", "clone", "--quiet", CHECKOUT, study.folder / "clone")
        call(*uv, "build", "--quiet", "--out-dir", "dist", "clone")  # by way of a source distribution
        shutil.rmtree(study.folder / "clone")
        [package] = (study.folder / "dist").glob("*.whl")
    call(*uv, "venv", "--quiet", "--python", sys.executable, "my venv")
    call(*uv, "pip", "install", "--quiet", "--python", "my venv", package)

    study.without_own_cmdstan()
    out, _ = study.run("demo", "--seed", "1", "--json", program=[study.folder / "my venv" / "bin" / "trivet"])
    models = json.loads(out)["models"]
    assert [(model["verdict"], len(model["engines"])) for model in models] == [("agree", 6)] * 3
    assert b"synthetic" in study.contents("trivet-report")["report.html"]
