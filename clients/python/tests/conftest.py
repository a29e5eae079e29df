"""Real daemons on loopback. $PEERD names the program; without it, it is built from this checkout."""

import itertools
import os
import subprocess
import time
from pathlib import Path

import pytest

from factmesh import Client

ROOT = Path(__file__).parents[3]


def eventually(condition):
    """Wait until condition returns something, and return that. The test's timeout bounds it."""
    while not (result := condition()):
        time.sleep(0.01)
    return result


class Daemon:
    def __init__(self, program, directory, flags):
        self.dir = directory
        self._command = [program, "run", "--dir", directory, "--log-level", "error", *flags]

    def start(self):
        (self.dir / "api.json").unlink(missing_ok=True)
        self.process = subprocess.Popen(self._command)
        eventually(lambda: (self.dir / "api.json").exists() or self.process.poll() is not None)
        assert self.process.poll() is None, "peerd did not start"

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    if named := os.environ.get("PEERD"):
        return named
    path = tmp_path_factory.mktemp("bin") / "peerd"
    subprocess.run(["go", "build", "-o", path, "./cmd/peerd"], cwd=ROOT, check=True)
    return path


@pytest.fixture(scope="session")
def start(program, tmp_path_factory):
    daemons = []

    def start(*flags):
        daemons.append(Daemon(program, tmp_path_factory.mktemp("peer"), flags))
        daemons[-1].start()
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture(scope="session")
def daemon(start):
    return start()


@pytest.fixture
def admin(daemon):
    with Client(daemon.dir) as client:
        yield client


_numbers = itertools.count()


@pytest.fixture
def ns():
    """A namespace that no other test uses."""
    return f"test/{next(_numbers)}"
