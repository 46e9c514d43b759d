"""One writer for each folder."""

from contextlib import AbstractContextManager
from pathlib import Path

import filelock

from jaxgen.errors import InputError


def sole_writer(lock: Path, refusal: str) -> AbstractContextManager:
    """Holds the lock until the block or the process ends, or refuses at once if it is taken."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(refusal) from None
