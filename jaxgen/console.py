"""Notes and progress bars. They go to stderr, and never read users' text as markup."""

import functools
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("jaxgen")
_SECONDS_BETWEEN_NOTES = 30


@functools.cache
def terminal() -> "Console":
    """Where bars are drawn. rich is slow to import, and only a terminal needs it."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def root_logger_kept() -> Iterator[None]:
    """Around libraries that log through absl, which sets up a root logger that has no handler."""
    stand_in = logging.NullHandler()
    logging.root.addHandler(stand_in)
    try:
        yield
    finally:
        logging.root.removeHandler(stand_in)


@contextmanager
def progress_bar(
    description: str, total: int | None, done: int = 0, *, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """A bar with the time left, or off a terminal a note now and then. Yields what advances it."""
    if not (show and sys.stderr.isatty()):
        yield _occasional_notes(description, total, done) if show and total else lambda amount: None
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    bars = progress.Progress(*columns, console=terminal(), transient=True, redirect_stdout=False)
    with bars:
        task = bars.add_task(description, total=total, completed=done)
        yield lambda amount: bars.advance(task, amount)


def _occasional_notes(description: str, total: int, done: int) -> Callable[[int], None]:
    noted_at = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, noted_at
        done += amount
        if done < total and time.monotonic() - noted_at >= _SECONDS_BETWEEN_NOTES:
            noted_at = time.monotonic()
            log.info("%s: %d of %d.", description, done, total)

    return advance
