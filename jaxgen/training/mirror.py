"""Keeps a copy of a run on each disk of several hosts. On one host or one disk, it does nothing."""

import shutil
import tempfile
import zipfile
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from jaxgen import hosts
from jaxgen.errors import InputError, argument
from jaxgen.runs.checkpoints import Checkpoints
from jaxgen.runs.folder import TRAINED_ON, RunFolder
from jaxgen.runs.tokenizers import LEARNED, PRETRAINED

_PIECE = 60 << 20  # bytes that travel at a time
# In the order that training writes them, so that a copy which is cut short is still a run.
_MARKS = "run.json", "averaged.json"
_FIXED = *_MARKS, *LEARNED, PRETRAINED, "code", TRAINED_ON, "config.yaml"


class Mirror:
    """All hosts make each call together. What the user put in a folder neither travels nor goes."""

    def __init__(self, folder: RunFolder, held: ExitStack) -> None:
        self._folder = folder
        self._is_keeper = hosts.is_keeper(folder.path)
        self._is_needed = sum(hosts.gather(self._is_keeper)) > 1
        if self._is_needed:
            self._start(held)

    def _start(self, held: ExitStack) -> None:
        """Gives every disk the copy that is furthest on, and locks those of the other hosts."""
        with ExitStack() as briefly:  # The leader takes its own lock again, to claim the run.
            found = hosts.on_each(lambda: self._survey(briefly if hosts.is_leader() else held))
            begun = {host: facts for host, facts in enumerate(found) if facts}
            if len({mark for mark, _ in begun.values()}) > 1:
                raise InputError(
                    f"Hosts {', '.join(map(str, begun))} do not all hold the same run in "
                    f"{self._folder}. Move the others away, or choose another {argument('out')}."
                )
            if begun:
                self._copy_from(max(begun, key=lambda host: begun[host][1]))

    def update(self) -> None:
        """From the leader, after it has saved."""
        if self._is_needed:
            self._copy_from(0)

    def _survey(self, held: ExitStack) -> list[Any] | None:
        """What tells this host's run from others, and its newest step that is whole."""
        folder, step = self._folder, -1
        if not self._is_keeper:
            return None
        held.enter_context(folder.locked())
        if not folder.has_checkpoints():
            return None
        with suppress(InputError):
            saved = Checkpoints(folder, "latest").restore("weights", "optimizer", warn=False)
            step = saved.step if saved else 0
        return [_checksum(*(folder.path / name for name in _MARKS)), step]

    def _copy_from(self, source: int) -> None:
        home = self._folder.path
        own = {name: _checksum(home / name) for name in _parts(home)} if self._is_keeper else None
        listings = hosts.gather(own)
        wanted = listings[source] or {}
        changed = {
            name
            for listing in listings
            for name in wanted
            if listing is not None and listing.get(name) != wanted[name]
        }
        is_source = hosts.number() == source
        with tempfile.TemporaryFile() as archive:
            if is_source:
                _pack(home, changed, archive)
            while piece := hosts.broadcast(archive.read(_PIECE) if is_source else None, source):
                if own is not None and not is_source:
                    archive.write(piece)
            if own is not None and not is_source:
                _unpack(home, archive, [name for name in own if name not in wanted])


def _parts(home: Path) -> list[str]:
    """The run's own files and folders. Each is replaced whole."""
    series = (Checkpoints(RunFolder(home), which) for which in ("best", "latest"))
    saves = [f"checkpoints/{one.path.name}/{n}" for one in series for n in sorted(one.steps())]
    return [name for name in (*_FIXED, "metrics.jsonl", *saves) if (home / name).exists()]


def _files(part: Path) -> list[Path]:
    found = sorted([part, *part.rglob("*")])
    return [path for path in found if path.is_file() and path.suffix != ".pyc"]


def _checksum(*parts: Path) -> int:
    checksum = 0
    for file in (file for part in parts for file in _files(part)):
        checksum = zlib.crc32(file.name.encode() + file.read_bytes(), checksum)
    return checksum


def _pack(home: Path, names: set[str], archive: IO[bytes]) -> None:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as packed:
        for file in (file for name in names for file in _files(home / name)):
            packed.write(file, file.relative_to(home))
    archive.seek(0)


def _unpack(home: Path, archive: IO[bytes], stale: list[str]) -> None:
    """What is stale goes last, so a kill at any moment leaves a checkpoint to resume from."""
    scratch = home / ".copying"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        scratch.mkdir()
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(scratch / "new")
        for place, name in enumerate([*_parts(scratch / "new"), *stale]):
            if (home / name).is_dir() or name in stale:
                (home / name).rename(scratch / str(place))
            if name not in stale:
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / "new" / name).replace(home / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
