"""The points that a sweep tries: its grid, times its random draws, times its seeds."""

import itertools
import math
import random
from collections.abc import Callable, Mapping
from typing import Any

from jaxgen.errors import InputError
from jaxgen.sweeps.plan import MAX_TRIALS, Plan, listed

Assignment = dict[str, Any]

_MAX_KEYS = 100  # more than a run has

# From the two ends, and a number from 0 to 1.
_DISTRIBUTIONS: dict[str, Callable[[float, float, float], float]] = {
    "uniform": lambda low, high, share: low + share * (high - low),
    "log_uniform": lambda low, high, share: low * (high / low) ** share,
    "integer": lambda low, high, share: math.floor(low + share * (high - low + 1)),
}


def points(plan: Plan) -> list[Assignment]:
    """Seeds vary fastest, and then the draws."""
    if len(plan.grid) + len(plan.random) > _MAX_KEYS:
        raise InputError(f"The sweep varies over {_MAX_KEYS} keys. Give each key a list of values.")
    grid = {key: _values(f"grid.{key}", values) for key, values in plan.grid.items()}
    draws = _draws(plan.random, plan.own.random.trials, plan.own.random.seed)
    seeds = [{"seed": seed} for seed in plan.own.seeds] if plan.own.seeds else [{}]
    keys = [*grid, *draws[0], *seeds[0]]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"The sweep varies '{twice[0]}' twice. Keep it in one place.")
    axes = [*([{key: value} for value in values] for key, values in grid.items()), draws, seeds]
    if (count := math.prod(map(len, axes))) > MAX_TRIALS:
        raise InputError(
            f"The sweep has {count:,} trials, over the limit of {MAX_TRIALS:,}. "
            "Split it, or draw from it with 'random'."
        )
    return [
        {key: value for part in parts for key, value in part.items()}
        for parts in itertools.product(*axes)
    ]


def _draws(ranges: Mapping[str, Any], count: int, seed: int) -> list[Assignment]:
    """Each key has its own stream, so more trials or more keys leave earlier draws as they were."""
    draws: list[Assignment] = [{} for _ in range(count)]
    for name, values in ranges.items():
        key, sampler = _sampler(name, values)
        stream = random.Random(f"{seed} {key}")
        for draw in draws:
            draw[key] = sampler(stream.random())
    return draws


def _sampler(name: str, values: Any) -> tuple[str, Callable[[float], Any]]:
    key, _, kind = name.rpartition(".")
    if kind not in _DISTRIBUTIONS:
        if name.count(".") > 1 or not isinstance(values, list | tuple | range):
            raise InputError(
                f"random.{name}: give a list to choose from, or one of "
                f"{', '.join(_DISTRIBUTIONS)}, as in {{uniform: [0, 0.3]}}."
            )
        choices = _values(f"random.{name}", values)
        return name, lambda share: choices[int(share * len(choices))]
    try:
        low, high = map(int if kind == "integer" else float, listed(values))
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if not (0 if kind == "log_uniform" else -1e100) < low <= high < 1e100:
        ends = {"log_uniform": "numbers above 0", "integer": "whole numbers"}.get(kind, "numbers")
        raise InputError(f"random.{name} must be [low, high]: two {ends}, in order.")

    def sampler(share: float) -> float:
        drawn = _DISTRIBUTIONS[kind](low, high, share)
        # Four digits are enough to tell trials apart, and few enough to type again.
        return drawn if kind == "integer" else min(max(float(f"{drawn:.4g}"), low), high)

    return key, sampler


def _values(name: str, values: Any) -> list[Any]:
    found = listed(values)
    if not found or any(isinstance(each, list | Mapping) for each in found):
        raise InputError(f"{name} must hold a value, or a plain list of at least one.")
    return found
