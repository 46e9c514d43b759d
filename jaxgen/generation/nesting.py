"""A decoder's own settings, and those of the decoders that it holds."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from jaxgen import decoding
from jaxgen.decoding.part import annotation
from jaxgen.errors import InputError
from jaxgen.generation import fields
from jaxgen.generation.fields import Values
from jaxgen.generation.generator import Generator
from jaxgen.generation.processor_settings import built_in_keys, built_in_parts

DECODERS: dict[str, type[decoding.Decoder]] = {
    "greedy": decoding.Greedy,
    "beam": decoding.Beam,
    "astar": decoding.AStar,
    "hill-climb": decoding.HillClimb,
    "sample": decoding.Sample,
    "stochastic-beam": decoding.StochasticBeam,
    "diverse-beam": decoding.DiverseBeam,
    "mbr": decoding.MBR,
    "smc": decoding.SMC,
}


class Nest(NamedTuple):
    """A field for decoders. The setting `key` names one, and `key.SETTING` is one of its own."""

    key: str
    field: str
    value: Any
    """What the field holds unless it is set."""
    is_tuple: bool
    short_names: list[str]
    """The settings of the decoder that it holds, where they need no `key.` before them."""

    def is_set(self, settings: Values) -> bool:
        return any(k.partition(".")[0] == self.key or k in self.short_names for k in settings)

    def held(self, settings: Values) -> Sequence[Any]:
        if self.key in settings:
            return [fields.find(self.key, settings[self.key], decoding.Decoder, _innermost())]
        values = self.value if self.is_tuple else [self.value] if self.value else []
        return values[:1] or [decoding.Beam] if self.is_set(settings) else values

    def dotted_names(self, settings: Values) -> list[str]:
        parts = [*_innermost().values(), *self.held(settings)]
        return [f"{self.key}.{name}" for part in parts for name in own_names(part)]


def nests(part: Any) -> list[Nest]:
    kind, found = fields.class_of(part), []
    keys = {field: key for key, field in kind.text_settings.items()}
    for field in dataclasses.fields(kind):
        typed = annotation(kind, field)
        if any(fields.is_a(each, decoding.Decoder) for each in (typed, *get_args(typed))):
            value = getattr(part, field.name, None)
            usual = own_names(value) if isinstance(value, decoding.Decoder) else []
            short = [name for name in usual if name not in own_names(part)]
            key = keys.get(field.name, field.name)
            found.append(Nest(key, field.name, value, isinstance(value, tuple), short))
    return found


def own_names(part: Any) -> list[str]:
    """The settings that a decoder has wherever it stands. The outermost one takes the others."""
    names = [name for name in fields.readers(fields.class_of(part)) if name != "max_length"]
    return names + (built_in_keys("terms") if fields.is_a(part, decoding.RankingDecoder) else [])


def build_decoder(
    part: Any, settings: Values, generator: Generator, terms: Sequence[Any] = (), **ready: Any
) -> Any:
    """The decoder with those of `settings` that are its own."""
    if fields.is_a(part, decoding.RankingDecoder):
        ready["terms"] = (*part.terms, *built_in_parts("terms", settings, generator), *terms)
    keys = {name: name for name in fields.readers(fields.class_of(part)) if name not in ready}
    return fields.build(part, keys, settings, generator, **ready)


def inner_decoders(part: Any, settings: Values, generator: Generator) -> dict[str, Any]:
    """A value for each of the decoder's nests that the settings change."""
    changed = (nest for nest in nests(part) if nest.is_set(settings))
    return {nest.field: _inner(nest, settings, generator) for nest in changed}


def _inner(nest: Nest, settings: Values, generator: Generator) -> Any:
    (part,), prefix = nest.held(settings), f"{nest.key}."
    own = {key: settings[key] for key in nest.short_names if key in settings}
    own |= {key.removeprefix(prefix): v for key, v in settings.items() if key.startswith(prefix)}
    for key in own:
        if key not in own_names(part):
            name = settings.get(nest.key) or fields.class_of(part).__name__.lower()
            raise InputError(f"{nest.key}={name} has no setting '{key}'. Set another {nest.key}.")
    if nest.is_tuple:
        return (build_decoder(part, own, generator),)
    if not isinstance(part, type):
        return build_decoder(part, own, generator)
    # A decoder that replaces the usual one keeps the settings that both have, as MBR's `epsilon`,
    # and returns its whole beam unless `n_best` is set.
    usual = {
        key: value for key, value in fields.changed(nest.value).items() if key in own_names(part)
    }
    inner = build_decoder(part, usual | own, generator)
    gives_all = hasattr(inner, "n_best") and "n_best" not in own
    return dataclasses.replace(inner, n_best=inner.rows) if gives_all else inner


def _innermost() -> dict[str, type]:
    return {name: kind for name, kind in DECODERS.items() if not nests(kind)}
