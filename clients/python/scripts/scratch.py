"""A daemon on loopback that lasts as long as a script."""

import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_daemon(program):
    with tempfile.TemporaryDirectory() as directory:
        daemon = subprocess.Popen([program, "run", "--dir", directory, "--log-level", "error"])
        try:
            while not Path(directory, "api.json").exists() and daemon.poll() is None:
                time.sleep(0.01)
            yield Path(directory)
        finally:
            daemon.terminate()
            daemon.wait()
