"""Decoders by name, from settings given as text."""

import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import Any

import pydantic

from jaxgen import decoding
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation import constraint_settings
from jaxgen.generation.errors import as_input_errors
from jaxgen.generation.generator import Generator
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.generation.processor_settings import ProcessorSettings, TermSettings

DECODERS: dict[str, type[decoding.Decoder]] = {
    "greedy": decoding.Greedy,
    "beam": decoding.Beam,
    "astar": decoding.AStar,
    "hill-climb": decoding.HillClimb,
    "sample": decoding.Sample,
    "stochastic-beam": decoding.StochasticBeam,
    "diverse-beam": decoding.DiverseBeam,
    "mbr": decoding.MBR,
}

# The key that names a decoder's inner decoder. That one's settings are KEY.SETTING.
_INNER_KEY = {"mbr": "sampler", "astar": "start", "hill-climb": "start"}
_INNER = [name for name in DECODERS if name not in _INNER_KEY]
_NOT_TEXT = ("processors", "terms", "sampler", "utility", "seeds", "heuristic")


def make_decoder(name: str, settings: Mapping[str, Any], generator: Generator) -> decoding.Decoder:
    """For instance `make_decoder("beam", {"width": "10", "min_length": "3"}, generator)`.

    A value of None stands for the default.
    """
    known = setting_names(name)
    for key in settings:
        if key not in known:
            raise _unknown_setting(name, key)
    settings = {key: value for key, value in settings.items() if value is not None}
    of_processors = ProcessorSettings.parse(_among(ProcessorSettings.model_fields, settings))
    constraints = constraint_settings.constraints_from(settings)
    processors = (*of_processors.processors(generator), *constraints)
    fields: dict[str, Any] = {"processors": processors}
    if name == "mbr":
        fields["sampler"] = _sampler(settings)
        fields["utility"] = TextUtility.named(str(settings.get("utility", "chrf")))
    elif any(key.partition(".")[0] == "start" for key in settings):
        fields["seeds"] = (_inner("start", settings.get("start", "beam"), settings),)
    return _build(name, settings, **fields)


def setting_names(name: str) -> list[str]:
    """Every key that `make_decoder` takes for this decoder."""
    if name not in DECODERS:
        raise unknown_name("decoder", name, DECODERS)
    names = [*_own_names(name), "max_length", *ProcessorSettings.model_fields]
    if name == "mbr":
        names += ["utility", *_own_names("sample")]
    if inner := _INNER_KEY.get(name):
        names += [inner, *(f"{inner}.{key}" for each in _INNER for key in _own_names(each))]
    return list(dict.fromkeys([*names, *constraint_settings.KEYS]))


def _build(name: str, settings: Mapping[str, Any], **fields: Any) -> decoding.Decoder:
    """The decoder with those of `settings` that are its own."""
    for key, kind in _field_types(name).items():
        try:
            if key in settings:
                fields[key] = pydantic.TypeAdapter(kind).validate_python(settings[key])
        except pydantic.ValidationError as error:
            raise InputError(f"{key}={settings[key]}: {error.errors()[0]['msg']}.") from None
    if issubclass(DECODERS[name], decoding.RankingDecoder):
        terms = TermSettings.parse(_among(TermSettings.model_fields, settings)).terms()
        fields["terms"] = tuple(terms)
    with as_input_errors():
        return DECODERS[name](**fields)


def _inner(key: str, name: str, settings: Mapping[str, Any]) -> decoding.Decoder:
    if name not in _INNER:
        raise unknown_name(key, name, _INNER)
    own = {k.removeprefix(f"{key}."): v for k, v in settings.items() if k.startswith(f"{key}.")}
    for setting in own:
        if setting not in _own_names(name):
            raise InputError(f"{key}={name} has no setting '{setting}'. Set another {key}.")
    return _build(name, own)


def _sampler(settings: Mapping[str, Any]) -> decoding.Decoder:
    """Sampling's settings need no `sampler.` before them, and a beam gives all that it holds."""
    name = settings.get("sampler", "sample")
    defaults = _among(("samples", "epsilon"), vars(decoding.MBR().sampler))
    given = (defaults if name == "sample" else {}) | _among(_own_names("sample"), settings)
    dotted = {f"sampler.{key}": value for key, value in given.items()}
    sampler = _inner("sampler", name, dotted | dict(settings))
    if hasattr(sampler, "n_best") and "sampler.n_best" not in settings:
        return dataclasses.replace(sampler, n_best=sampler.rows)  # type: ignore[call-arg]
    return sampler


def _unknown_setting(name: str, key: str) -> InputError:
    if others := [other for other in DECODERS if key in setting_names(other)]:
        return InputError(
            f"'{key}' is not a setting of {name}. Decoders that have it: {', '.join(others)}."
        )
    return unknown_name(f"{name} setting", key, setting_names(name))


def _own_names(name: str) -> list[str]:
    ranks = issubclass(DECODERS[name], decoding.RankingDecoder)
    fields = [key for key in _field_types(name) if key != "max_length"]
    return [*fields, *(TermSettings.model_fields if ranks else ())]


@functools.cache
def _field_types(name: str) -> dict[str, Any]:
    fields = dataclasses.fields(DECODERS[name])  # type: ignore[arg-type]
    return {field.name: field.type for field in fields if field.name not in _NOT_TEXT}


def _among(keys: Collection[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in keys}
