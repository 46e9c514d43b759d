"""Times a whole process, start-up included, and takes its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class Finished(NamedTuple):
    seconds: float
    peak_gigabytes: float
    output: str


def timed(
    *command: object, cwd: Path | None = None, environment: Mapping[str, str] | None = None
) -> Finished:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | dict(environment or {}),
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{command} failed:\n{text[-3000:]}")
    return Finished(seconds, usage.ru_maxrss / 2**20, text)


def jaxgen(*arguments: object, cache: Path) -> Finished:
    """Our command line, with its compiled programs in `cache`: a new folder means a first use."""
    environment = {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    return timed(sys.executable, "-m", "jaxgen", *arguments, environment=environment)
