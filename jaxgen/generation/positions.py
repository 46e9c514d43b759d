"""How many tokens a model can read and write."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Positions:
    """An encoder and a decoder have `count` each, but a prompt shares them with its output."""

    count: int | None = None
    is_shared: bool = False

    @classmethod
    def of(cls, model: Any) -> "Positions":
        count = getattr(getattr(model, "config", model), "max_positions", None)
        return cls(count, getattr(model, "is_language_model", False))

    @property
    def longest_source(self) -> int | None:
        return self.count and self.count - self.is_shared

    def room(self, source_length: int) -> int:
        """The most tokens of output."""
        return (self.count or sys.maxsize) - self.is_shared * source_length
