"""A sweep's file, read and checked."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from jaxgen import metrics
from jaxgen.ablation.flags import parse_lists
from jaxgen.errors import InputError
from jaxgen.metrics.files import Lists
from jaxgen.metrics.registry import get_all
from jaxgen.settings import Settings, flatten, parse_overrides, read_yaml

MAX_TRIALS = 10_000
_TAKES_A_LIST = re.compile(
    r"grid\.|random\.(?!trials|seed)|seeds|scoring\.(metrics|test_ref|ref_col|source_col)"
)


def listed(values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | range):
        return [values]
    if values[MAX_TRIALS:]:
        raise InputError(f"A list in the sweep is over the limit of {MAX_TRIALS:,} values. Cut it.")
    return list(values)


_OneOrMore = pydantic.BeforeValidator(listed), Field(min_length=1)


class Scoring(Settings):
    """Every trial is scored on its validation data, which decides the best, and on any test set."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    metrics: Annotated[tuple[Any, ...], *_OneOrMore] | None = None
    test: bool = False  # Whether to score on the data set's own test split.
    test_source: Path | None = None
    test_ref: Annotated[tuple[Path, ...], _OneOrMore[0]] = ()
    source_column: str | tuple[str, ...] | None = None
    ref_columns: Annotated[tuple[str, ...], _OneOrMore[0]] = ()
    ref_lists: Lists | None = None
    header: bool | None = None
    max_tokens: Annotated[int, Field(ge=2, le=32768)] | None = None
    truncate: bool = False

    @property
    def table(self) -> dict[str, Any]:
        """How to read test files that are tables, as `Examples.read` takes it."""
        names = "source_column", "columns", "lists", "header"
        values = self.source_column, self.ref_columns, self.ref_lists, self.header
        return {k: v for k, v in zip(names, values, strict=True) if v not in (None, ())}

    @pydantic.model_validator(mode="after")
    def _check_files(self) -> Self:
        if bool(self.test_source) != bool(self.test_ref):
            raise ValueError("Give scoring.test_source and scoring.test_ref together.")
        return self


class RandomSearch(Settings):
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 1
    seed: Annotated[int, Field(ge=0)] = 0


class SweepSettings(Settings):
    """The keys that are the sweep's own. The others are those of a run, a decoder or Slurm."""

    base: str | None = None
    seeds: Annotated[tuple[int, ...], *_OneOrMore] | None = None
    pack: Annotated[int, Field(ge=1, le=256)] = 16
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    tensorboard: bool = False
    keep_trials: bool = False
    trust_code: bool = False
    random: RandomSearch = Field(default_factory=RandomSearch)
    scoring: Scoring = Field(default_factory=Scoring)


@dataclass(frozen=True)
class Plan:
    """Each dictionary has dotted keys. Relative paths start from `home`."""

    home: Path
    own: SweepSettings
    settings: dict[str, Any]
    grid: dict[str, Any]
    random: dict[str, Any]
    decoding: dict[str, Any]
    metric_options: dict[str, Any]
    slurm: dict[str, Any]

    @classmethod
    def read(cls, sweep: str | Path | Mapping[str, Any], changes: Mapping[str, Any]) -> "Plan":
        home = Path.cwd() if isinstance(sweep, Mapping) else Path(sweep).absolute().parent
        values = flatten(sweep if isinstance(sweep, Mapping) else read_yaml(sweep))
        values |= flatten(changes)
        sections, own_keys = {}, set(SweepSettings.dotted_keys())
        for name in ("settings", "grid", "random", "decoding", "scoring", "slurm"):
            if values.pop(name, None) is not None:
                raise InputError(f"In the sweep, '{name}' must hold 'key: value' lines.")
            sections[name] = {
                key.removeprefix(f"{name}."): values.pop(key)
                for key in list(values)
                if key.startswith(f"{name}.") and key not in own_keys
            }
        if sections["random"] and values.get("random.trials") is None:
            raise InputError("Set random.trials: how many settings to draw.")
        options = _metric_options(sections.pop("scoring"))
        own = SweepSettings.parse({k: v for k, v in values.items() if v is not None})
        return cls(home, own, **sections, metric_options=options)

    def metrics(self, usual: Sequence[str] = ("bleu", "chrf")) -> list[metrics.Metric]:
        with chdir(self.home):  # The user's own are named by their files.
            return get_all(self.own.scoring.metrics or usual, **self.metric_options)

    def test_files(self) -> list[Path]:
        """The sources and then the references, if the test set is the user's own."""
        scoring = self.own.scoring
        return [self.path(name) for name in (scoring.test_source, *scoring.test_ref) if name]

    def path(self, name: str | Path) -> Path:
        # Path.expanduser raises for a name such as ~draft.
        return (self.home / os.path.expanduser(name)).resolve()  # noqa: PTH111


def read_flags(flags: Sequence[str]) -> dict[str, Any]:
    """Flags such as `seeds=1,2` and `slurm.partition=a,b`. Only keys that take lists are split."""
    listing = [flag for flag in flags if _TAKES_A_LIST.match(flag)]
    lists = {key: None if each == [None] else each for key, each in parse_lists(listing).items()}
    return parse_overrides(flag for flag in flags if flag not in listing) | lists


def _metric_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `metrics.Options` among the keys of `scoring`, with their types."""
    fields: Any = {f.name: (f.type, f.default) for f in dataclasses.fields(metrics.Options)}
    schema = pydantic.create_model("MetricOptions", __base__=Scoring, **fields)
    return schema.parse(values).model_dump(exclude_unset=True)
