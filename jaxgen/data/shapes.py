"""The few padded shapes that a corpus is trained in. Each one costs a compilation."""

import numpy as np
from jaxtyping import Int

_SOURCE_COST = 0.4  # of a source position, against a target position with its output layer
_LEVELS = 32


def choose_shapes(
    lengths: Int[np.ndarray, "pairs 2"], most: int
) -> tuple[Int[np.ndarray, "shapes 2"], Int[np.ndarray, "pairs"]]:
    """Up to `most` shapes that waste little on padding, and the cheapest one for each pair.

    Starting from the shape that holds everything, each shape in turn becomes the one that saves
    most, given the others.
    """
    levels = [_levels(side) for side in lengths.T]
    cells = np.ravel_multi_index(
        [np.searchsorted(level, side) for level, side in zip(levels, lengths.T, strict=True)],
        [len(level) for level in levels],
    )
    grid = np.stack(np.meshgrid(*levels, indexing="ij"), -1).reshape(-1, 2)
    counts = np.bincount(cells, minlength=len(grid))
    fits = (grid[:, None] >= grid[None]).all(-1)
    cost = np.where(fits, (grid @ [_SOURCE_COST, 1])[:, None], np.inf)  # [shape, cell]

    chosen = [len(grid) - 1] * most
    for place in list(range(1, most)) * 4:
        others = cost[chosen[:place] + chosen[place + 1 :]].min(0)
        chosen[place] = int((np.minimum(cost, others) @ counts).argmin())
    best = np.array(chosen)[cost[chosen].argmin(0)]
    used = np.unique(best[counts > 0])
    return grid[used], np.searchsorted(used, best)[cells]


def _levels(lengths: Int[np.ndarray, "pairs"]) -> Int[np.ndarray, "levels"]:
    shares = np.concatenate([np.linspace(0, 1, _LEVELS), [0.98, 0.99, 0.997, 0.999]])
    return np.unique(np.quantile(lengths, shares, method="higher"))
