"""Reading text files. Every reader of users' files goes through here."""

import codecs
import gzip
import itertools
import sys
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from jaxgen.errors import InputError, argument

MAX_LINE_CHARACTERS = 32_000_000
# Of a file that is held in memory. One that is streamed may have any size.
MAX_HELD_LINES = 5_000_000
MAX_HELD_CHARACTERS = 250_000_000

_CHUNK_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_OPENING = 128  # A NUL within so many characters of the start shows that a file is not text.


def file_name(path: str | Path) -> str:
    """What messages call this file."""
    return "standard input" if str(path) == "-" else str(path)


def read_lines(path: str | Path, encoding: str = "utf-8-sig", *, nfc: bool = True) -> Iterator[str]:
    """The lines of a file, gzipped or not, or of standard input for "-", as they arrive.

    Only LF ends a line. Line ends and byte order marks are removed. `nfc` composes accents.
    """
    lines = split_lines(read_chunks(path, encoding), file_name(path))
    return map(compose, lines) if nfc else lines


def load_lines(path: str | Path, encoding: str = "utf-8-sig", *, nfc: bool = True) -> list[str]:
    """All of `read_lines` at once, unless the file is too large to hold."""
    lines = split_lines(load_chunks(path, encoding), file_name(path))
    return list(map(compose, lines) if nfc else lines)


def zip_lines(
    *paths: str | Path, encoding: str = "utf-8-sig", nfc: bool = True
) -> Iterator[tuple[str, ...]]:
    """Parallel files, line by line. If one ends early, the error gives both counts."""
    check_one_stdin(paths)
    return in_step(*((file_name(path), read_lines(path, encoding, nfc=nfc)) for path in paths))


def in_step(*named: tuple[str, Iterable[str]]) -> Iterator[tuple[str, ...]]:
    """`zip_lines` for texts that are already being read, each with its name."""
    names, readers = [name for name, _ in named], [iter(texts) for _, texts in named]
    for done, lines in enumerate(itertools.zip_longest(*readers)):
        if None in lines:
            counts = [
                done + (line is not None) + sum(1 for _ in reader)
                for line, reader in zip(lines, readers, strict=True)
            ]
            check_same_length(*zip(names, counts, strict=True))
        yield lines


def check_one_stdin(paths: Iterable[str | Path]) -> None:
    if [str(path) for path in paths].count("-") > 1:
        raise InputError("Only one file can be read from standard input. Name the others.")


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
    option = argument("encoding")
    try:
        "".encode(encoding)  # Unlike a lookup, this also refuses codecs such as base64.
    except LookupError:
        raise InputError(
            f"Unknown encoding '{encoding}'. Set {option} to a name such as latin-1 or utf-16."
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    line, is_opening = 1, True
    for data in itertools.chain(_read_bytes(path), [b""]):
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise InputError(
                f"{file_name(path)}, line {line}: not {encoding.upper().removesuffix('-SIG')} "
                f"text. Set {option} to what it is, such as latin-1; for Windows' "
                '"ANSI" that is cp1252, and for "Unicode text" utf-16. Save an .xlsx as CSV.'
            ) from None
        if is_opening and "\0" in text[:_OPENING]:
            raise InputError(
                f"{file_name(path)} has NUL characters at its start, so it is binary or in another "
                f"encoding. Save it as UTF-8 text, or set {option} to utf-16 or utf-16-le."
            )
        if text:
            yield text
            line, is_opening = line + text.count("\n"), False


def load_chunks(
    path: str | Path,
    encoding: str = "utf-8-sig",
    most: int = MAX_HELD_CHARACTERS,
    remedy: str = "Split it into smaller files.",
) -> Iterator[str]:
    """`read_chunks` for a file that will be held whole: its size is checked before any is given."""
    chunks, characters, lines = [], 0, 0
    for chunk in read_chunks(path, encoding):
        chunks.append(chunk)
        characters, lines = characters + len(chunk), lines + chunk.count("\n")
        if characters > most or lines > MAX_HELD_LINES:
            limit = f"{most:,} characters" if characters > most else f"{MAX_HELD_LINES:,} lines"
            raise InputError(f"{file_name(path)} is over the limit of {limit}. {remedy}")
    return iter(chunks)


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
    last = "".join(unfinished).removeprefix("\ufeff")
    if number == 1 and last.count("\r") > 1 and "\r" in last.rstrip("\r"):
        raise InputError(
            f"{name} ends its lines with CR alone, as in 'Macintosh' formats. "
            "Save it with LF or CRLF line ends."
        )
    if last:
        yield last.rstrip("\r")


def one_line(text: str) -> str:
    """The text with a space for each LF or CRLF, so that `read_lines` reads it as one line."""
    return text.replace("\r\n", " ").replace("\n", " ")


def compose(text: str) -> str:
    """The text with each letter and its accents as one character, where Unicode has one."""
    return unicodedata.normalize("NFC", text)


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
