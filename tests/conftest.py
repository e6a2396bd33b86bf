import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "cases").is_dir():
        pytest.skip("needs the real data and reference results in ../shared")
    return folder


@pytest.fixture(scope="session")
def rscript():
    path = os.environ.get("TRIVET_RSCRIPT") or shutil.which("Rscript")
    if not path:
        pytest.fail("the R tests need Rscript: run them with .ci/r-tests")
    return path
