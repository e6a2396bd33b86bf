import builtins
import os

import pytest

from trivet.system.processes import usable_cores


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000", 2), ("20000 100000", 1), ("max 100000", 64)])
def test_a_container_s_quota_limits_the_cores(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    moved, exists, opener = {"/sys/fs/cgroup/cpu.max": tmp_path / "cpu.max"}, os.path.exists, open
    usable_cores()  # so that nothing is imported while files are redirected
    with monkeypatch.context() as patch:
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
        patch.setattr(os.path, "exists", lambda path: exists(moved.get(path, path)))
        patch.setattr(builtins, "open", lambda path, *rest: opener(moved.get(path, path), *rest))
        assert usable_cores() == cores
