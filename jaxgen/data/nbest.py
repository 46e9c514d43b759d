"""N-best and sample files: the JSON Lines that `generate` writes, a hypothesis a row."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxgen.data.json_records import read_json_records
from jaxgen.data.lines import file_name, load_chunks
from jaxgen.data.texts import check_text
from jaxgen.errors import InputError

Row = dict[str, Any]
"""It has `line` and `rank`, both from 1, and `text`."""

_BEFORE_A_KEY = r'(?:"(?:[^"\\]|\\.)*+"|[^"{}])*?'
_OPENING = re.compile(
    r"[\s\[]*\{" + "".join(rf'(?={_BEFORE_A_KEY}"{key}"\s*:)' for key in ("line", "rank", "text"))
)


def peek(chunks: Iterator[str]) -> tuple[bool, Iterator[str]]:
    """Whether these pieces of a file open with such a row, and all of them: a pipe has no name."""
    start = next(chunks, "")
    return bool(_OPENING.match(start)), itertools.chain([start], chunks)


def read_rows(chunks: Iterator[str], name: str) -> list[Row]:
    """In the file's order."""
    rows = []
    for number, row in read_json_records(chunks, name):
        place = f"{name}, line {number}"
        if not (isinstance(row, dict) and {"line", "rank", "text"} <= row.keys()):
            raise InputError(
                f"{place}: a hypothesis needs the fields line, rank and text, "
                "as `jaxgen generate --format jsonl` writes them."
            )
        for key in ("line", "rank"):
            # A data frame may write 1 as 1.0 or "1".
            if not (whole := re.fullmatch(r"([1-9]\d{0,17})(\.0)?", str(row[key]))):
                raise InputError(
                    f"{place}: '{key}' must be a whole number from 1, not {row[key]!r:.40}."
                )
            row[key] = int(whole[1])
        check_text(row["text"], f"'text' in {place}")
        rows.append(row)
    return rows


def by_line(rows: Iterable[Row], name: str) -> list[list[Row]]:
    """Each source's rows, best first. Ranks may have gaps, but lines may not."""
    lines: dict[int, dict[int, Row]] = {}
    for row in rows:
        if lines.setdefault(row["line"], {}).setdefault(row["rank"], row) is not row:
            raise InputError(
                f"{name} has two hypotheses with line {row['line']} and rank {row['rank']}. "
                "If it joins several files, number their lines or their ranks on from each other."
            )
    if missing := next((line for line in range(1, len(lines) + 1) if line not in lines), None):
        raise InputError(f"{name} has no hypothesis for line {missing}. Each source needs one.")
    return [[row for _, row in sorted(ranks.items())] for _, ranks in sorted(lines.items())]


def read_nbest(path: str | Path, encoding: str = "utf-8-sig") -> list[list[Row]]:
    name = file_name(path)
    is_nbest, chunks = peek(load_chunks(path, encoding))
    if not is_nbest:
        raise InputError(
            f"{name} is not an n-best file, whose rows have the fields line, rank and text. "
            "Write one with `jaxgen generate --format jsonl`."
        )
    return by_line(read_rows(chunks, name), name)


def is_real(row: Row) -> bool:
    """A search that finds too few hypotheses fills its list with empty ones."""
    return row.get("status") != "empty"
