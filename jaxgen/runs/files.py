"""Generating and scoring from file to file."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from jaxgen import decoding
from jaxgen.console import log, progress_bar
from jaxgen.data.lines import check_same_length, file_name, read_lines, zip_lines
from jaxgen.data.output import open_output
from jaxgen.errors import InputError
from jaxgen.runs.constraining import check_line_counts
from jaxgen.runs.generator import WINDOW, Generator
from jaxgen.runs.intake import Intake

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
    encoding: str = "utf-8-sig",
    **details: bool,
) -> None:
    """Writes one line for each hypothesis asked for, so n-best output has n for each source."""
    if any(details.values()) and format != "jsonl":
        raise InputError("Log-probabilities and attention need --format jsonl.")
    name = file_name(source)
    total = _count_checked(source, encoding, generator.intake(name))
    if total is not None:
        check_line_counts(decoder, name, total)
    is_typed = str(source) == "-" and sys.stdin.isatty()
    window = window or (1 if is_typed else WINDOW)
    if is_typed and window == 1:
        _prepare_for_typing(generator, decoder, details)
    found = generator.stream(
        read_lines(source, encoding), decoder, seed=seed, window=window, name=name, **details
    )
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
    encoding: str = "utf-8-sig",
) -> None:
    names = file_name(source), file_name(target)
    sources = _count_checked(source, encoding, generator.intake(names[0]))
    targets = _count_checked(target, encoding, generator.target_intake(names[1]))
    if sources is not None and targets is not None:
        check_same_length((names[0], sources), (names[1], targets))
    with open_output(output) as out:
        for log_prob in generator.stream_scores(
            zip_lines(source, target, encoding=encoding), names
        ):
            print(f"{log_prob:.6f}", file=out)


def _prepare_for_typing(generator: Generator, decoder: decoding.Decoder, details: dict) -> None:
    """Compiles before the first line arrives, so that no answer waits for that."""

    def compile(length: int) -> None:
        generator.compile([[generator.source.unknown_id] * length], decoder, texts=[""], **details)

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile, _TYPED_LENGTHS))
    log.info("Ready. Type a line, or Ctrl-D to end.")


def _count_checked(path: str | Path, encoding: str, intake: Intake) -> int | None:
    """Reads a file through, so that a bad last line is refused at once. A pipe cannot be."""
    if str(path) == "-" or not Path(path).is_file():
        return None
    for line in read_lines(path, encoding):
        intake.check(line)
    return intake.lines_read
