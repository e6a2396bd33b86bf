"""A user's folder with a model, data and samplers in it, and the real command run there."""

import csv
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.children import wait_for
from trivet import demo
from trivet.report import FILES

CHECKOUT = Path(__file__).parents[2]
TRIVET = (sys.executable, "-m", "trivet")
# A whole check that compiles nothing: a correct sampler against the exact posterior.
QUICK = (
    "check",
    "모형 1.toml",
    "--engines",
    "exact",
    "--resolution",
    "0.2",
    "--sampler",
    "my gibbs.py:sample",
)
MODEL = QUICK[1]


class Study:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "my cache 캐시"
        self.environment = os.environ | {"TRIVET_CACHE": str(self.cache)}
        self._started = []
        folder.mkdir()
        self.write_model(demo.rows(), demo.FORMULAS["ern1"])
        self.write("my gibbs.py", (CHECKOUT / "examples" / "gibbs.py").read_text(encoding="utf-8"))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def write_model(self, columns, formula):
        with (self.folder / "données 1.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [columns, *zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True)]
            )
        priors = "".join(f'{name} = "{prior}"\n' for name, prior in demo.PRIORS.items())
        self.write(MODEL, f"data = 'données 1.csv'\nformula = '{formula}'\n[priors]\n{priors}")

    def use_usual_cache(self):
        """For a test that needs the engines, but isn't about installing or compiling them."""
        self.environment = dict(os.environ)

    def without_own_cmdstan(self):
        """Hide any CmdStan of this machine's, so that trivet has to install one."""
        self.environment = {k: v for k, v in self.environment.items() if k not in ("CMDSTAN", "CONDA_PREFIX")}
        self.environment["HOME"] = str(self.folder)

    def start(self, *arguments, program=TRIVET):
        """Start it as a shell would, at the head of a process group."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = psutil.Popen(
            [*program, *arguments],
            cwd=self.folder,
            env=self.environment,
            encoding="utf-8",
            process_group=0,
            **pipes,
        )
        self._started.append(process)
        return process

    def run(self, *arguments, status=0, program=TRIVET):
        return finished(self.start(*arguments, program=program), status)

    def contents(self, name):
        return {path.name: path.read_bytes() for path in (self.folder / name).iterdir()}

    def mounting(self, script):
        """A program that runs the shell script with mounts that it alone sees. `"$@"` runs trivet."""
        private = ("unshare", "--map-root-user", "--mount")
        trial = subprocess.run(
            ["env", *private, "mount", "-t", "tmpfs", "none", self.folder], capture_output=True
        )
        if trial.returncode:
            pytest.skip("needs Linux's user namespaces, to mount a small or read-only disk")
        return (*private, "sh", "-ec", script, "sh", *TRIVET)

    def stop_all(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()


def finished(process, status=0, seconds=900):
    """The standard output and error of a run that ends with this status, and with no traceback."""
    out, err = process.communicate(timeout=seconds)
    assert (process.returncode, "Traceback" in err) == (status, False), out + err
    return out, err


def stopped(process, stop, seconds=10):
    """Press Ctrl-C, which reaches the whole group, or kill the one process. No descendant may outlive it."""
    children = process.children(recursive=True)
    assert process.poll() is None, process.communicate()
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    printed = finished(process, 130 if stop == signal.SIGINT else -stop, seconds)
    wait_for(lambda: not any(map(_alive, children)), seconds)
    return printed


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def work_done(process):
    """CPU seconds so far, its descendants' included. Unlike the clock, that doesn't depend on the load."""
    total = 0.0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def one_runs_reports(files, seeds):
    """Whether these are the four reports, whole, and all from the run with one of the seeds."""
    endings = {
        "report.html": b"</html>",
        "junit.xml": b"</testsuites>",
        "result.json": b"}",
        "report.md": b"",
    }
    whole = set(files) == set(FILES) and all(
        files[name].rstrip().endswith(end) for name, end in endings.items()
    )
    return whole and any(all(str(seed).encode() in text for text in files.values()) for seed in seeds)
