"""A run's checkpoints: which are kept, and which is used when one is damaged."""

import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.runs import checkpoint_format
from jaxgen.runs.checkpoint_format import Arrays
from jaxgen.runs.folder import RunFolder

Which = Literal["best", "latest"]


class Checkpoint(NamedTuple):
    step: int
    items: dict[str, Arrays]
    notes: dict[str, Any]


class Checkpoints:
    """A run's `latest` or `best`. Two are kept, in case the newer is damaged."""

    def __init__(self, folder: RunFolder, which: Which) -> None:
        self.path = folder.checkpoints.absolute() / which

    def steps(self) -> list[int]:
        """Newest first. A save that was cut off has another name, and is not among them."""
        names = (path.name for path in self.path.glob("*"))
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def save(self, step: int, items: Mapping[str, Arrays], notes: Mapping[str, Any]) -> None:
        # Asked to overwrite, Orbax deletes first. A step that is done again keeps its old copy.
        draft, home = self.path / "draft", self.path / str(step)
        self._keep(self.steps())
        try:
            checkpoint_format.write(draft, items, notes)
        except Exception as error:  # A full disk comes as whichever error its layer raises.
            self._keep(self.steps())
            is_full = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
            cause = "the disk is full" if is_full else _first_line(error)
            raise InputError(
                f"Could not save a checkpoint in {self.path}: {cause}.\n"
                "Earlier ones are intact. Mend that, and run the same command to resume."
            ) from error
        if home.exists():
            home.rename(self.path / "replaced")
        draft.rename(home)
        # Any later step is left from before a damaged checkpoint sent the run back.
        self._keep([other for other in self.steps() if other <= step][:2])

    def restore(self, *names: str, warn: bool = True) -> Checkpoint | None:
        """The named items of the newest checkpoint that is whole, or None if none was saved."""
        damaged = []
        for path in self._candidates():
            try:
                found = Checkpoint(int(path.name), *checkpoint_format.read(path, names))
            except (OSError, ValueError):
                damaged.append(str(path))
                continue
            if damaged and warn:
                log.warning("Using %s in place of the damaged %s.", path, " and ".join(damaged))
            return found
        if damaged:
            instead = "use the latest weights" if self.path.name == "best" else "train afresh"
            raise InputError(
                f"Every checkpoint in {self.path} is damaged or unreadable.\n"
                f"Restore one from a copy, or delete that folder to {instead}."
            )
        return None

    def _candidates(self) -> Iterator[Path]:
        for step in self.steps():
            yield self.path / str(step)
            # The best weights are often the latest too.
            twin = self.path.with_name("latest") / str(step)
            if self.path.name == "best" and twin.exists():
                yield twin

    def _keep(self, steps: list[int]) -> None:
        for path in self.path.glob("*"):
            if path.name not in map(str, steps):
                shutil.rmtree(path, ignore_errors=True)


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0][:120]
