"""One decoded hypothesis, as text."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Int, Shaped

from jaxgen.decoding import Hypotheses, Status
from jaxgen.metrics.segments import as_line

_STATUSES = np.array([status.name.lower() for status in Status], object)


@dataclass(frozen=True)
class Output:
    """`status` is `finished`, `truncated` or `empty`; an empty one's scores are minus infinity."""

    text: str
    log_prob: float
    score: float
    status: str
    tokens: list[int]
    model_calls: int | None = None
    certified: bool | None = None
    gap: float | None = None
    constraint_log_prob: float | None = None
    token_log_probs: list[float] | None = None
    attention: list[list[float]] | None = None

    @property
    def line(self) -> str:
        """The text with a space for each line break, as files of outputs hold it."""
        return as_line(self.text)

    def as_json(self) -> dict[str, Any]:
        """Without the fields that do not apply. JSON has no infinity, so that becomes null."""
        return {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in vars(self).items()
            if value is not None
        }


def as_outputs(
    found: Hypotheses,
    as_texts: Callable[[list[list[int]]], Iterable[str]],
    source_lengths: Int[np.ndarray, " lines"],
) -> list[list[Output]]:
    """Each line's hypotheses, best first. Each array becomes Python's numbers in one call."""
    n, tokens = found.lengths.shape[1], unpadded(found.tokens, found.lengths)
    columns: dict[str, Iterable] = {
        "text": as_texts(tokens),
        "log_prob": found.log_probs.ravel().tolist(),
        "score": found.scores.ravel().tolist(),
        "status": _STATUSES[found.status.ravel()].tolist(),
        "tokens": tokens,
    }
    for name in ("model_calls", "certified", "gap", "constraint_log_prob"):
        if (of_lines := getattr(found, name, None)) is not None:
            columns[name] = of_lines.repeat(n).tolist()
    if found.token_log_probs is not None:
        columns["token_log_probs"] = unpadded(found.token_log_probs, found.lengths)
    if found.attention is not None:
        columns["attention"] = [
            found.attention[line, rank, :length, : source_lengths[line]].tolist()
            for (line, rank), length in np.ndenumerate(found.lengths)
        ]
    # A frozen class's constructor would take longer than all the rest.
    outputs = [object.__new__(Output) for _ in tokens]
    for name, column in columns.items():
        for output, value in zip(outputs, column, strict=True):
            output.__dict__[name] = value
    return [outputs[first : first + n] for first in range(0, len(outputs), n)]


def unpadded(
    values: Shaped[ArrayLike, "*rows max_length"], lengths: Int[ArrayLike, "*rows"]
) -> list[list]:
    """The rows in one list, each cut to its length."""
    values, lengths = np.asarray(values), np.asarray(lengths)
    flat = values[np.arange(values.shape[-1]) < lengths[..., None]].tolist()
    return [flat[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]
