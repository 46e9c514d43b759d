"""The training loop, for runs that are at the same step and share their shapes."""

import math
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxgen.console import progress_bar
from jaxgen.data.batches import Batches
from jaxgen.training.optimizer import Rates
from jaxgen.training.step import Step, Totals
from jaxgen.training.trial import Trial


def run(trials: Sequence[Trial], batches: Batches, step: Step, *, progress: bool) -> None:
    config, start = trials[0].config, trials[0].steps_done
    accumulate = config.training.accumulate
    steps_per_epoch = batches.per_epoch / accumulate
    total = math.ceil(config.training.epochs * steps_per_epoch)
    validate_every = max(1, round(config.validation.every * steps_per_epoch))

    streams = [batches.stream(trial.config.seed, start * accumulate) for trial in trials]
    learners = jax.device_put(_stack([trial.learner for trial in trials]))
    unlogged: list[Totals] = []
    since = time.monotonic()
    with progress_bar("Training", total, start, show=progress) as advance:
        for done in range(start + 1, total + 1):
            rates = _stack([Rates.at(trial.config.training, done - 1, total) for trial in trials])
            parts = [_stack([next(stream) for stream in streams]) for _ in range(accumulate)]
            learners, totals = step(learners, parts, rates)
            # One step ahead keeps the device busy. More would only make the bar lie.
            jax.block_until_ready(unlogged[-1:])
            unlogged.append(totals)
            advance(1)

            validate = done % validate_every == 0 or done == total
            if not validate and done % config.training.log_every:
                continue
            losses, tokens = np.sum(jax.device_get(unlogged), axis=0, dtype=np.float64)
            seconds = time.monotonic() - since
            on_host = jax.tree.map(np.array, learners)
            for index, trial in enumerate(trials):
                row = {
                    "step": done,
                    "epoch": round(done / steps_per_epoch, 3),
                    "learning_rate": float(rates.learning_rate[index]),
                    "train_loss": float(losses[index] / tokens[index]),
                    "tokens_per_second": round(tokens[index] / seconds),
                }
                if not trial.finished:
                    trial.record(_take(on_host, index), row, validate=validate, last=done == total)
            if all(trial.finished for trial in trials):
                return
            unlogged, since = [], time.monotonic()


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _take(stack: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index, ...], stack)
