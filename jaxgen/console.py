"""Notes and progress bars. They go to stderr, and never read users' text as markup."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("jaxgen")
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(
    description: str, total: int | None, done: int = 0, *, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """A bar with the time left, on a terminal only. Yields a function that advances it."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    hidden = not (show and stderr.is_terminal)
    with Progress(
        *columns, console=stderr, transient=True, disable=hidden, redirect_stdout=False
    ) as progress:
        task = progress.add_task(description, total=total, completed=done)
        yield lambda amount: progress.advance(task, amount)
