"""What to tell the user when work that can be resumed is stopped."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxgen.console import log
from jaxgen.errors import InputError


@contextmanager
def advice_on_stops(folder: Path) -> Iterator[None]:
    """Says how to go on after a full disk or an interrupt."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"Could not write to {folder} or to {tempfile.gettempdir()}: the disk is full.\n"
            "What was saved is intact. Free some space, and run the same command to resume."
        ) from error
    except (KeyboardInterrupt, SystemExit):
        log.info("Stopped. Run the same command to resume.")
        raise
