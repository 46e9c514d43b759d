"""Generating and scoring from file to file."""

import json
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from jaxgen import decoding
from jaxgen.console import log, progress_bar
from jaxgen.data import nbest
from jaxgen.data.columns import read_column
from jaxgen.data.lines import (
    check_one_stdin,
    check_same_length,
    file_name,
    in_step,
    load_lines,
    read_chunks,
    read_lines,
    split_lines,
)
from jaxgen.data.output import check_local, open_output
from jaxgen.data.sources import Fields
from jaxgen.errors import InputError, argument
from jaxgen.generation.constraining import check_line_counts
from jaxgen.generation.generator import WINDOW, Generator
from jaxgen.generation.intake import Intake
from jaxgen.generation.rescoring import score_rows

_TYPED_LENGTHS = 32, 64  # tokens


def generate_file(
    generator: Generator,
    source: str | Path,
    output: str | Path | None,
    decoder: decoding.Decoder,
    *,
    format: Literal["text", "jsonl"] = "text",
    seed: int = 0,
    window: int | None = None,
    source_column: Fields = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    **details: bool,
) -> None:
    """Writes one line for each hypothesis asked for, so n-best output has n for each source."""
    if any(details.values()) and format != "jsonl":
        raise InputError(f"Log-probabilities and attention need {argument('format')} jsonl.")
    check_local(output)
    name = file_name(source)
    cells = read_column(source, source_column, "source_column", header, encoding)
    lines, total = _checked(source, cells, encoding, generator.intake(name))
    if total is not None:
        check_line_counts(decoder, name, total)
    is_typed = str(source) == "-" and sys.stdin.isatty()
    window = window or (1 if is_typed else WINDOW)
    if is_typed and window == 1:
        _prepare_for_typing(generator, decoder, details)
    found = generator.stream(lines, decoder, seed=seed, window=window, name=name, **details)
    with (
        open_output(output) as out,
        progress_bar("Decoding", total, show=total is not None and not out.isatty()) as advance,
    ):
        for line, outputs in enumerate(found, 1):
            for rank, one in enumerate(outputs, 1):
                if format == "text":
                    print(one.line, file=out)
                else:
                    row = {"line": line, "rank": rank, **one.as_json()}
                    print(json.dumps(row, ensure_ascii=False), file=out)
            advance(1)
            if line % window == 0:
                out.flush()


def score_files(
    generator: Generator,
    source: str | Path,
    target: str | Path,
    output: str | Path | None,
    *,
    source_column: Fields = None,
    target_column: str | None = None,
    ids: bool | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
) -> None:
    """Writes a number for each target. For an n-best file, `ids` is that of `score_rows`."""
    names = file_name(source), file_name(target)
    check_one_stdin([source, target])
    check_local(output)
    cells = read_column(source, source_column, "source_column", header, encoding)
    is_nbest, chunks = False, read_chunks(target, encoding)
    if not target_column or (target_column in ("text", "tokens") and Path(target).is_file()):
        is_nbest, chunks = nbest.peek(chunks)
    if is_nbest:
        texts = load_lines(source, encoding, nfc=False) if cells is None else cells
        rows = nbest.read_rows(chunks, names[1])
        check_same_length((names[0], len(texts)), (names[1], len(nbest.by_line(rows, names[1]))))
        ids = target_column == "tokens" if target_column and ids is None else ids
        found: Iterable[float] = score_rows(generator, texts, rows, names, ids)
    elif ids:
        raise InputError(f"{names[1]} has no ids. `jaxgen generate --format jsonl` writes them.")
    else:
        sources, source_count = _checked(source, cells, encoding, generator.intake(names[0]))
        cells = read_column(target, target_column, "target_column", header, encoding)
        targets, target_count = _checked(target, cells, encoding, generator.target_intake(names[1]))
        if target_count is None:  # A pipe, whose start has been read.
            targets = split_lines(chunks, names[1])
        elif source_count is not None:
            check_same_length((names[0], source_count), (names[1], target_count))
        found = generator.stream_scores(in_step((names[0], sources), (names[1], targets)), names)
    with open_output(output) as out:
        for log_prob in found:
            print(f"{log_prob:.6f}", file=out)


def _prepare_for_typing(generator: Generator, decoder: decoding.Decoder, details: dict) -> None:
    """Compiles before the first line arrives, so that no answer waits for that."""

    def compile(length: int) -> None:
        source = generator.source.encode(["x"])[0][:1] * min(length, generator.max_tokens)
        generator.compile([source], decoder, texts=[""], **details)

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile, _TYPED_LENGTHS))
    log.info("Ready. Type a line, or Ctrl-D to end.")


def _checked(
    path: str | Path, cells: list[str] | None, encoding: str, intake: Intake
) -> tuple[Iterable[str], int | None]:
    """The texts and their number. Reading a file through first refuses a bad last line at once.

    A pipe can be read only once, and has no number.
    """

    def texts() -> Iterable[str]:
        return read_lines(path, encoding, nfc=False) if cells is None else cells

    if cells is None and (str(path) == "-" or not Path(path).is_file()):
        return texts(), None
    for text in texts():
        intake.check(text)
    return texts(), intake.lines_read
