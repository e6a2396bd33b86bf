import json

import pandas as pd
import pytest

from trivet import demo
from trivet.cli import main


@pytest.fixture(scope="session")
def ern():
    return demo.models()


@pytest.fixture
def model_file(tmp_path):
    """The demo's third model, as a user would store it."""
    pd.DataFrame(demo.rows()).to_csv(tmp_path / "ern.csv", index=False)
    priors = "".join(f'{name} = "{prior}"\n' for name, prior in demo.PRIORS.items())
    path = tmp_path / "ern3.toml"
    path.write_text(f'data = "ern.csv"\nformula = "{demo.FORMULAS["ern3"]}"\n[priors]\n{priors}')
    return path


@pytest.fixture
def run(capsys):
    """Run a command with --json, and give its exit status, its document and its messages."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else None, printed.err

    return run
