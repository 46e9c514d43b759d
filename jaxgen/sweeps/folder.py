"""A sweep's folder. It holds all that the launcher knows, so the launcher may die at any time."""

import copy
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import filelock

from jaxgen.errors import InputError
from jaxgen.runs.digest import digest
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.results_folder import ResultsFolder, write_text
from jaxgen.settings import read_yaml
from jaxgen.sweeps.trials import Presets, Trial
from jaxgen.training.configure import PRESETS

Scores = dict[str, float]


class State(NamedTuple):
    status: Literal["new", "running", "unfinished", "failed", "finished"]
    scores: Scores | None = None
    error: str | None = None


class SweepFolder(ResultsFolder):
    """`scoring` is a digest of how trials are decoded and scored. Other scores do not count."""

    format_version = 2

    def __init__(self, path: str | Path, scoring: str) -> None:
        refusal = f"Another sweep is running in {path}. Add --dry-run to see how far it is."
        super().__init__(Path(path).absolute(), ".sweep", "launcher.lock", refusal)
        self.logs = self.path / "logs"
        self.cache = self.path / "data"
        self._scoring = scoring
        self._presets = self._state / "presets.json"
        # A trial keeps its folder when the sweep gains a key, and so the trial a longer name.
        self._runs = {run.name.rpartition("-")[2]: run for run in self.path.glob("trials/*")}

    def presets(self) -> Presets:
        """As they were when the sweep began, so that an upgrade does not start it over."""
        if self._presets.exists():
            try:
                return {k: dict(v) for k, v in json.loads(self._presets.read_bytes()).items()}
            except (ValueError, TypeError, AttributeError):
                raise InputError(f"{self._presets} is damaged. Delete it, and run again.") from None
        if self._runs and self._stored_version() == 1:
            return read_yaml(Path(__file__).with_name("format-1-presets.yaml"))
        return {name: read_yaml(path) for name, path in PRESETS.items()}

    def only(self, trials: Sequence[Trial]) -> Self:
        """A copy to send to a job, whose size does not grow with the sweep's."""
        folder = copy.copy(self)
        folder._runs = {trial.digest: self.run(trial).path for trial in trials}
        return folder

    def run(self, trial: Trial) -> RunFolder:
        found = self._runs.get(trial.digest) or self._runs.get(trial.format_1_digest)
        return RunFolder(found or self.path / "trials" / trial.name)

    def adopt(self, trials: Sequence[Trial]) -> None:
        """Format 1 knew first weights by their path. From now on, an edit to them is noticed."""
        for trial in trials:
            if trial.digest not in self._runs and trial.format_1_digest in self._runs:
                old = self._runs.pop(trial.format_1_digest)
                self._runs[trial.digest] = old.rename(old.with_name(trial.name))

    def lock(self, trial: Trial) -> filelock.BaseFileLock:
        """A worker holds this from before the trial trains until it is scored."""
        return filelock.FileLock(self._state / f"{trial.digest}.lock")

    def state(self, trial: Trial) -> State:
        # The lock comes first: a worker writes the outcome before it lets go.
        running = self.is_running(trial)
        if scores := self.scores(trial):
            return State("finished", scores)
        if running:
            return State("running")
        if self.has_failed(trial):
            return State("failed", error=self._error(trial).read_text("utf-8", "replace"))
        return State("unfinished" if self.run(trial).exists() else "new")

    def is_running(self, trial: Trial) -> bool:
        lock = self.lock(trial)
        try:
            if Path(lock.lock_file).exists():
                with lock.acquire(blocking=False):
                    pass
        except filelock.Timeout:
            return True
        return False

    def scores(self, trial: Trial) -> Scores | None:
        """Scores that are missing or damaged are simply made again."""
        try:
            saved = json.loads((self.run(trial).path / "scores.json").read_bytes())
            scores = {name: float(saved["scores"][name]) for name in saved["signatures"]}
            is_whole = saved.get("checksum") in (digest(scores), None)  # Format 1 had none.
            return scores if is_whole and saved["scoring"] == self._scoring else None
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def finish(self, trial: Trial, scores: Scores, signatures: dict[str, str]) -> None:
        saved = {"scores": scores, "signatures": signatures, "scoring": self._scoring}
        text = json.dumps(saved | {"checksum": digest(scores)}, indent=2)
        write_text(self.run(trial).path / "scores.json", text + "\n")

    def fail(self, trial: Trial, error: str) -> None:
        write_text(self._error(trial), " ".join(error.splitlines()))

    def has_failed(self, trial: Trial) -> bool:
        return self._error(trial).exists()

    def forgive(self, trial: Trial) -> None:
        self._error(trial).unlink(missing_ok=True)

    def _error(self, trial: Trial) -> Path:
        return self._state / f"{trial.digest}.error"

    def _refuse_foreign_files(self) -> None:
        if found := next(self.path.glob("[!.]*"), None):
            raise InputError(
                f"{self.path} is not a sweep, and holds '{found.name}'. "
                "Give --out a new or empty folder."
            )

    def _upgrade(self) -> None:
        write_text(self._presets, json.dumps(self.presets(), indent=2) + "\n")
