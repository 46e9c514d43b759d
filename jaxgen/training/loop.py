"""The training loop, for a pack of runs."""

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxgen.console import progress_bar
from jaxgen.data.batches import Batches, PairBatch
from jaxgen.runs.config import RunConfig
from jaxgen.training.compiling import compilations, compile_all
from jaxgen.training.optimizer import Hyperparameters, schedule
from jaxgen.training.pack import Pack, stack
from jaxgen.training.step import Step, Totals

_LOOK_AHEAD = 100  # batches, whose shapes are compiled before the first step


def run(
    pack: Pack,
    configs: Sequence[RunConfig],
    batches: Batches,
    step: Step,
    teacher: Any,
    *,
    progress: bool,
) -> None:
    start, states = pack.open()
    first_use = pack.validator.compilations(states.weights)
    states, teacher = step.devices.replicate((states, teacher))
    settings = configs[0].training
    steps_per_epoch = batches.per_epoch / settings.accumulate
    total = math.ceil(settings.epochs * steps_per_epoch)
    validate_every = max(1, round(min(configs[0].validation.every * steps_per_epoch, total)))
    streams = [batches.stream(config.seed, start * settings.accumulate) for config in configs]
    peak, shares = stack(list(map(Hyperparameters.of, configs))), schedule(settings, total, start)

    def next_batch() -> PairBatch:
        return step.devices.split(stack([next(stream) for stream in streams]))

    coming = batches.stream(configs[0].seed, start * settings.accumulate)
    coming = itertools.islice(coming, min(_LOOK_AHEAD, (total - start) * settings.accumulate))
    compile_all([*compilations(step, states, coming, peak, teacher), *first_use])

    unlogged: list[Totals] = []
    since = time.monotonic()
    with progress_bar("Training", total, start, show=progress) as advance:
        for done in range(start + 1, total + 1):
            rates = peak.learning_rate * next(shares)
            parts = (next_batch() for _ in range(settings.accumulate))
            states, totals = step(states, parts, peak._replace(learning_rate=rates), teacher)
            # One step ahead keeps the device busy. More would only make the bar lie.
            jax.block_until_ready(unlogged[-1:])
            unlogged.append(totals)
            advance(1)

            validate = done % validate_every == 0 or done == total
            if not validate and done % settings.log_every:
                continue
            clock = {"step": done, "epoch": round(done / steps_per_epoch, 3)}
            rows = [clock | figures for figures in _figures(unlogged, rates, since)]
            stop, rejoined = pack.record(states, rows, validate=validate, last=done == total)
            if stop:
                return
            if rejoined:
                states = step.devices.replicate(rejoined)
            unlogged, since = [], time.monotonic()


def _figures(totals: list[Totals], rates: np.ndarray, since: float) -> list[dict[str, float]]:
    """For each run, the means over the steps since the last log."""
    sums = {name: each.sum(0, np.float64) for name, each in stack(jax.device_get(totals)).items()}
    seconds = time.monotonic() - since
    return [
        {"learning_rate": float(rate)}
        | {f"train_{name}": float(each[run, 0] / each[run, 1]) for name, each in sums.items()}
        | {"tokens_per_second": round(sums["loss"][run, 1] / seconds)}
        for run, rate in enumerate(rates)
    ]
