"""A sweep's trials, what tells them apart, and which of them can train as one."""

import functools
import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxgen import metrics
from jaxgen.errors import InputError
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.settings import flatten
from jaxgen.studies.sweeps.plan import Plan
from jaxgen.studies.sweeps.space import Point, points
from jaxgen.training.configure import PRESETS, configure

_DATA_FILES = tuple(
    f"data.{split}{name}" for split in ("", "valid_") for name in ("source", "target", "pairs")
)
_PATHS = (*_DATA_FILES, "init.run", "init.source_vectors", "init.target_vectors")


@dataclass(frozen=True)
class Trial:
    values: Point
    """What the sweep varies."""
    config: RunConfig
    digest: str
    """Of the settings and the data's contents. It finds the trial again, however it is reached."""

    @property
    def label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.values.items()) or "the trial"

    @property
    def name(self) -> str:
        """For a folder, such as `dropout=0.1,seed=2-3fa94c01d2`."""
        pairs = (f"{key.rpartition('.')[2]}={value}" for key, value in self.values.items())
        readable = re.sub(r"[^\w.=,+-]", "_", ",".join(pairs), flags=re.ASCII)[:100]
        return f"{readable or 'trial'}-{self.digest}"


def expand(plan: Plan) -> list[Trial]:
    """The distinct trials, each checked as far as it can be without reading its corpus."""
    common = _located(_base(plan), Path.cwd().joinpath) | _located(plan.settings, plan.path)
    checksum = functools.cache(file_checksum)
    trials: dict[str, Trial] = {}
    for point in points(plan):
        config = RunConfig.parse(common | _located(point, plan.path))
        given = _given(config)
        _check(config)
        values = {key: point[key] if key in _PATHS else given[key] for key in point}
        given.pop("training.checkpoint_seconds", None)
        files = {key: checksum(given[key]) for key in _DATA_FILES if given.get(key)}
        trial = Trial(values, config, digest(given | files | {"seed": config.seed}))
        trials.setdefault(trial.digest, trial)
    return list(trials.values())


def packs(trials: Sequence[Trial], most: int, workers: int = 1) -> list[list[Trial]]:
    """Even groups of trials that can train as one: the fewest that leave no worker idle."""
    from jaxgen.training.pack import FREE_IN_A_PACK  # Slow, and a finished sweep never needs it.

    alike = defaultdict(list)
    for trial in trials:
        fixed = {k: v for k, v in _given(trial.config).items() if k not in FREE_IN_A_PACK}
        alike[digest(fixed)].append(trial)
    found = []
    for group in alike.values():
        count = min(len(group), max(math.ceil(len(group) / most), workers // len(alike)))
        found += [group[start::count] for start in range(count)]
    return found


def digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:10]


def file_checksum(path: str | Path) -> str:
    if not Path(path).is_file():
        raise InputError(f"{path} is not a file. Paths in a sweep start from its own folder.")
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _base(plan: Plan) -> dict[str, Any]:
    base = plan.own.base
    if base is None:
        return {}
    is_file = base not in PRESETS and (Path(base).suffix or plan.path(base).is_file())
    return _given(configure(plan.path(base) if is_file else base))


def _given(config: RunConfig) -> dict[str, Any]:
    """Settings that were left out differ from those set to their default: they suit the corpus."""
    return flatten(config.model_dump(mode="json", exclude_unset=True))


def _located(values: Mapping[str, Any], locate: Callable[[str], Path]) -> dict[str, Any]:
    """Workers may start in another folder."""
    paths = {key: values[key] for key in _PATHS if isinstance(values.get(key), str | Path)}
    return {**values, **{key: str(locate(path)) for key, path in paths.items()}}


def _check(config: RunConfig) -> None:
    if not (config.data.source or config.data.pairs or config.data.dataset):
        raise InputError(
            "The sweep has no training data. Name a preset or a config file as its 'base', "
            "or set data.source and data.target under 'settings'."
        )
    metrics.get(config.validation.metric, language=config.validation.language)
    if config.init.run is not None and not RunFolder(config.init.run).exists():
        raise InputError(f"init.run={config.init.run} is not a run.")
