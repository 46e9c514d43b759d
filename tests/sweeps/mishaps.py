"""Runs a command in a process that meets a mishap just before one of its writes to the disk.

A folder changes only at those writes, so they are all the moments of a command's life that differ.
The process is forked from one that has done the imports, and is its sweep's worker too.
"""

import errno
import multiprocessing
import os
import re
import signal
import sys
from pathlib import Path
from typing import NamedTuple

FULL = "full disk"
_PRELOADED = ["jaxgen.ablation.api", "jaxgen.sweeps.api", "jaxgen.training.api"]
_PATH_ARGUMENT = {"open": 0, "os.mkdir": 0, "os.remove": 0, "os.rename": 1, "shutil.rmtree": 0}


class Attempt(NamedTuple):
    status: int
    stderr: str
    writes: list[str]
    """Each distinct write, in order."""


def attempt(arguments, out, notes, mishap=None, before=()):
    """`mishap` is a signal or `FULL`. It comes at the first of the writes `before` to be tried."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([*_PRELOADED, "orbax.checkpoint", __name__])
    arguments = list(map(str, [*arguments, "--out", out]))
    process = processes.Process(target=_run, args=(arguments, out, notes, mishap, set(before)))
    process.start()
    process.join()
    writes = dict.fromkeys((notes / "writes").read_text().splitlines())
    return Attempt(process.exitcode, (notes / "stderr").read_text(), list(writes))


def run_here(_, works):
    for work in works:
        work.run()
        yield work, "the log"


def _run(arguments, out, notes, mishap, before):
    from jaxgen.cli.main import main
    from jaxgen.sweeps.local import Local

    Local.run = run_here
    for name, number in ("stdout", 1), ("stderr", 2):
        os.dup2(os.open(notes / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    writes = (notes / "writes").open("w", buffering=1)
    happened = False

    def watch(event, details):
        nonlocal happened
        if event not in _PATH_ARGUMENT or (event == "open" and not details[2] & os.O_CREAT):
            return
        path = Path(str(details[_PATH_ARGUMENT[event]]))
        if not path.is_relative_to(out):
            return
        write = re.sub(r"\.jaxgen-\w+", "", f"{event} {path.relative_to(out)}")
        print(write, file=writes)
        is_due = write in before and not happened
        happened |= is_due
        if mishap == FULL and happened and event in ("open", "os.mkdir"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if mishap != FULL and is_due:
            os.kill(os.getpid(), mishap)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(watch)
    sys.argv = ["jaxgen", *arguments]
    main()
