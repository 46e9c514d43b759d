"""A run's checkpoints: which are kept, and which is used when one is damaged."""

import errno
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jaxgen.console import log
from jaxgen.errors import InputError, argument
from jaxgen.runs import checkpoint_format
from jaxgen.runs.checkpoint_format import Arrays
from jaxgen.runs.folder import RunFolder

KEPT = 2

Which = str | int
"""`best`, `latest`, or a step."""


class Checkpoint(NamedTuple):
    step: int
    items: Mapping[str, Arrays]
    notes: dict[str, Any]


class Checkpoints:
    """A run's `latest` or `best`. Whatever else is in their folder is the user's, and stays."""

    def __init__(self, folder: RunFolder, series: Literal["best", "latest"]) -> None:
        self.path = folder.checkpoints.absolute() / series

    def steps(self) -> list[int]:
        """Newest first. A save that was cut off has another name, and is not among them."""
        found = filter(checkpoint_format.is_checkpoint, self.path.glob("[1-9]*"))
        return sorted((int(path.name) for path in found if path.name.isdecimal()), reverse=True)

    def save(
        self,
        step: int,
        items: Mapping[str, Arrays],
        notes: Mapping[str, Any],
        *,
        keep: int = KEPT,
        validated: Collection[int] = (),
    ) -> None:
        """Keeps this one, then the newest of the `validated` steps, then others, up to `keep`."""
        # Asked to overwrite, Orbax deletes first. A step that is done again keeps its old copy.
        scratch = self.path / ".saving"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            self._write(scratch / "draft", items, notes)
            if step in self.steps():
                (self.path / str(step)).rename(scratch / "replaced")
            (scratch / "draft").rename(self.path / str(step))
            # Any later step is left from before a damaged checkpoint sent the run back.
            earlier = [other for other in self.steps() if other < step]
            kept = [step, *sorted(earlier, key=lambda other: other not in validated)][:keep]
            for other in set(self.steps()).difference(kept):
                (self.path / str(other)).rename(scratch / str(other))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def restore(self, *names: str, warn: bool = True) -> Checkpoint | None:
        """The named items of the newest checkpoint that is whole, or None if none was saved."""
        paths = [path for step in self.steps() for path in self.copies(step)]
        found = _first_whole(paths, names, warn)
        if paths and not found:
            instead = "use the latest weights" if self.path.name == "best" else "train afresh"
            raise InputError(
                f"Every checkpoint in {self.path} is damaged or unreadable.\n"
                f"Restore one from a copy, or delete that folder to {instead}."
            )
        return found

    def copies(self, step: int) -> Iterator[Path]:
        """The best weights are often among the latest too."""
        for series in dict.fromkeys((self.path.name, "latest")):
            if (path := self.path.with_name(series) / str(step)).exists():
                yield path

    def _write(self, draft: Path, items: Mapping[str, Arrays], notes: Mapping[str, Any]) -> None:
        try:
            draft.parent.mkdir(parents=True)
            checkpoint_format.write(draft, items, notes)
        except Exception as error:  # A full disk comes as whichever error its layer raises.
            is_full = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
            cause = "the disk is full" if is_full else _first_line(error)
            raise InputError(
                f"Could not save a checkpoint in {self.path}: {cause}.\n"
                "Earlier ones are intact. Mend that, and run the same command to resume."
            ) from error


def read_weights(folder: RunFolder, which: Which = "best") -> dict[str, Any]:
    return dict(read_checkpoint(folder, which).items["weights"])


def read_checkpoint(folder: RunFolder, which: Which) -> Checkpoint:
    """With its weights alone. Until the first validation, the latest stands in for the best."""
    best, latest = Checkpoints(folder, "best"), Checkpoints(folder, "latest")
    if not (kept := sorted({*best.steps(), *latest.steps()})):
        raise InputError(
            f"{folder} has no checkpoint yet. Run its `jaxgen train` command to go on."
        )
    if which == "best":
        found = best.restore("weights") or latest.restore("weights")
    elif which == "latest":
        found = latest.restore("weights") or best.restore("weights")
    elif str(which) in map(str, kept):
        found = _first_whole(list(best.copies(int(which))), ["weights"], warn=True)
    else:
        raise InputError(
            f"{folder} has no checkpoint '{which}'. Give {argument('checkpoint')} best, latest "
            f"or a step that is kept: {', '.join(map(str, kept))}."
        )
    if not found:
        raise InputError(f"Checkpoint {which} of {folder} is damaged. Choose another step.")
    return found


def _first_whole(paths: list[Path], names: Collection[str], warn: bool) -> Checkpoint | None:
    for place, path in enumerate(paths):
        try:
            found = Checkpoint(int(path.name), *checkpoint_format.read(path, names))
        except (OSError, ValueError):
            continue
        if place and warn:
            damaged = " and ".join(map(str, paths[:place]))
            log.warning("Using %s in place of the damaged %s.", path, damaged)
        return found
    return None


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0][:120]
