import pytest

from tests.accidents.study import Study


@pytest.fixture
def study(tmp_path):
    """A user's folder, whose path has spaces and letters beyond ASCII, as its empty cache's has."""
    study = Study(tmp_path / "연구 étude")
    yield study
    study.stop_all()
