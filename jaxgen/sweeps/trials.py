"""A sweep's trials, what tells them apart, and which of them can train as one."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxgen import metrics
from jaxgen.console import log
from jaxgen.errors import InputError
from jaxgen.runs import code
from jaxgen.runs.config import CODE_KEYS, RunConfig, overridden, with_names
from jaxgen.runs.digest import contents, digest, package_code
from jaxgen.runs.folder import RunFolder
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.space import Assignment, points
from jaxgen.training.configure import DATA_FILES, PATHS, configure

_FIRST_WEIGHTS = [key for key in PATHS if key not in DATA_FILES]
_RUNS = "init.run", "loss.teacher"
# All of jaxgen that trains and scores. It is read once, as the code itself is.
_TRAINS = "constraints", "data", "decoding", "generation", "metrics", "models", "runs", "training"
PACKAGE_CODE = package_code(*_TRAINS, "sweeps/scoring.py")[:5]

Presets = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Trial:
    values: Assignment
    """What the sweep varies."""
    config: RunConfig
    digest: str
    """Of the settings and the files' contents. It finds the trial again, however it is reached."""
    format_1_digest: str
    """The same, but with the paths of the first weights in place of their contents."""
    objects: Mapping[str, Any]
    """The parts that were passed as objects, by the names that `config` gives them."""
    files_code: str
    """A digest of the files of the parts that were named."""
    users_code: str
    """Of those and the objects. It is empty if the trial has no part of the user's."""
    package_code: str

    @property
    def code(self) -> str:
        return self.package_code + self.users_code

    @property
    def key(self) -> str:
        return f"{self.digest}+{self.code}"

    def remember_objects(self) -> None:
        """Makes the names in `config` stand for this trial's objects, in this process."""
        for name, part in self.objects.items():
            code.remember(name, part)

    def was_edited(self) -> bool:
        """Whether this process would run other code than the one that planned the trial."""
        now = PACKAGE_CODE, _files_code(self.config, self.objects)
        return now != (self.package_code, self.files_code)

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items()) or "the trial"

    @property
    def name(self) -> str:
        """The start of its folder's name, such as `dropout=0.1,seed=2-3fa94c01d2`."""
        pairs = (f"{key.rpartition('.')[2]}={value}" for key, value in self.values.items())
        readable = re.sub(r"[^\w.=,+-]", "_", ",".join(pairs), flags=re.ASCII)[:100]
        return f"{readable or 'trial'}-{self.digest}"


def expand(plan: Plan, presets: Presets) -> list[Trial]:
    """The distinct trials, each checked as far as it can be without reading its corpus."""
    base = _located(_base(plan, presets), Path.cwd().joinpath)
    common = _located(plan.settings, plan.path)
    read_once = functools.cache(_contents)
    trials: dict[str, Trial] = {}
    for point in points(plan):
        changes = common | _located(point, plan.path)
        config = RunConfig.parse(overridden(base, changes))
        given = config.given()
        _check(config)
        values = {key: _shown(key, point, given) for key in with_names(point)}
        names = [given[key] for key in CODE_KEYS if code.split(given.get(key))]
        passed = [given.get(key) for key in CODE_KEYS if not isinstance(changes.get(key, ""), str)]
        objects = {name: code.passed(name) for name in names if name in passed}
        files = _files_code(config, objects)
        users_code = digest([files, list(objects.values())])[:5] if names else ""
        given.pop("training.checkpoint_seconds", None)
        given["seed"] = config.seed
        given |= {key: Path(given[key]).name for key in CODE_KEYS if given.get(key) in names}
        data, first_weights = (
            {key: read_once(given[key], key in _RUNS) for key in keys if given.get(key)}
            for keys in (DATA_FILES, _FIRST_WEIGHTS)
        )
        digests = digest(given | data | first_weights), digest(given | data)
        trial = Trial(values, config, *digests, objects, files, users_code, PACKAGE_CODE)
        trials.setdefault(trial.key, trial)
    return list(trials.values())


def packs(trials: Sequence[Trial], most: int, workers: int = 1) -> list[list[Trial]]:
    """Even groups of trials that can train as one: the fewest that leave no worker idle."""
    from jaxgen.training.pack import free_in_a_pack  # Slow, and a finished sweep never needs it.

    alike = defaultdict(list)
    for trial in trials:
        trial.remember_objects()
        free = free_in_a_pack(trial.config)
        fixed = {key: value for key, value in trial.config.given().items() if key not in free}
        alike[digest([fixed, trial.code])].append(trial)
    found = []
    for group in alike.values():
        count = min(len(group), max(math.ceil(len(group) / most), workers // len(alike)))
        found += [group[start::count] for start in range(count)]
    return found


def existing(path: str | Path, is_run: bool = False) -> Path:
    if not (RunFolder(path).exists() if is_run else Path(path).is_file()):
        raise InputError(
            f"{path} is not a {'run' if is_run else 'file'}. If it was moved, give its new place. "
            "Paths in a sweep start from its own folder."
        )
    return Path(path)


def _contents(name: str, is_run: bool) -> str:
    """What stands for it in a digest. A model on the hub is known by its name."""
    if not name.startswith("hf:"):
        return contents(existing(name, is_run))
    return contents(folder) if (folder := Path(name.removeprefix("hf:"))).is_absolute() else name


def _files_code(config: RunConfig, objects: Mapping[str, Any]) -> str:
    names = config.model.kind, config.training.loss, config.validation.metric
    return digest([code.source_of(name) for name in names if name not in objects])


def _shown(key: str, point: Assignment, given: Mapping[str, Any]) -> Any:
    """Paths and code as the sweep spells them, and any other value as the run has it."""
    if key not in (*PATHS, *CODE_KEYS) or key not in point:
        return given.get(key)
    return (
        given[key].rpartition(":")[2]
        if callable(point[key]) or hasattr(point[key], "against")
        else point[key]
    )


def _base(plan: Plan, presets: Presets) -> dict[str, Any]:
    base = plan.own.base
    if base is None:
        return {}
    if base in presets:
        then, now = RunConfig.parse(presets[base]).given(), configure(base).given()
        if changed := [key for key in then | now if then.get(key) != now.get(key)]:
            kept = ", ".join(f"{key}={then.get(key)}" for key in changed)
            log.info("The preset %s has changed since this sweep began. It keeps %s.", base, kept)
        return then
    is_file = Path(base).suffix or plan.path(base).is_file()
    return configure(plan.path(base) if is_file else base).given()


def _located(values: Mapping[str, Any], locate: Callable[[str], Path]) -> dict[str, Any]:
    """Workers may start in another folder."""
    located = dict(values)
    for key, value in values.items():
        if key in PATHS and str(value).startswith("hf:"):
            folder = locate(value.removeprefix("hf:"))
            located[key] = f"hf:{folder}" if folder.is_dir() else value
        elif key in PATHS and isinstance(value, str | Path):
            located[key] = str(locate(str(value)))
        elif key in CODE_KEYS and (parts := code.split(value)) and parts[0].endswith(".py"):
            located[key] = f"{locate(parts[0])}:{parts[1]}"
    return located


def _check(config: RunConfig) -> None:
    if config.training.ensemble > 1:
        raise InputError("A trial is one run. Set training.ensemble=1, and give the sweep seeds.")
    if not (config.data.source or config.data.pairs or config.data.dataset):
        raise InputError(
            "The sweep has no training data. Name a preset or a config file as its 'base', "
            "or set data.source and data.target under 'settings'."
        )
    metrics.get(code.passed(config.validation.metric), language=config.validation.language)
