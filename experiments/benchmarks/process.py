"""Times calls and whole processes, and takes a process's peak memory."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple


class Finished(NamedTuple):
    seconds: float
    peak_gigabytes: float
    output: str
    cpu_seconds: float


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
    return Finished(seconds, usage.ru_maxrss / 2**20, text, usage.ru_utime + usage.ru_stime)


def jaxgen(*arguments: object, cache: Path, cwd: Path | None = None) -> Finished:
    """Our command line, with its compiled programs in `cache`: a new folder means a first use."""
    environment = {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    return timed(sys.executable, "-m", "jaxgen", *arguments, cwd=cwd, environment=environment)


def ask(python: str, script: str, **request: object) -> dict:
    """Runs a script of this folder in the peers' interpreter, with JSON in and out."""
    command = [python, str(Path(__file__).with_name(script))]
    return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))


def median_seconds(call: Callable[[], object], repeats: int = 5) -> float:
    """After one call that compiles."""
    call()
    times = [time.perf_counter()]
    for _ in range(repeats):
        call()
        times.append(time.perf_counter())
    return statistics.median(end - start for start, end in itertools.pairwise(times))
