"""Finding, installing and compiling with CmdStan, and what can go wrong there."""

import base64
import hashlib
import io
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from trivet.stan.cmdstan import compiling, finding, installing
from trivet.stan.cmdstan.finding import examine, find_cmdstan

from trivet.errors import EngineError
from trivet.system.files import cache_folder


@pytest.fixture
def no_cmdstan(tmp_path, monkeypatch):
    """A machine with no CmdStan, no logins and no keyring, and an awkward path to its cache."""
    for variable in ("CMDSTAN", "CONDA_PREFIX", "NETRC", "RATTLER_AUTH_FILE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path / 'no-bus'}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TRIVET_CACHE", str(tmp_path / "my caché 캐시"))


def small_channel():
    """A channel's files by path. Its one package stands in for CmdStan, and can't compile."""
    index = {"name": "cmdstan", "version": "2.39.0", "build": "0", "build_number": 0, "subdir": "noarch"}
    files = {
        "bin/cmdstan/makefile": b"CMDSTAN_VERSION := 2.39.0\n",
        "bin/cmdstan/bin/stanc": b"#!/bin/sh\necho 'Out of memory' >&2; exit 1\n",
        "bin/cmdstan/header.hpp": b"// a header\n",
    }
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(content).hexdigest(),
            "size_in_bytes": len(content),
        }
        for path, content in files.items()
    ]
    files["info/index.json"] = json.dumps(index).encode()
    files["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:bz2") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    name = "cmdstan-2.39.0-0.tar.bz2"
    listing = {"info": {"subdir": "noarch"}, "packages": {name: index}}
    return {"/noarch/repodata.json": json.dumps(listing).encode(), f"/noarch/{name}": package.getvalue()}


@pytest.fixture
def mirror(no_cmdstan, monkeypatch):
    """A mirror on loopback. The paths in `guarded` need a login, and `sent` lists what was downloaded."""
    files, login = small_channel(), f"Basic {base64.b64encode(b'ada:right').decode()}"

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            refused = server.guarded in self.path and self.headers["Authorization"] != login
            content = b"" if refused else files.get(self.path, b"")
            self.send_response(401 if refused else 200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            if content := self.do_HEAD():
                server.sent.append(self.path)
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.guarded, server.sent = "/", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("TRIVET_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def log_in(password):
    (Path.home() / ".netrc").write_text(f"machine 127.0.0.1\nlogin ada\npassword {password}\n")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "tiny.stan").write_text("parameters { real x; } model { x ~ std_normal(); }")
    return tmp_path / "tiny.stan"


def start(script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, text=True, stderr=subprocess.PIPE, **options)


def release(home, version):
    home.mkdir(parents=True)
    (home / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return home


def test_the_users_own_cmdstan_comes_first(no_cmdstan, tmp_path, monkeypatch):
    assert find_cmdstan() is None
    for version in ("2.9.0", "2.36.0"):
        release(tmp_path / ".cmdstan" / f"cmdstan-{version}", version)
    assert find_cmdstan().version == "2.36.0"
    release(tmp_path / "env" / "bin" / "cmdstan", "2.35.0")
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "env"))
    assert find_cmdstan().version == "2.35.0"
    monkeypatch.setenv("CMDSTAN", str(release(tmp_path / "chosen", "2.37.0")))
    assert find_cmdstan().version == "2.37.0"
    with pytest.raises(EngineError, match="make build"):
        examine()
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "absent"))
    with pytest.raises(EngineError, match="holds no CmdStan"):
        find_cmdstan()


@pytest.mark.slow
def test_installation_survives_a_kill_a_race_and_damage(no_cmdstan, source):
    script = f"import trivet; trivet.fit({str(source)!r}, chains=2, samples=50, seed=1)"
    with start(script) as killed:
        while not (cache_folder("stan") / "cmdstan.partial" / "environment").exists():
            assert killed.poll() is None
            time.sleep(0.02)
        killed.kill()
    assert find_cmdstan() is None

    racers = [start(script), start(script)]
    said = "".join(racer.communicate()[1] for racer in racers)
    assert [racer.returncode for racer in racers] == [0, 0], said
    assert (said.count("Installing"), said.count("Compiling")) == (1, 1)

    executable = compiling.compile_program(source)
    executable.path.write_bytes(executable.path.read_bytes()[:1000])
    shutil.rmtree(executable.cmdstan.home / "stan" / "src")
    with start(script) as repairing:
        said = repairing.communicate()[1]
    assert repairing.returncode == 0, said
    assert "damaged" in said


def test_without_a_network_the_message_says_what_to_do(no_cmdstan, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TRIVET_CONDA_CHANNEL", f"http://127.0.0.1:{refusing.getsockname()[1]}/channel")
        with pytest.raises(EngineError, match=r"couldn't be installed.*network.*set CMDSTAN"):
            installing.install_cmdstan()
    assert [path.name for path in cache_folder("stan").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize("guarded", ["/", ".tar.bz2"])
@pytest.mark.parametrize("password", [None, "mistaken"])
def test_a_mirrors_refusal_is_named(mirror, guarded, password):
    mirror.guarded = guarded
    if password:
        log_in(password)
    with pytest.raises(EngineError, match=r"127.0.0.1 answered 401 Unauthorized.*~/.netrc") as raised:
        installing.install_cmdstan()
    assert "network" not in str(raised.value) and "mistaken" not in str(raised.value)


def test_the_login_in_netrc_is_used(mirror):
    log_in("right")
    assert installing.install_cmdstan() == find_cmdstan()


@pytest.mark.parametrize("harm", [None, Path.unlink, lambda path: path.write_text("// A header\n")])
def test_a_failed_build_installs_again_only_if_a_file_was_harmed(mirror, source, harm):
    log_in("right")
    header = installing.install_cmdstan().home / "header.hpp"
    if harm:
        harm(header)
    with pytest.raises(EngineError, match="Out of memory"):
        compiling.compile_program(source)
    assert sum(path.endswith(".tar.bz2") for path in mirror.sent) == (2 if harm else 1)
    assert header.read_text() == "// a header\n"


@pytest.mark.slow
def test_an_error_in_a_programs_cpp_shows_the_compilers_message(source, monkeypatch):
    compiling.compile_program(source)
    monkeypatch.setattr(compiling, "install_cmdstan", lambda: pytest.fail("CmdStan was installed again"))
    source.write_text("parameters { real NULL; } model { NULL ~ std_normal(); }")  # a macro in C++
    with pytest.raises(EngineError, match=r"(?s)tiny.stan.*error: .*NULL"):
        compiling.compile_program(source)


def test_the_build_uses_the_names_of_windows(no_cmdstan, source, tmp_path, monkeypatch):
    """As in CmdStan's makefiles, where `program.exe` is made from `program.hpp`, by `bin/stanc.exe`."""
    home = release(tmp_path / "own", "2.39.0")
    (home / "bin").mkdir()
    scripts = {
        "bin/stanc.exe": 'for a; do case $a in --o=*) touch "${a#--o=}";; esac; done',
        "make": 'test -f "${1%.exe}.hpp" && test "${1%.exe}" != "$1" && cp built "$1"',
        "built": "case $PATH in */lib/tbb:*) exit 0;; esac; exit 1",
    }
    for name, script in scripts.items():
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o755)
    monkeypatch.setenv("CMDSTAN", str(home))
    monkeypatch.setenv("MAKE", str(home / "make"))
    for module in (finding, compiling):
        monkeypatch.setattr(module, "EXE", ".exe")
    assert compiling.compile_program(source).path.suffix == ".exe"
