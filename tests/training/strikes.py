"""`jaxgen train` in a process of its own, struck by a signal or a full disk at a chosen moment."""

import contextlib
import json
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from jaxgen.cli.main import main
from jaxgen.training.recorder import Recorder

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["pytest", "jaxgen.training.api", "orbax.checkpoint"])


class Stage(NamedTuple):
    """The first call of a function, once the run has logged so many steps."""

    function: str
    step: int = 0


class Ending(NamedTuple):
    code: int
    stderr: str
    seconds: dict[Stage, float]
    """How long each stage took, of those that ended."""


def run(arguments, scratch, stages, strike=None, delay=0.0):
    """Calls `strike` at `delay` seconds into a stage, or at the stage's end if that is sooner."""
    process = _processes.Process(target=_run, args=(arguments, scratch, stages, strike, delay))
    (scratch / "seconds").write_text("")
    process.start()
    process.join(200)
    process.kill()
    ended = map(json.loads, (scratch / "seconds").read_text().splitlines())
    seconds = {Stage(*stage): taken for stage, taken in ended}
    return Ending(process.exitcode, (scratch / "stderr").read_text(), seconds)


def send(number):
    os.kill(os.getpid(), number)


def fill(disk):
    with contextlib.suppress(OSError), Path(disk, "ballast").open("ab", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))


def _run(arguments, scratch, stages, strike, delay):
    os.dup2(os.open(scratch / "stderr", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    logged, waiting, goes_on = [0], set(stages), Recorder.goes_on

    def counting(recorder, row, *given, **options):
        logged.append(row["step"])
        return goes_on(recorder, row, *given, **options)

    def watched(stage, function, *given, **options):
        if stage not in waiting or logged[-1] < stage.step:
            return function(*given, **options)
        waiting.remove(stage)
        start = time.monotonic()
        with _striking(strike, delay) if strike else contextlib.nullcontext():
            result = function(*given, **options)
        with (scratch / "seconds").open("a") as out:
            print(json.dumps([stage, time.monotonic() - start]), file=out)
        return result

    def watch(stage):
        owner, _, name = stage.function.rpartition(".")
        function = pkgutil.resolve_name(stage.function)
        setattr(
            pkgutil.resolve_name(owner),
            name,
            lambda *given, **options: watched(stage, function, *given, **options),
        )

    Recorder.goes_on = counting
    for stage in stages:
        watch(stage)
    sys.argv = ["jaxgen", *map(str, arguments)]
    main()


@contextlib.contextmanager
def _striking(strike, delay):
    if not delay:
        strike()
        yield
        return
    ended = threading.Event()
    thread = threading.Thread(target=lambda: (ended.wait(delay), strike()))
    thread.start()
    yield
    ended.set()
    thread.join()
