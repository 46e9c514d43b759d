"""A grid of decoders and their settings, from flags, YAML or a dictionary."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxgen.ablation.flags import parse_lists
from jaxgen.decoding import Decoder
from jaxgen.decoding.part import Part
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation import decoders, fields
from jaxgen.generation.generator import Generator
from jaxgen.generation.nesting import DECODERS
from jaxgen.settings import read_yaml
from jaxgen.user_code import is_user_name

MAX_SETTINGS = 1000
MODEL_KEYS = ("run", "checkpoint")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?")

Grid = Mapping[str, Any]
"""Each key holds a value or a list of them, and the grid is every combination.

`decoder` lists the decoders, as names, `FILE.py:NAME`, classes or objects, and each takes the keys
that it knows. A decoder's name as a key holds a grid, or a list of grids, for that decoder alone.
Any other name may hold a `Decoder` object, which is used as it is. `run` and `checkpoint` list
the models, each of which gets all of those settings.
"""


@dataclass(frozen=True)
class Setting:
    """One point of a grid."""

    part: decoders.Named
    given: Mapping[str, Any]
    alias: str | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    """What tells its model from the others of the grid, such as `run`."""

    @property
    def name(self) -> str:
        is_object = isinstance(self.part, Decoder)
        return self.alias or str(plain(type(self.part) if is_object else self.part))

    @property
    def values(self) -> dict[str, Any]:
        """The decoder's name and its settings, with numbers as numbers however they were spelt."""
        own = fields.changed(self.part) if isinstance(self.part, Decoder) else {}
        settings = {key: plain(value) for key, value in {**own, **self.given}.items()}
        return {**self.model, "decoder": self.name, **settings}

    @property
    def label(self) -> str:
        words = [v if key == "decoder" else f"{key}={v}" for key, v in self.values.items()]
        return " ".join(words[: len(self.model) + 1] if self.alias else words)

    def decoder(self, generator: Generator) -> Decoder:
        settings = {key: value for key, value in self.given.items() if key != "seed"}
        if isinstance(self.part, Decoder) and not settings:
            return self.part
        try:
            return decoders.make_decoder(self.part, settings, generator)
        except InputError as error:
            raise InputError(f"In the setting '{self.label}': {error}") from None

    def seed(self, default: int) -> int:
        """Zero for a decoder that is not random, whose saved outputs then serve every seed."""
        seed = self.values.get("seed", default)
        if not isinstance(seed, int) or not 0 <= seed < 2**31:
            raise InputError(f"seed must be a whole number from 0 to {2**31 - 1}, not {seed}.")
        return seed if decoders.is_random(self.part, self.given) else 0


def read_grid(
    path: str | Path | None, names: Iterable[str] = (), overrides: Iterable[str] = ()
) -> Grid:
    """A YAML file's grid, with flags such as `width=1,5,10` in place of its own keys."""
    flags = parse_lists([*(f"decoder={each}" for each in names), *overrides])
    grid = (read_yaml(path) if path else {}) | flags
    expand(grid)  # A mistake is refused here, before a model is loaded.
    return grid


def expand(grid: Grid, usual: str = "beam") -> list[Setting]:
    """The distinct settings of the decoders, in order. The last key varies fastest.

    A grid that names no decoder gets the `usual` one, unless its keys ask for a beam or sampling.
    """
    grid = {key: value for key, value in grid.items() if key not in MODEL_KEYS}
    settings = list(itertools.islice(_settings(grid, usual), MAX_SETTINGS + 1))
    check_count(len(settings))
    distinct: dict[frozenset, Setting] = {}
    for each in settings:
        if _objects(each) != _objects(distinct.setdefault(frozenset(each.values.items()), each)):
            raise InputError(
                f"Two different settings are both called '{each.label}'. "
                "Give each decoder object a name of its own, as a key of the grid."
            )
    return list(distinct.values())


def check_count(settings: int) -> None:
    if settings > MAX_SETTINGS:
        raise InputError(f"The grid has over {MAX_SETTINGS:,} settings. Split it into several.")


def find_setting(settings: Sequence[Setting], description: str) -> int:
    """The one setting that a description such as `beam width=5` fits."""
    labels = [setting.label for setting in settings]
    if description in labels:
        return labels.index(description)
    parts = (part.rpartition("=") for part in re.findall(r"[^\s,]+", description))
    wanted = {(key or "decoder", plain(value)) for key, _, value in parts}
    found = [index for index, each in enumerate(settings) if wanted <= _described(each)]
    if len(found) != 1:
        raise InputError(
            f"The baseline '{description}' fits {len(found)} of the grid's settings. "
            f"Describe just one, such as '{labels[found[0] if found else 0]}'."
        )
    return found[0]


def _described(setting: Setting) -> set[tuple[str, Any]]:
    return {(key, plain(value)) for key, value in setting.values.items()}


