"""What one job does: train a pack of trials, then decode and score each."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import submitit
from submitit.core.utils import UncompletedJobError

from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.studies.sweeps import scoring
from jaxgen.studies.sweeps.folder import SweepFolder
from jaxgen.studies.sweeps.plan import Plan
from jaxgen.studies.sweeps.trials import Trial

Environment = dict[str, str | None]
"""None removes a variable."""


@dataclass
class Work(submitit.helpers.Checkpointable):
    """All its progress is in the folder, so after a preemption the same call simply goes on."""

    plan: Plan
    folder: SweepFolder
    trials: Sequence[Trial]

    def __call__(self, environment: Environment | None = None) -> None:
        """The entry point of a process of its own. `environment` picks its device."""
        for name, value in (environment or {}).items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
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
                [trial.config for trial in trials],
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
