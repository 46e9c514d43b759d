"""Text files, in and out. Every reader and writer of users' text goes through here."""

import codecs
import errno
import gzip
import itertools
import os
import shutil
import sys
import unicodedata
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO, cast

from jaxgen.errors import InputError

MAX_LINE_CHARACTERS = 32_000_000
_CHUNK_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"


def file_name(path: str | Path) -> str:
    """What messages call this file."""
    return "standard input" if str(path) == "-" else str(path)


def read_lines(path: str | Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    """The lines of a file, gzipped or not, or of standard input for "-", as they arrive.

    Only LF ends a line. Line ends and byte order marks are removed, and the text is in NFC.
    """
    for line in split_lines(read_chunks(path, encoding), file_name(path)):
        yield unicodedata.normalize("NFC", line)


def zip_lines(*paths: str | Path, encoding: str = "utf-8-sig") -> Iterator[tuple[str, ...]]:
    """Parallel files, line by line. If one ends early, the error gives both counts."""
    if [str(path) for path in paths].count("-") > 1:
        raise InputError("Only one file can be read from standard input. Name the others.")
    readers = [read_lines(path, encoding) for path in paths]
    for done, lines in enumerate(itertools.zip_longest(*readers)):
        if None in lines:
            counts = [
                done + (line is not None) + sum(1 for _ in reader)
                for line, reader in zip(lines, readers, strict=True)
            ]
            check_same_length(*zip(map(file_name, paths), counts, strict=True))
        yield lines


def check_same_length(*counts: tuple[str | Path, int]) -> None:
    """Takes the name and the number of lines of texts that must be parallel."""
    for (first, expected), (other, count) in itertools.pairwise(counts):
        if count != expected:
            raise InputError(
                f"{first} has {expected} lines but {other} has {count}. "
                "They must match line by line."
            )


def read_chunks(path: str | Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    """A file's text in pieces of any size, decompressed and decoded but otherwise untouched."""
    try:
        "".encode(encoding)  # Unlike a lookup, this also refuses codecs such as base64.
    except LookupError:
        raise InputError(
            f"Unknown encoding '{encoding}'. Give --encoding a name such as latin-1 or utf-16."
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    for data in itertools.chain(_read_bytes(path), [b""]):
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise InputError(
                f"{file_name(path)}, line {line}: not {encoding.upper().removesuffix('-SIG')} "
                "text. Name its encoding with --encoding, such as latin-1 or utf-16."
            ) from None
        if text:
            yield text
            line += text.count("\n")


def split_lines(chunks: Iterator[str], name: str) -> Iterator[str]:
    """Pieces of text as lines, without their line ends and byte order marks."""
    number = 1
    unfinished: list[str] = []
    size = 0
    for chunk in chunks:
        head, *lines = chunk.split("\n")
        unfinished.append(head)
        size += len(head)
        if size > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{name}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Split it into shorter lines, ended by LF or CRLF."
            )
        if lines:
            *lines, tail = "".join(unfinished), *lines
            unfinished, size = [tail], len(tail)
            number += len(lines)
            for line in lines:
                yield line.rstrip("\r").removeprefix("\ufeff")
    if last := "".join(unfinished).removeprefix("\ufeff"):
        yield last.rstrip("\r")


def _read_bytes(path: str | Path) -> Iterator[bytes]:
    with ExitStack() as stack:
        file: Any = (
            sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        )
        if file.peek(2).startswith(_GZIP_MAGIC):
            file = stack.enter_context(gzip.open(file))
        try:
            # read1 returns what has arrived, where read would wait for a full chunk.
            while data := file.read1(_CHUNK_BYTES):
                yield data
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{file_name(path)}: the gzip data is damaged or cut short. Fetch the file again."
            ) from None


def one_line(text: str) -> str:
    """The text with a space for each LF or CRLF, so that `read_lines` reads it as one line."""
    return text.replace("\r\n", " ").replace("\n", " ")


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
def replacing(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` gets the result if the block succeeds."""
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
