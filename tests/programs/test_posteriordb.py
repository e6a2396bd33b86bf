"""Real programs against their published reference draws, through the command line."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

# Each with the parameter to shift.
PROGRAMS = {
    "arK": "beta[3]",
    "eight_schools_noncentered": "tau",
    "garch11": "alpha0",
    "gp_regr": "rho",
    "hmm_drive_0": "phi[2]",
    "hmm_example": "mu[1]",
    "low_dim_gauss_mix": "sigma[2]",
    "one_comp_mm_elim_abs": "k_a",
}
ONLY = {"eight_schools_noncentered": ["--only", "theta,mu,tau"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_reference_draws_agree_and_a_shift_of_a_tenth_of_an_sd_is_caught(name, shared, tmp_path):
    folder = shared / "posteriordb" / name

    def verdict(draws):
        arguments = [
            folder / "model.stan",
            "--data",
            folder / "data.json",
            "--draws",
            draws,
            *ONLY.get(name, []),
        ]
        command = [sys.executable, "-m", "trivet", "check", *arguments, "--seed", "1", "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["models"][0]

    from trivet.stan.cmdstan.compiling import compile_program

    compile_program(folder / "model.stan")
    before = sum(os.times()[2:4])
    found = verdict(folder / "draws.csv.gz")
    seconds = sum(os.times()[2:4]) - before
    print(f"\n{name}: {seconds:.0f} CPU-seconds. {found['sentence']}")
    assert found["verdict"] == "agree", found["sentence"]
    assert seconds < 200

    table = pd.read_csv(folder / "draws.csv.gz")
    table[PROGRAMS[name]] += 0.1 * table[PROGRAMS[name]].std()
    table.to_csv(tmp_path / "shifted.csv", index=False)
    found = verdict(tmp_path / "shifted.csv")
    assert found["verdict"] == "disagree", found["sentence"]
