"""The ways in which a model slows its rotary positions, so as to read longer texts."""

import math
from typing import Literal

import numpy as np
from pydantic import AliasChoices, Field, PositiveFloat

from jaxgen.models.pretrained.family import Entries, Size


class Rotary(Entries, frozen=True):
    """`dynamic` differs from `default` only past the model's positions, where nothing runs."""

    rope_type: Literal["default", "dynamic", "linear", "llama3", "yarn"] = Field(
        default="default", validation_alias=AliasChoices("rope_type", "type")
    )
    rope_theta: float | None = Field(default=None, gt=1)
    factor: PositiveFloat = 1.0
    original_max_position_embeddings: Size | None = None
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    beta_fast: PositiveFloat | None = None
    beta_slow: PositiveFloat | None = None
    truncate: bool = True
    attention_factor: float | None = None
    mscale: float | None = None
    mscale_all_dim: float | None = None
    partial_rotary_factor: Literal[1] | None = None

    def frequencies(self, head_size: int, base: float, positions: int) -> tuple[float, ...]:
        """In radians a position. Each is a mixture of the plain one and that over `factor`."""
        base, half = self.rope_theta or base, head_size // 2
        trained = self.original_max_position_embeddings or positions
        plain = base ** (-np.arange(half) / half)
        slowed = np.full(half, float(self.rope_type == "linear"))
        if self.rope_type == "llama3":
            turns = trained * plain / (2 * math.pi)
            slowed = np.interp(turns, [self.low_freq_factor, self.high_freq_factor], [1, 0])
        elif self.rope_type == "yarn":  # Peng et al. 2023
            first, last = (
                half * math.log(trained / (2 * math.pi * count), base)
                for count in (self.beta_fast or 32, self.beta_slow or 1)
            )
            if self.truncate:
                first, last = math.floor(first), math.ceil(last)
            first, last = max(first, 0), min(last, head_size - 1)
            slowed = np.clip((np.arange(half) - first) / (last - first or 1e-3), 0, 1)
        return tuple((plain * (1 - slowed + slowed / self.factor)).tolist())

    @property
    def scale(self) -> float:
        """YaRN also sharpens attention."""
        if self.rope_type != "yarn":
            return 1.0
        gain = 0.1 * math.log(max(self.factor, 1))
        if self.attention_factor is not None:
            return self.attention_factor
        if self.mscale and self.mscale_all_dim:
            return (1 + gain * self.mscale) / (1 + gain * self.mscale_all_dim)
        return 1 + gain
