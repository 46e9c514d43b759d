"""A sweep's trials, what tells them apart, and which of them can train as one."""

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
from jaxgen.runs.config import RunConfig
from jaxgen.runs.digest import digest
from jaxgen.runs.folder import RunFolder
from jaxgen.sweeps.plan import Plan
from jaxgen.sweeps.space import Point, points
from jaxgen.training.configure import DATA_FILES, PATHS, configure

_FIRST_WEIGHTS = [key for key in PATHS if key not in DATA_FILES]

Presets = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Trial:
    values: Point
    """What the sweep varies."""
    config: RunConfig
    digest: str
    """Of the settings and the files' contents. It finds the trial again, however it is reached."""
    format_1_digest: str
    """The same, but with the paths of the first weights in place of their contents."""

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items()) or "the trial"

    @property
    def name(self) -> str:
        """For a folder, such as `dropout=0.1,seed=2-3fa94c01d2`."""
        pairs = (f"{key.rpartition('.')[2]}={value}" for key, value in self.values.items())
        readable = re.sub(r"[^\w.=,+-]", "_", ",".join(pairs), flags=re.ASCII)[:100]
        return f"{readable or 'trial'}-{self.digest}"


def expand(plan: Plan, presets: Presets) -> list[Trial]:
    """The distinct trials, each checked as far as it can be without reading its corpus."""
    common = _located(_base(plan, presets), Path.cwd().joinpath)
    common |= _located(plan.settings, plan.path)
    contents = existing
    trials: dict[str, Trial] = {}
    for point in points(plan):
        config = RunConfig.parse(common | _located(point, plan.path))
        given = config.given()
        _check(config)
        values = {key: point[key] if key in PATHS else given.get(key) for key in point}
        given.pop("training.checkpoint_seconds", None)
        given["seed"] = config.seed
        data, first_weights = (
            {key: contents(given[key], key == "init.run") for key in keys if given.get(key)}
            for keys in (DATA_FILES, _FIRST_WEIGHTS)
        )
        trial = Trial(values, config, digest(given | data | first_weights), digest(given | data))
        trials.setdefault(trial.digest, trial)
    return list(trials.values())


def packs(trials: Sequence[Trial], most: int, workers: int = 1) -> list[list[Trial]]:
    """Even groups of trials that can train as one: the fewest that leave no worker idle."""
    from jaxgen.training.pack import FREE_IN_A_PACK  # Slow, and a finished sweep never needs it.

    alike = defaultdict(list)
    for trial in trials:
        fixed = {k: v for k, v in trial.config.given().items() if k not in FREE_IN_A_PACK}
        alike[digest(fixed)].append(trial)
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
    paths = {key: values[key] for key in PATHS if isinstance(values.get(key), str | Path)}
    return {**values, **{key: str(locate(path)) for key, path in paths.items()}}


def _check(config: RunConfig) -> None:
    if not (config.data.source or config.data.pairs or config.data.dataset):
        raise InputError(
            "The sweep has no training data. Name a preset or a config file as its 'base', "
            "or set data.source and data.target under 'settings'."
        )
    metrics.get(config.validation.metric, language=config.validation.language)