def _settings(grid: Grid, usual: str) -> Iterator[Setting]:
    own = {key: each for key, each in grid.items() if _is_decoder(key) or isinstance(each, Decoder)}
    shared = {key: each for key, each in grid.items() if key not in own}
    named = listed("decoder", shared.pop("decoder", None))
    blocks = [(each, None) for each in named if each is not None and each not in list(own)]
    blocks += own.items()
    if not blocks:
        fit = (name for name in (usual, "beam", "sample") if _taken(name, shared) == [*shared])
        blocks = [(next(fit, usual), None)]
    _check_keys([part for part, block in blocks if not isinstance(block, Decoder)], shared)
    for part, block in blocks:
        if isinstance(block, Decoder):
            yield Setting(block, {}, alias=part)
            continue
        for axes in listed(part, block):
            if not isinstance(axes, Mapping | None):
                raise InputError(f"In the grid, '{part}' must hold 'key: values' lines.")
            yield from _combinations(part, shared, axes or {})


def _check_keys(parts: Sequence[decoders.Named], shared: Grid) -> None:
    taken = {key for part in parts for key in _taken(part, shared)}
    for key in (key for key in shared if key not in taken):
        if shared[key] is None or isinstance(shared[key], Mapping):
            raise unknown_name("decoder", key, [*DECODERS, "FILE.py:NAME"])
        if not parts:
            raise InputError(f"A named decoder object is used as it is. Leave out '{key}'.")
        points = itertools.product(parts, _choices(shared))
        known = {name for point in points for name in decoders.setting_names(*point)}
        names = " or ".join(str(plain(part)) for part in parts)
        raise decoders.unknown_setting(names, key, sorted({*known, *MODEL_KEYS}))


def _combinations(part: decoders.Named, shared: Grid, own: Grid) -> Iterator[Setting]:
    """A key that only some points take, such as the field of one processor, is theirs alone."""
    taken = _taken(part, {**shared, **own})
    always = [key for key in taken if key != "seed" and _takes(part, key, {})]
    axes = {key: shared[key] for key in shared if key in taken} | dict(own)
    for values in itertools.product(*(listed(*axis) for axis in axes.items())):
        point = {key: value for key, value in zip(axes, values, strict=True) if value is not None}
        unused = [k for k in taken if k not in always and not _takes(part, k, point)]
        yield Setting(part, {key: value for key, value in point.items() if key not in unused})


def _taken(part: decoders.Named, axes: Grid) -> list[str]:
    """The keys that this decoder takes at some point of the grid."""
    decoders.setting_names(part)  # An unknown decoder is refused, even with no keys.
    choices = _choices(axes)
    return [key for key in axes if any(_takes(part, key, choice) for choice in choices)]


def _choices(axes: Grid) -> list[Grid]:
    """Each value that may name a part, and so bring settings of its own; and none of them."""
    pairs = (
        (key, each)
        for key in axes
        if not isinstance(axes[key], Mapping)
        for each in listed(key, axes[key])
    )
    return [{}, *({key: each} for key, each in pairs if _is_decoder(each) or not _is_plain(each))]


def _takes(part: decoders.Named, key: str, point: Grid) -> bool:
    if key == "seed":
        return decoders.is_random(part, point)
    return decoders.has_setting(part, str(key), point)


def _is_decoder(name: Any) -> bool:
    return isinstance(name, str) and (name in DECODERS or is_user_name(name))


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float | Path | np.generic | None)


def _objects(setting: Setting) -> set[int]:
    return {id(each) for each in (setting.part, *setting.given.values()) if not _is_plain(each)}


def listed(key: str, values: Any) -> list[Any]:
    """Cut just past the limit, which is enough for the grid to be refused."""
    if isinstance(values, np.ndarray | np.generic):
        values = np.atleast_1d(values)[: MAX_SETTINGS + 1].tolist()
    found = (
        list(values[: MAX_SETTINGS + 1]) if isinstance(values, list | tuple | range) else [values]
    )
    if not found:
        raise InputError(f"In the grid, '{key}' has no values. Give it at least one.")
    if not _is_decoder(key) and any(isinstance(each, list | Mapping) for each in found):
        raise InputError(f"In the grid, '{key}' must hold a value or a plain list of values.")
    return found


def plain(value: Any) -> int | float | str:
    """As a table shows it. An object goes by its name, and a part by its changed fields too."""
    if isinstance(value, tuple):
        return "|".join(str(plain(each)) for each in value)
    if isinstance(value, Part):
        own = ",".join(f"{key}={plain(each)}" for key, each in fields.changed(value).items())
        return type(value).__name__ + (own and f"({own})")
    if not _is_plain(value):
        return getattr(value, "__name__", type(value).__name__)
    text = str(value)
    if not _NUMBER.fullmatch(text.strip()):
        return text
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number
