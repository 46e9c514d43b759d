"""What one job does: train a pack of trials, then decode and score each."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import submitit
from submitit.core.utils import UncompletedJobError

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.runs.config import RunConfig
from jaxgen.sweeps import scoring
from jaxgen.sweeps.folder import SweepFolder
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.trials import Trial

Ended = tuple["Work", Path]
"""A job's work, and its log."""


@dataclass
class Work(submitit.helpers.Checkpointable):
    """All its progress is in the folder, so after a preemption the same call simply goes on."""

    plan: Plan
    folder: SweepFolder
    trials: Sequence[Trial]

    def __call__(self) -> None:
        """The entry point of a process of its own."""
        log.setLevel(logging.INFO)
        log.handlers, log.propagate = [logging.StreamHandler()], False
        self.run()

    def run(self) -> None:
        with ExitStack() as held:
            for trial in sorted(self.trials, key=lambda trial: trial.digest):
                held.enter_context(self.folder.lock(trial))
            if waiting := [trial for trial in self.trials if not self.folder.scores(trial)]:
                self._score(self._train(waiting))

    def _train(self, trials: Sequence[Trial]) -> list[Trial]:
        """Returns those that are trained."""
        from jaxgen.training.api import train_together

        with self._blaming(trials):
            errors = train_together(
                list(map(self._config, trials)),
                [self.folder.run(trial).path for trial in trials],
                cache=self.folder.cache,
                progress=False,
                tensorboard=self.plan.own.tensorboard,
            )
            for trial, error in zip(trials, errors, strict=True):
                if error:
                    self.folder.fail(trial, str(error).splitlines()[0])
                else:
                    self.folder.forgive(trial)
            return [trial for trial, error in zip(trials, errors, strict=True) if not error]
        if len(trials) == 1:
            return []
        # One trial may be at fault, or the pack may be too large for the device.
        log.warning("The pack of %d failed. Trying it in two halves.", len(trials))
        return self._train(trials[::2]) + self._train(trials[1::2])

    def _config(self, trial: Trial) -> RunConfig:
        """A trial that has begun keeps the paths that its first weights had, before any move."""
        from jaxgen.runs.checkpoints import Checkpoints

        run = self.folder.run(trial)
        if run.exists() and (init := run.config().init) != trial.config.init:
            if Checkpoints(run, "latest").steps():
                return trial.config.model_copy(update={"init": init})
            shutil.rmtree(run.path)  # It has saved nothing, and needs those weights again.
        return trial.config

    def _score(self, trials: Sequence[Trial]) -> None:
        sets = None
        for trial in trials:
            with self._blaming([trial]):
                sets = sets or scoring.read_sets(self.plan, trial.config.data)
                found = scoring.score(self.plan, self.folder.run(trial).path, sets)
                self.folder.finish(trial, *found)

    @contextmanager
    def _blaming(self, trials: Sequence[Trial]) -> Iterator[None]:
        """An error ends the block and becomes these trials' outcome."""
        try:
            yield
        except UncompletedJobError:  # The job's time is up, which is no trial's fault.
            raise
        except Exception as error:
            expected = isinstance(error, InputError)
            message = str(error) if expected else f"{type(error).__name__}: {error}"
            log.error("%s", message, exc_info=not expected)
            for trial in trials:
                self.folder.fail(trial, message[:1000])
