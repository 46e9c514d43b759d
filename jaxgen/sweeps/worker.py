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
from jaxgen.runs import code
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
            for trial in sorted(self.trials, key=lambda trial: trial.key):
                held.enter_context(self.folder.lock(trial))
            waiting = [trial for trial in self.trials if not self.folder.scores(trial)]
            self.trials[0].remember_objects()  # A pack's trials share their code.
            if self.trials[0].was_edited() and not self.plan.own.keep_trials:
                for trial in waiting:
                    self.folder.fail(trial, "The code was edited after the launch. Run again.")
                return
            self._score(list(filter(self.folder.is_trained, waiting)))
            if untrained := [trial for trial in waiting if not self.folder.is_trained(trial)]:
                self._score(self._train(untrained))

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
                trust_code=self.plan.own.trust_code,
            )
            for trial, error in zip(trials, errors, strict=True):
                if error:
                    self.folder.fail(trial, str(error).splitlines()[0])
                else:
                    self.folder.clear_error(trial)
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
                run = self.folder.run(trial)
                sets = sets or scoring.read_sets(self.plan, trial.config, run)
                found = scoring.score(self.plan, run.path, sets, self._trust(trial))
                self.folder.finish(trial, *found)

    def _trust(self, trial: Trial) -> bool | str:
        """The class that the sweep names, unless it was told to keep the trial's own copy."""
        if not code.split(kind := trial.config.model.kind):
            return self.plan.own.trust_code
        return self.folder.has_other_users_code(trial) or kind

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
