"""One run while it trains: its history, its checkpoints, and when it stops."""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxgen.console import log
from jaxgen.errors import argument
from jaxgen.metrics import Metric
from jaxgen.runs.checkpoints import KEPT, Checkpoint, Checkpoints
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.tokenizers import Vocabularies
from jaxgen.training.first_weights import first_weights
from jaxgen.training.step import Step, TrainState
from jaxgen.training.tensorboard import Events


def finished_history(folder: RunFolder) -> list[dict[str, Any]]:
    """The run's history if it is finished and its last checkpoint is whole, or else no rows."""
    saved = Checkpoints(folder, "latest").restore("weights", "optimizer", warn=False)
    return saved.notes["history"] if saved and saved.notes["finished"] else []


class Recorder:
    """Starts from the folder's latest checkpoint, or else from the beginning."""

    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        vocabularies: Vocabularies,
        step: Step,
        metric: Metric,
    ) -> None:
        self.config, self.folder, self._metric = config, folder, metric
        self._latest, self._best = Checkpoints(folder, "latest"), Checkpoints(folder, "best")
        # Those that the folder would drop again before the next save are never written.
        self._new_latest: deque[Checkpoint] = deque(maxlen=config.training.keep_checkpoints)
        self._new_best: deque[Checkpoint] = deque(maxlen=KEPT)
        self.failure: str | None = None
        self.events: Events | None = None

        saved = self._latest.restore("weights", "optimizer")
        if saved is None:
            self.steps_done, self.finished = 0, False
            self.history: list[dict[str, Any]] = []
            self.state = step.start(first_weights(config, step.spec, vocabularies))
        else:
            self.steps_done, self.finished = saved.step, saved.notes["finished"]
            self.history = saved.notes["history"]
            self.state = _restored(step, saved.items)
            news = "is finished" if self.finished else f"resumes after step {saved.step}"
            log.info("%s %s.", folder, news)
        self._started_at = time.monotonic() - (self.history[-1]["seconds"] if self.history else 0)

    def goes_on(self, row: dict[str, Any], state: TrainState | None) -> bool:
        """Whether this step is news to the run. A run that has diverged ends here."""
        if self.finished or row["step"] <= self.steps_done:
            return False
        weights = state.weights if state else {}
        if not all(np.isfinite(x).all() for x in (row["train_loss"], *weights.values())):
            self._diverge(row["step"])
        return not self.finished

    def record(self, row: dict[str, Any], state: TrainState | None, *, last: bool) -> None:
        """Logs the steps since the last call. A state, which a validation has, waits for `save`."""
        self.steps_done, is_validated = row["step"], "valid_loss" in row
        if is_validated:
            self._announce(row)
        self.history.append(row | {"seconds": round(time.monotonic() - self._started_at, 2)})
        self.folder.append_history(self.history[-1])
        if self.events:
            self.events.add(self.history[-1:])
        self.finished = last or (is_validated and self._is_out_of_patience())
        if state is None:
            return
        self.state, weights = state, {"weights": state.weights}
        if is_validated and max(self._validations(), key=self._merit)["step"] == row["step"]:
            self._new_best.append(Checkpoint(row["step"], weights, {}))
        optimizer = {str(i): x for i, x in enumerate(jax.tree.leaves(state.optimizer_state))}
        notes = {"finished": self.finished, "history": list(self.history)}
        self._new_latest.append(Checkpoint(row["step"], weights | {"optimizer": optimizer}, notes))

    def save(self) -> None:
        """The best goes first: if the process dies between the two, those steps are done again."""
        while self._new_best:
            self._best.save(*self._new_best[0])
            self._new_best.popleft()
        keep = self.config.training.keep_checkpoints
        validated = [row["step"] for row in self._validations()]
        while self._new_latest:
            self._latest.save(*self._new_latest[0], keep=keep, validated=validated)
            self._new_latest.popleft()

    def _validations(self) -> list[dict[str, Any]]:
        return [row for row in self.history if "valid_loss" in row]

    def _merit(self, row: dict[str, Any]) -> tuple[float, float]:
        """Higher is better. The loss breaks ties, as when BLEU is still zero."""
        metric = self._metric
        if self.config.validation.select_by == "loss":
            return -row["valid_loss"], -row["valid_loss"]
        score = row[f"valid_{metric.name}"]
        return metric.direction * score, -row["valid_loss"]

    def _is_out_of_patience(self) -> bool:
        """Whether so many validations in a row have bettered neither the metric nor the loss."""
        patience = self.config.validation.patience
        merits = np.array([self._merit(row) for row in self._validations()])
        if patience is None or len(merits) - 1 - merits.argmax(0).max() < patience:
            return False
        log.info("%s stops early: no gain in %d validations.", self.folder, patience)
        return True

    def _announce(self, row: dict[str, Any]) -> None:
        name = self._metric.name
        log.info(
            "%s  epoch %.3g  train loss %.3f  valid loss %.3f  greedy %s %.2f",
            *(self.folder, row["epoch"], row["train_loss"], row["valid_loss"]),
            *(name, row[f"valid_{name}"]),
        )

    def _diverge(self, step: int) -> None:
        self.steps_done, self.finished = step, True
        self.failure = (
            f"{self.folder}: the loss was no longer a number by step {self.steps_done}. "
            "Any earlier checkpoint is intact.\nTrain with a lower training.learning_rate and a "
            f"new {argument('out')}; to go on from that checkpoint, set init.run={self.folder}"
        )


def _restored(step: Step, items: Mapping[str, Any]) -> TrainState:
    shapes, structure = jax.tree.flatten(step.abstract_state().optimizer_state)
    leaves = [items["optimizer"][str(i)] for i in range(len(shapes))]
    return TrainState(dict(items["weights"]), jax.tree.unflatten(structure, leaves))
