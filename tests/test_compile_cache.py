import os
import subprocess
import sys

PROGRAM = """
import os, pathlib
import jax, numpy as np, jaxgen

jaxgen.load  # What a Python caller or a command imports.
hits = []
jax.monitoring.register_event_listener(lambda event: hits.append(event.endswith("cache_hits")))

def is_cached():
    hits.clear()
    assert jax.jit(lambda x: x + 1)(np.float32(1)) == 2
    return any(hits)

assert not is_cached() and is_cached()
[entry] = pathlib.Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*lambda*-cache")
for size in (100, 0):
    os.truncate(entry, size)
    assert not is_cached() and is_cached()
"""


def test_a_truncated_entry_is_written_again_without_a_warning(tmp_path):
    """In a process of its own, because JAX opens its cache once."""
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
