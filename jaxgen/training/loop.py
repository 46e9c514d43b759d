"""The training loop, for a pack of runs."""

import math
import time
from collections.abc import Sequence

import jax
import numpy as np

from jaxgen.console import progress_bar
from jaxgen.data.batches import Batch, Batches
from jaxgen.runs.config import RunConfig
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.pack import Pack, stack
from jaxgen.training.step import Step, Totals, TrainState


def run(
    pack: Pack,
    configs: Sequence[RunConfig],
    batches: Batches,
    step: Step,
    start: int,
    learners: TrainState,
    *,
    progress: bool,
) -> None:
    settings = configs[0].training
    steps_per_epoch = batches.per_epoch / settings.accumulate
    total = math.ceil(settings.epochs * steps_per_epoch)
    validate_every = max(1, round(min(configs[0].validation.every * steps_per_epoch, total)))
    streams = [batches.stream(config.seed, start * settings.accumulate) for config in configs]

    def next_batch() -> Batch:
        return step.devices.split(stack([next(stream) for stream in streams]))

    learners = step.devices.replicate(learners)
    unlogged: list[Totals] = []
    since = time.monotonic()
    with progress_bar("Training", total, start, show=progress) as advance:
        for done in range(start + 1, total + 1):
            rates = stack(
                [Hyperparameters.at(config.training, done - 1, total) for config in configs]
            )
            parts = (next_batch() for _ in range(settings.accumulate))
            learners, totals = step(learners, parts, rates)
            # One step ahead keeps the device busy. More would only make the bar lie.
            jax.block_until_ready(unlogged[-1:])
            unlogged.append(totals)
            advance(1)

            validate = done % validate_every == 0 or done == total
            if not validate and done % settings.log_every:
                continue
            losses, tokens = np.array(jax.device_get(unlogged), np.float64).sum(axis=0)
            seconds = time.monotonic() - since
            rows = [
                {
                    "step": done,
                    "epoch": round(done / steps_per_epoch, 3),
                    "learning_rate": float(rate),
                    "train_loss": float(loss / count),
                    "tokens_per_second": round(count / seconds),
                }
                for rate, loss, count in zip(rates.learning_rate, losses, tokens, strict=True)
            ]
            orders = pack.record(learners, rows, validate=validate, last=done == total)
            if orders.stop:
                return
            if orders.learners:
                learners = step.devices.replicate(orders.learners)
            unlogged, since = [], time.monotonic()
