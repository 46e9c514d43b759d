"""One run while it trains: its history, its checkpoints, and when it stops."""

import time
from typing import Any

import jax
import numpy as np

from jaxgen.console import log
from jaxgen.errors import argument
from jaxgen.runs.checkpoints import Checkpoints
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.training.first_weights import first_weights
from jaxgen.training.preparation import Prepared
from jaxgen.training.step import Step, TrainState
from jaxgen.training.tensorboard import Events
from jaxgen.training.validation import Validator


def finished_history(folder: RunFolder) -> list[dict[str, Any]]:
    """The run's history if it is finished and its last checkpoint is whole, or else no rows."""
    saved = Checkpoints(folder, "latest").restore("weights", "optimizer", warn=False)
    return saved.notes["history"] if saved and saved.notes["finished"] else []


class Recorder:
    """Starts from the folder's latest checkpoint, or else from the beginning."""

    def __init__(self, config: RunConfig, folder: RunFolder, data: Prepared, step: Step) -> None:
        self.config, self.folder = config, folder
        self._spec = step.spec
        self._validator = Validator(config.validation, data)
        self._latest, self._best = Checkpoints(folder, "latest"), Checkpoints(folder, "best")
        self.failure: str | None = None
        self.events: Events | None = None

        saved = self._latest.restore("weights", "optimizer")
        if saved is None:
            self.steps_done, self.finished = 0, False
            self.history: list[dict[str, Any]] = []
            self.state = step.start(first_weights(config, step.spec, data.vocabularies))
        else:
            self.steps_done, self.finished = saved.step, saved.notes["finished"]
            self.history = saved.notes["history"]
            self.state = _restored(step, saved.items)
            news = "is finished" if self.finished else f"resumes after step {saved.step}"
            log.info("%s %s.", folder, news)
        self._started_at = time.monotonic() - (self.history[-1]["seconds"] if self.history else 0)

    def record(
        self, row: dict[str, Any], state: TrainState | None, *, validate: bool, last: bool
    ) -> None:
        """Logs the steps since the last call, and saves the state if there is one.

        Validating needs one.
        """
        self.steps_done = row["step"]
        weights = state.weights if state else {}
        if not all(np.isfinite(x).all() for x in (row["train_loss"], *weights.values())):
            self._diverge()
            return
        if validate:
            row |= self._validator(self._spec.for_decoding(weights))
            self._announce(row)
        self.history.append(row | {"seconds": round(time.monotonic() - self._started_at, 2)})
        self.folder.append_history(self.history[-1])
        if self.events:
            self.events.add(self.history[-1:])
        # The best goes first: if the process dies between the two, this step is done again.
        if validate and max(self._validations(), key=self._merit)["step"] == row["step"]:
            self._best.save(row["step"], {"weights": weights}, {})
        self.finished = last or (validate and self._is_out_of_patience())
        if state:
            self.state = state
            self._save_latest()

    def _save_latest(self) -> None:
        leaves = jax.tree.leaves(self.state.optimizer_state)
        self._latest.save(
            self.steps_done,
            {
                "weights": self.state.weights,
                "optimizer": {str(i): x for i, x in enumerate(leaves)},
            },
            {"finished": self.finished, "history": self.history},
            keep=self.config.training.keep_checkpoints,
            validated=[row["step"] for row in self._validations()],
        )

    def _validations(self) -> list[dict[str, Any]]:
        return [row for row in self.history if "valid_loss" in row]

    def _merit(self, row: dict[str, Any]) -> tuple[float, float]:
        """Higher is better. The loss breaks ties, as when BLEU is still zero."""
        metric = self._validator.metric
        if self.config.validation.select_by == "loss":
            return -row["valid_loss"], -row["valid_loss"]
        score = row[f"valid_{metric.name}"]
        return score if metric.higher_is_better else -score, -row["valid_loss"]

    def _is_out_of_patience(self) -> bool:
        """Whether so many validations in a row have bettered neither the metric nor the loss."""
        patience = self.config.validation.patience
        merits = np.array([self._merit(row) for row in self._validations()])
        if patience is None or len(merits) - 1 - merits.argmax(0).max() < patience:
            return False
        log.info("%s stops early: no gain in %d validations.", self.folder, patience)
        return True

    def _announce(self, row: dict[str, Any]) -> None:
        name = self._validator.metric.name
        log.info(
            "%s  epoch %.3g  train loss %.3f  valid loss %.3f  greedy %s %.2f",
            *(self.folder, row["epoch"], row["train_loss"], row["valid_loss"]),
            *(name, row[f"valid_{name}"]),
        )

    def _diverge(self) -> None:
        self.finished = True
        self.failure = (
            f"{self.folder}: the loss was no longer a number by step {self.steps_done}. "
            "Any earlier checkpoint is intact.\nTrain with a lower training.learning_rate and a "
            f"new {argument('out')}; to go on from that checkpoint, set init.run={self.folder}"
        )


def _restored(step: Step, items: dict[str, Any]) -> TrainState:
    shapes, structure = jax.tree.flatten(step.abstract_state().optimizer_state)
    leaves = [items["optimizer"][str(i)] for i in range(len(shapes))]
    return TrainState(dict(items["weights"]), jax.tree.unflatten(structure, leaves))
