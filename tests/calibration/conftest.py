import pytest


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """Starting workers would take longer than most of these tests do."""
    monkeypatch.setattr("trivet.system.jobs.usable_cores", lambda: 1)
