"""A model's log-probabilities of the hypotheses in an n-best file."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxgen.console import log, progress_bar
from jaxgen.data.nbest import Row, is_real
from jaxgen.data.tokens import chunks
from jaxgen.errors import InputError

if TYPE_CHECKING:
    from jaxgen.generation.generator import Generator

_ROWS_AT_ONCE = 4096


def score_rows(
    generator: "Generator",
    sources: Sequence[str],
    rows: Sequence[Row],
    names: tuple[str, str],
    ids: bool | None = None,
) -> list[float]:
    """Each row's log-probability given the source of its `line`; minus infinity for an empty one.

    A search may spell a text with other pieces than the tokenizer would. So the emitted ids are
    scored, unless `ids` is False, or it is None and some are not this model's ids for their text.
    """
    odd = None
    if ids is not False:
        odd = next((row for row in rows if is_real(row) and not _spells(generator, row)), None)
    if odd:
        cause = (
            f"{names[1]}: the hypothesis with line {odd['line']} and rank {odd['rank']} has no "
            "tokens that spell its text in this model's vocabulary"
        )
        if ids:
            raise InputError(f"{cause}. Score the texts instead.")
        log.info("%s, so the texts are scored.", cause)
    read_sources, read_targets = generator.intake(names[0]), generator.target_intake(names[1])
    encoded = read_sources(sources)
    found: list[float] = []
    with progress_bar("Scoring", len(rows)) as advance:
        for part in chunks(rows, _ROWS_AT_ONCE):
            if odd or ids is False:
                targets = read_targets([row["text"] for row in part])
            else:
                targets = [row["tokens"] if is_real(row) else [0] for row in part]
            own = [encoded[row["line"] - 1] for row in part]
            found += map(math.fsum, generator.force(own, targets, len(found) + 1))
            advance(len(part))
    read_sources.report()
    read_targets.report()
    return [value if is_real(row) else -math.inf for row, value in zip(rows, found, strict=True)]


def _spells(generator: "Generator", row: Row) -> bool:
    tokens, size = row.get("tokens"), len(generator.target.pieces)
    if not (tokens and isinstance(tokens, list)):
        return False
    if not all(type(token) is int and 0 <= token < size for token in tokens):
        return False
    (text,) = generator.target.decode([tokens])
    return row["text"] in (text, generator.clean_up(text))
