import os
import subprocess
import sys
import tempfile
from pathlib import Path

import filelock
import pytest
from hypothesis import settings

import jaxgen
from jaxgen import user_code
from tests.toy_corpus import write_toy_corpus

collect_ignore_glob = ["*_peer.py", "*/peer_*.py"]  # The peers' interpreter runs these.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# Workers and the commands that they start inherit this, so a test run compiles each program once.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _compiled = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _compiled.name
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture(autouse=True)
def _no_users_packages(monkeypatch):
    """Once one test has named a part in `tests`, every later error would count as the user's."""
    monkeypatch.setattr(user_code, "_packages", set())


@pytest.fixture(scope="module")
def quick_compiles():
    """For a module whose programs are tiny and many, so that compiling is most of its time."""
    import jax

    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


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


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    return write_toy_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def tiny_run(toy_corpus, tmp_path_factory):
    """A run that has learned the toy corpus. All workers share it, so copy it before any change."""
    base = tmp_path_factory.getbasetemp()
    run = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tiny-run"
    with filelock.FileLock(f"{run}.lock"):
        if not run.exists():
            jaxgen.train(out=run, settings=toy_corpus.settings)
    return run
