"""How long an output may get, as a function of its source's length."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Int

COVERAGE = 0.999


@dataclass(frozen=True)
class LengthLimit:
    """`slope * source_length + offset` tokens. Both lengths count the end token."""

    slope: float
    offset: float

    def __call__(self, source_length: int) -> int:
        return max(2, math.ceil(self.slope * source_length + self.offset))

    @classmethod
    def fit(cls, lengths: "Int[np.ndarray, 'pairs 2']") -> "LengthLimit":
        """The line, lowest on average, that covers 99.9% of the pairs.

        Its slope is at least the corpus's own trend, so that sources longer than any seen in
        training still get room.
        """
        import numpy as np  # Checking a config imports this module, and should not wait for it.

        source, target = lengths.T.astype(np.float64)
        trend = np.cov(source, target, ddof=0)[0, 1] / source.var() if source.var() else 1.0
        lines = [
            cls(slope, float(np.quantile(target - slope * source, COVERAGE, method="higher")))
            for slope in (max(trend, 0) * np.linspace(1.1, 2, 10)).round(3).tolist()
        ]
        return min(lines, key=lambda line: line.slope * source.mean() + line.offset)
