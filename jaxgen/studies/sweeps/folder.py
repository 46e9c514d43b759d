"""A sweep's folder. It holds all that the launcher knows, so the launcher may die at any time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import filelock

from jaxgen.data.lines import open_output
from jaxgen.errors import InputError
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.locks import sole_writer
from jaxgen.studies.sweeps.trials import Trial

Scores = dict[str, float]


class State(NamedTuple):
    status: Literal["new", "running", "unfinished", "failed", "finished"]
    scores: Scores | None = None
    error: str | None = None


class SweepFolder:
    """`scoring` is a digest of how trials are decoded and scored. Other scores do not count."""

    def __init__(self, path: str | Path, scoring: str) -> None:
        self.path = Path(path).absolute()
        self.logs = self.path / "logs"
        self.cache = self.path / "data"
        self.report = self.path / "report.html"
        self._scoring = scoring
        self._states = self.path / ".sweep"
        # A trial keeps its folder when the sweep gains a key, and so the trial a longer name.
        self._runs = {run.name.rpartition("-")[2]: run for run in self.path.glob("trials/*")}

    def refuse_foreign_files(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        if not self._states.is_dir() and (found := next(self.path.glob("[!.]*"), None)):
            raise InputError(
                f"{self.path} is not a sweep, and holds '{found.name}'. "
                "Give --out a new or empty folder."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Makes this process the only launcher."""
        busy = f"Another sweep is running in {self.path}. Add --dry-run to see how far it is."
        with sole_writer(self._states / "launcher.lock", busy):
            yield

    def run(self, trial: Trial) -> RunFolder:
        return RunFolder(self._runs.get(trial.digest, self.path / "trials" / trial.name))

    def lock(self, trial: Trial) -> filelock.BaseFileLock:
        """A worker holds this from before the trial trains until it is scored."""
        return filelock.FileLock(self._states / f"{trial.digest}.lock")

    def state(self, trial: Trial) -> State:
        # The lock comes first: a worker writes the outcome before it lets go.
        running = self.is_running(trial)
        if scores := self.scores(trial):
            return State("finished", scores)
        if running:
            return State("running")
        if self._error(trial).exists():
            return State("failed", error=self._error(trial).read_text("utf-8"))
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
            return saved["scores"] if saved["scoring"] == self._scoring else None
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def finish(self, trial: Trial, scores: Scores, signatures: dict[str, str]) -> None:
        saved = {"scores": scores, "signatures": signatures, "scoring": self._scoring}
        with open_output(self.run(trial).path / "scores.json") as out:
            out.write(json.dumps(saved, indent=2) + "\n")

    def fail(self, trial: Trial, error: str) -> None:
        with open_output(self._error(trial)) as out:
            out.write(" ".join(error.splitlines()))

    def has_failed(self, trial: Trial) -> bool:
        return self._error(trial).exists()

    def forgive(self, trial: Trial) -> None:
        self._error(trial).unlink(missing_ok=True)

    def _error(self, trial: Trial) -> Path:
        return self._states / f"{trial.digest}.error"
