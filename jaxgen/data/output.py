"""Writing files, so that a failure leaves what was there."""

import codecs
import errno
import gzip
import os
import re
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, cast

from jaxgen.errors import InputError, argument

_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/+(.*)")  # A `Path` keeps one of the two slashes.


def check_local(path: str | Path | None) -> None:
    """Refuses a URL as a file or folder to write."""
    if url := _URL.match(str(path)):
        raise InputError(
            f"{url[1]}://{url[2]} is a URL, and jaxgen writes only to files. Name a local path "
            "and copy the result, or mount the bucket and name a path under the mount."
        )


@contextmanager
def open_output(path: str | Path | None) -> Iterator[TextIO]:
    """UTF-8 output: standard output for None or "-", and gzipped for a name that ends in `.gz`.

    A file is replaced in one step, and only if the block succeeds. So it may be the file that the
    block is reading, and an error leaves what was there.
    """
    if path is None or str(path) in ("-", "/dev/stdout"):
        out = sys.stdout
        if hasattr(out, "buffer") and codecs.lookup(out.encoding).name != "utf-8":
            out.flush()
            out = cast(TextIO, codecs.getwriter("utf-8")(out.buffer))
        yield out
        out.flush()
        return
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    with replacing(Path(path)) as new, opener(new, "wt", encoding="utf-8", newline="\n") as out:
        yield out


@contextmanager
def new_folder(out: str | Path) -> Iterator[Path]:
    """A folder to fill, which becomes `out` if the block succeeds. Nothing is ever replaced."""
    check_local(out)
    out = Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use. Give {argument('out')} a new or empty folder.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jaxgen-", dir=out.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        yield draft
        draft.replace(out)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` gets the result if the block succeeds."""
    check_local(path)
    if path.exists() and not path.is_file():  # A device or a pipe: nothing to keep, or to replace.
        yield path
        return
    target = Path(os.path.realpath(path))  # A symbolic link stays, and its target is replaced.
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = target.with_name(f".jaxgen-{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
