"""A sweep's folder. It holds all that the launcher knows, so the launcher may die at any time."""

import copy
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Self

import filelock

from jaxgen import __version__
from jaxgen.data.output import check_local
from jaxgen.errors import InputError, argument
from jaxgen.runs.digest import digest
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.results_folder import ResultsFolder, write_text
from jaxgen.settings import read_yaml
from jaxgen.sweeps.trials import PACKAGE_CODE, Presets, Trial
from jaxgen.training.configure import PRESETS

MetricScores = dict[str, float]


class TrialState(NamedTuple):
    status: Literal["new", "running", "unfinished", "failed", "finished"]
    scores: MetricScores | None = None
    error: str | None = None


class SweepFolder(ResultsFolder):
    """`scoring` is a digest of how trials are decoded and scored. Other scores do not count."""

    format_version = 3

    def __init__(self, path: str | Path, scoring: str) -> None:
        look = argument("dry_run")
        refusal = f"Another sweep is running in {path}. With {look}, this shows how far it is."
        check_local(path)
        super().__init__(Path(path).absolute(), ".sweep", "launcher.lock", refusal)
        self.logs = self.path / "logs"
        self.cache = self.path / "data"
        self._scoring = scoring
        self._presets, self._release = self._state / "presets.json", self._state / "release"
        self._runs: dict[str, Path] = {}

    def presets(self) -> Presets:
        """As they were when the sweep began, so that an upgrade does not start it over."""
        if self._presets.exists():
            try:
                return {k: dict(v) for k, v in json.loads(self._presets.read_bytes()).items()}
            except (ValueError, TypeError, AttributeError):
                raise InputError(f"{self._presets} is damaged. Delete it, and run again.") from None
        if any(self.path.glob("trials/*")) and self._stored_version() == 1:
            return read_yaml(Path(__file__).with_name("format-1-presets.yaml"))
        return {name: read_yaml(path) for name, path in PRESETS.items()}

    def find(self, trials: Sequence[Trial], keep: bool) -> int:
        """Finds the folders that the trials have already. Returns how many an edit has outdated.

        A trial keeps its folder when the sweep gains a key, and so the trial a longer name.
        """
        stored = defaultdict(list)
        for run in self.path.glob("trials/*"):
            stored[_ending(run).partition("+")[0]].append(run)
        keys, outdated = {trial.key for trial in trials}, 0
        for trial in trials:
            runs = stored[trial.digest] or stored[trial.format_1_digest]
            others = [run for run in runs if _ending(run) not in keys]
            found = [run for run in runs if _ending(run) == trial.key] or sorted(
                (run for run in others if self._stays(run, trial, keep)), key=_recency
            )
            if found:
                self._runs[trial.key] = found[-1]
            outdated += bool(others and not found)
        return outdated

    def _stays(self, run: Path, trial: Trial, keep: bool) -> bool:
        """Whether a trial that other code trained stands for this one."""
        is_same_for_user = _users_code(run) == trial.users_code
        if keep:  # A run cannot resume with another model or loss.
            return is_same_for_user or _is_trained(run)
        release, _, first_code = self._first_of_release()
        is_edited = release == __version__ and first_code != trial.package_code
        return is_same_for_user and _version(run) != __version__ and not is_edited

    def _first_of_release(self) -> tuple[str, str, str]:
        """The last release to run here, and its code at first: an upgrade is no edit."""
        text = self._release.read_text("utf-8", "replace") if self._release.exists() else ""
        return text.strip().partition("+")

    def only(self, trials: Sequence[Trial]) -> Self:
        """A copy to send to a job, whose size does not grow with the sweep's."""
        folder = copy.copy(self)
        folder._runs = {trial.key: self.run(trial).path for trial in trials}
        return folder

    def run(self, trial: Trial) -> RunFolder:
        new = self.path / "trials" / f"{trial.name}+{trial.code}"
        return RunFolder(self._runs.get(trial.key, new))

    def is_trained(self, trial: Trial) -> bool:
        return _is_trained(self.run(trial).path)

    def has_other_users_code(self, trial: Trial) -> bool:
        return _users_code(self.run(trial).path) != trial.users_code

    def version(self, trial: Trial) -> str:
        """Of the jaxgen that began its training."""
        run = self.run(trial).path
        is_current = _ending(run) == trial.key or _version(run) != __version__
        is_current = is_current and not self.has_other_users_code(trial)
        return _version(run) + ("" if is_current else " before an edit")

    def adopt(self, trials: Sequence[Trial]) -> None:
        """From now on an edit is noticed: to this release, and to the first weights of format 1."""
        if self._first_of_release()[0] != __version__:
            write_text(self._release, f"{__version__}+{trials[0].package_code}\n")
        for trial in trials:
            if not _ending(old := self.run(trial).path).startswith(trial.digest):
                self._runs[trial.key] = old.rename(old.with_name(trial.name))

    def lock(self, trial: Trial) -> filelock.BaseFileLock:
        """A worker holds this from before the trial trains until it is scored."""
        return filelock.FileLock(self._state / f"{_ending(self.run(trial).path)}.lock")

    def state(self, trial: Trial) -> TrialState:
        # The lock comes first: a worker writes the outcome before it lets go.
        running = self.is_running(trial)
        if scores := self.scores(trial):
            return TrialState("finished", scores)
        if running:
            return TrialState("running")
        if self.has_failed(trial):
            return TrialState("failed", error=self._error(trial).read_text("utf-8", "replace"))
        return TrialState("unfinished" if self.run(trial).exists() else "new")

    def is_running(self, trial: Trial) -> bool:
        lock = self.lock(trial)
        try:
            if Path(lock.lock_file).exists():
                with lock.acquire(blocking=False):
                    pass
        except filelock.Timeout:
            return True
        return False

    def scores(self, trial: Trial) -> MetricScores | None:
        """Scores that are missing or damaged are simply made again."""
        try:
            saved = json.loads((self.run(trial).path / "scores.json").read_bytes())
            scores = {name: float(saved["scores"][name]) for name in saved["signatures"]}
            is_whole = saved.get("checksum") in (digest(scores), None)  # Format 1 had none.
            return scores if is_whole and saved["scoring"] == self._scoring else None
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def finish(self, trial: Trial, scores: MetricScores, signatures: dict[str, str]) -> None:
        saved = {"scores": scores, "signatures": signatures, "scoring": self._scoring}
        text = json.dumps(saved | {"checksum": digest(scores)}, indent=2)
        write_text(self.run(trial).path / "scores.json", text + "\n")

    def fail(self, trial: Trial, error: str) -> None:
        write_text(self._error(trial), " ".join(error.splitlines()))

    def has_failed(self, trial: Trial) -> bool:
        return self._error(trial).exists()

    def clear_error(self, trial: Trial) -> None:
        self._error(trial).unlink(missing_ok=True)

    def _error(self, trial: Trial) -> Path:
        return self._state / f"{_ending(self.run(trial).path)}.error"

    def _refuse_foreign_files(self) -> None:
        if found := next(self.path.glob("[!.]*"), None):
            raise InputError(
                f"{self.path} is not a sweep, and holds '{found.name}'. "
                f"Give {argument('out')} a new or empty folder."
            )

    def _upgrade(self) -> None:
        write_text(self._presets, json.dumps(self.presets(), indent=2) + "\n")


def _ending(run: Path) -> str:
    """The trial's `key`. Before format 3 it was the digest alone."""
    return run.name.rpartition("-")[2]


def _users_code(run: Path) -> str:
    return _ending(run).partition("+")[2][len(PACKAGE_CODE) :]


def _is_trained(run: Path) -> bool:
    return (run / "scores.json").exists()


def _recency(run: Path) -> tuple[bool, float]:
    return _is_trained(run), max((file.stat().st_mtime for file in run.glob("*.json")), default=0)


def _version(run: Path) -> str:
    try:
        return str(json.loads((run / "run.json").read_bytes())["versions"]["jaxgen"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # It has not begun.
        return __version__
