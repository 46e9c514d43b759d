import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """Runs `jaxgen ARGS...` as its own process. Standard input is bytes; the outputs are text."""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}

    def run(*arguments, stdin=b"", **options):
        command = [sys.executable, "-m", "jaxgen", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    return run


@pytest.fixture(scope="session")
def public_data():
    if "JAXGEN_DATA" not in os.environ:
        pytest.skip("JAXGEN_DATA is not set")
    return Path(os.environ["JAXGEN_DATA"])


@pytest.fixture(scope="session")
def peer_python():
    if "JAXGEN_PEER_PYTHON" not in os.environ:
        pytest.skip("JAXGEN_PEER_PYTHON is not set")
    return os.environ["JAXGEN_PEER_PYTHON"]
