"""One decoded hypothesis, as text."""

import math
from dataclasses import dataclass
from typing import Any

from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding import Hypotheses, Status
from jaxgen.metrics.segments import as_line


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


def as_outputs(found: Hypotheses, vocabulary: Vocabulary, source_length: int) -> list[Output]:
    """One line's hypotheses, best first."""
    lengths = found.lengths.tolist()
    tokens = [row[:length].tolist() for row, length in zip(found.tokens, lengths, strict=True)]
    of_line = {
        name: value.item()
        for name in ("model_calls", "certified", "gap", "constraint_log_prob")
        if (value := getattr(found, name, None)) is not None
    }

    def output(rank: int, text: str) -> Output:
        details: dict[str, Any] = {}
        if found.token_log_probs is not None:
            details["token_log_probs"] = found.token_log_probs[rank, : lengths[rank]].tolist()
        if found.attention is not None:
            details["attention"] = found.attention[rank, : lengths[rank], :source_length].tolist()
        return Output(
            text=text,
            log_prob=float(found.log_probs[rank]),
            score=float(found.scores[rank]),
            status=Status(int(found.status[rank])).name.lower(),
            tokens=tokens[rank],
            **of_line,
            **details,
        )

    return [output(rank, text) for rank, text in enumerate(vocabulary.decode(tokens))]
