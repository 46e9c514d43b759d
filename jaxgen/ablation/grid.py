"""A grid of decoders and their settings, from flags, YAML or a dictionary."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxgen.ablation.flags import read_lists
from jaxgen.decoding import Decoder
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation.decoders import DECODERS, make_decoder, setting_names
from jaxgen.generation.generator import Generator
from jaxgen.settings import read_yaml

MAX_SETTINGS = 1000
_RANDOM = ("sample", "stochastic-beam", "mbr")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?")

Grid = Mapping[str, Any]
"""Each key holds a value or a list of them, and the grid is every combination.

`decoder` lists the decoders, and each takes the keys that it knows. A decoder's name as a key holds
a grid, or a list of grids, for that decoder alone. Any other name may hold a `Decoder` object.
"""


@dataclass(frozen=True)
class Setting:
    """One point of a grid."""

    name: str
    given: Mapping[str, Any]
    ready_made: Decoder | None = None

    @property
    def values(self) -> dict[str, Any]:
        """The decoder's name and its settings, with numbers as numbers however they were spelt."""
        given = {key: _plain(value) for key, value in self.given.items()}
        return {"decoder": self.name} | given

    @property
    def label(self) -> str:
        _, *pairs = self.values.items()
        return " ".join([self.name, *(f"{key}={value}" for key, value in pairs)])

    def decoder(self, generator: Generator) -> Decoder:
        settings = {key: value for key, value in self.given.items() if key != "seed"}
        try:
            return self.ready_made or make_decoder(self.name, settings, generator)
        except InputError as error:
            raise InputError(f"In the setting '{self.label}': {error}") from None

    def seed(self, default: int) -> int:
        """Zero for a decoder that is not random, whose saved outputs then serve every seed."""
        seed = self.values.get("seed", default)
        if not isinstance(seed, int) or not 0 <= seed < 2**31:
            raise InputError(f"seed must be a whole number from 0 to {2**31 - 1}, not {seed}.")
        return seed if self.ready_made or self.name in _RANDOM else 0


def read_grid(
    path: str | Path | None, decoders: Iterable[str] = (), overrides: Iterable[str] = ()
) -> Grid:
    """A YAML file's grid, with flags such as `width=1,5,10` in place of its own keys."""
    flags = read_lists([*(f"decoder={names}" for names in decoders), *overrides])
    grid = (read_yaml(path) if path else {}) | flags
    expand(grid)  # A mistake is refused here, before a model is loaded.
    return grid


def expand(grid: Grid) -> list[Setting]:
    """The distinct settings, in order. The last key varies fastest."""
    settings = list(itertools.islice(_settings(grid), MAX_SETTINGS + 1))
    if len(settings) > MAX_SETTINGS:
        raise InputError(f"The grid has over {MAX_SETTINGS:,} settings. Split it into several.")
    return list({frozenset(each.values.items()): each for each in settings}.values())


def find_setting(settings: Sequence[Setting], description: str) -> int:
    """The one setting that a description such as `beam width=5` fits."""
    labels = [setting.label for setting in settings]
    if description in labels:
        return labels.index(description)
    parts = (part.rpartition("=") for part in re.findall(r"[^\s,]+", description))
    wanted = {(key or "decoder", _plain(value)) for key, _, value in parts}
    found = [index for index, each in enumerate(settings) if wanted <= each.values.items()]
    if len(found) != 1:
        raise InputError(
            f"The baseline '{description}' fits {len(found)} of the grid's settings. "
            f"Describe just one, such as '{labels[found[0] if found else 0]}'."
        )
    return found[0]


def _settings(grid: Grid) -> Iterator[Setting]:
    own = {key: each for key, each in grid.items() if key in DECODERS or isinstance(each, Decoder)}
    shared = {key: each for key, each in grid.items() if key not in own}
    listed = _listed("decoder", shared.pop("decoder", None))
    blocks: dict[str, Any] = {str(name): None for name in listed if name is not None} | own
    blocks = blocks or {"beam": None}
    keys = {name: _keys(name) for name, each in blocks.items() if not isinstance(each, Decoder)}
    known = set().union(*keys.values())
    for key, values in shared.items():
        if key not in known:
            is_block = values is None or isinstance(values, Mapping)
            kind = "decoder" if is_block else f"{' or '.join(blocks)} setting"
            raise unknown_name(kind, str(key), DECODERS if is_block else sorted(known))
    for name, block in blocks.items():
        if isinstance(block, Decoder):
            yield Setting(name, {}, block)
            continue
        for axes in _listed(name, block):
            if not isinstance(axes, Mapping | None):
                raise InputError(f"In the grid, '{name}' must hold 'key: values' lines.")
            axes = {key: shared[key] for key in shared if key in keys[name]} | dict(axes or {})
            for values in itertools.product(*(_listed(*axis) for axis in axes.items())):
                pairs = zip(axes, values, strict=True)
                yield Setting(name, {key: value for key, value in pairs if value is not None})


def _keys(name: str) -> set[str]:
    if name not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    return {*setting_names(name), *(["seed"] if name in _RANDOM else [])}


def _listed(key: str, values: Any) -> list[Any]:
    """Cut just past the limit, which is enough for the grid to be refused."""
    if isinstance(values, np.ndarray | np.generic):
        values = np.atleast_1d(values)[: MAX_SETTINGS + 1].tolist()
    listed = (
        list(values[: MAX_SETTINGS + 1]) if isinstance(values, list | tuple | range) else [values]
    )
    if not listed:
        raise InputError(f"In the grid, '{key}' has no values. Give it at least one.")
    if key not in DECODERS and any(isinstance(each, list | Mapping) for each in listed):
        raise InputError(f"In the grid, '{key}' must hold a value or a plain list of values.")
    return listed


def _plain(value: Any) -> int | float | str:
    text = str(value)
    if not _NUMBER.fullmatch(text.strip()):
        return text
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number
