"""Decoders by name, from settings given as text."""

from collections.abc import Iterable
from typing import Any

from jaxgen import decoding
from jaxgen.decoding.other_names import our_name
from jaxgen.decoding.searches.seeded import SeededDecoder
from jaxgen.errors import InputError, unknown_name
from jaxgen.generation import constraint_settings, fields, nesting
from jaxgen.generation.fields import Values
from jaxgen.generation.generator import Generator
from jaxgen.generation.mbr_utilities import TextUtility
from jaxgen.generation.nesting import DECODERS, build_decoder, nests, own_names
from jaxgen.generation.processor_settings import built_in_keys, built_in_parts, users_parts

Named = str | decoding.Decoder | type[decoding.Decoder]
"""One of `DECODERS`, `FILE.py:NAME`, `MODULE:NAME`, or the class or object itself."""

# If the user sets a key, the model's own default for its partner would contradict it.
_DISPLACES = {"rule": "stop", "top_p": "typical_p", "typical_p": "top_p"}
_LISTS = "allowed", "allowed_per_line"
# These constraints fix the form of a whole output, which a model's own masks could rule out.
_FORMS = "json_schema", "transducer", "regex", "regex_per_line", *_LISTS


def make_decoder(name: Named | None, settings: Values, generator: Generator) -> decoding.Decoder:
    """For instance `make_decoder("beam", {"width": "10", "min_length": "3"}, generator)`.

    The settings are laid over the model's own, and with no name the model chooses the decoder too.
    A value of None stands for the decoder's default.
    """
    defaults = generator.defaults if generator else {}
    name = name or _fitting(usual_decoder(defaults, settings), settings)
    part = _find(name)
    for key in settings:
        if not has_setting(part, key, settings):
            raise _unknown_setting(name, key, settings)
    settings = _given(_applicable(defaults, part, settings) | dict(settings))

    users = {
        role: [fields.build(*each, settings, generator) for each in parts]
        for role, parts in _users_parts(part, settings).items()
    }
    built_in = sorted(built_in_parts("processors", settings, generator), key=lambda p: p.stage)
    ready = nesting.inner_decoders(part, settings, generator) | _utility(part, settings)
    ready["processors"] = (
        *part.processors,
        *(each for each in built_in if each.stage <= 1),
        *constraint_settings.constraints_from(settings),
        *(each for each in built_in if each.stage > 1),
        *users["processors"],
    )
    return build_decoder(part, settings, generator, users["terms"], **ready)


def usual_decoder(defaults: Values, settings: Values) -> str:
    """The model's own, unless it would choose among a list's texts one piece at a time."""
    own = defaults.get("decoder", "beam")
    return "beam" if own in ("greedy", "sample") and any(map(settings.get, _LISTS)) else own


def check_run_defaults(defaults: Values) -> None:
    """Refuses before training what decoding would refuse after it."""
    settings = dict(defaults)
    try:
        make_decoder(settings.pop("decoder", "beam"), settings, None)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"In the settings decoding.*: {error}") from None


def setting_names(name: Named, settings: Values | None = None) -> list[str]:
    """The keys that `make_decoder` takes for this decoder, with the parts that `settings` name."""
    part, settings = _find(name), _given(settings or {})
    names = _undotted_names(part)
    names += [key for nest in nests(part) for key in nest.dotted_names(settings)]
    for parts in _users_parts(part, settings).values():
        names += [key for _, keys in parts for key in keys]
    return list(dict.fromkeys(names))


def has_setting(name: Named, key: str, settings: Values | None = None) -> bool:
    """A utility checks its own settings, `utility.KEY`, which `setting_names` cannot list."""
    return ("utility" if key.startswith("utility.") else key) in setting_names(name, settings)


def is_random(name: Named, settings: Values) -> bool:
    """Whether the seed can change an output, here or in a decoder that this one holds."""
    part = _find(name)
    held = [each for nest in nests(part) for each in nest.held(_given(settings))]
    return part.reads_key or any(is_random(each, {}) for each in held)


def unknown_setting(label: str, key: str, known: Iterable[str]) -> InputError:
    """Another tool's name for a setting is answered with ours, and any other with the nearest."""
    if ours := our_name(str(key).rpartition(".")[2]):
        return InputError(f"Unknown {label} setting '{key}'. Use {ours}.")
    return unknown_name(f"{label} setting", key, known)


def _find(name: Named) -> Any:
    return fields.find("decoder", name, decoding.Decoder, DECODERS)


def _given(settings: Values) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _fitting(usual: str, settings: Values) -> str:
    """The model's own decoder, unless the settings ask for a beam or for sampling."""
    names = usual, "beam", "sample"
    fit = (name for name in names if all(has_setting(name, key, settings) for key in settings))
    return next(fit, usual)


def _applicable(defaults: Values, part: Any, settings: Values) -> dict[str, Any]:
    """Those of the model's own settings that this decoder takes.

    A decoder object takes none. A user's class takes only processors, since its fields may mean
    something else by the same names. `max_length` is left to the generator, which can raise it.
    """
    if not isinstance(part, type):
        return {}
    own = own_names(part) if part in DECODERS.values() else []
    keys = {*built_in_keys("processors"), *own}
    keys -= {_DISPLACES.get(key) for key in settings}
    if "rule" not in own:  # The model's `stop` belongs to its rule.
        keys -= {"stop"}
    if issubclass(part, SeededDecoder):  # Its width is not that of a beam.
        keys -= {"width"}
    if any(settings.get(key) not in (None, "") for key in _FORMS):
        keys -= {"min_length", "no_repeated_ngrams"}
    if any(map(settings.get, _LISTS)) and not settings.keys() & {"rule", "length_penalty"}:
        # A length penalty would reward the text that can be split into the most pieces.
        defaults = {**defaults, "alpha": 0}
    return {key: value for key, value in defaults.items() if key in keys}


def _undotted_names(part: Any) -> list[str]:
    names = [*own_names(part), "max_length", *built_in_keys("processors"), "processors"]
    names += ["terms"] if fields.is_a(part, decoding.RankingDecoder) else []
    names += ["utility"] if fields.is_a(part, decoding.MBR) else []
    names += [key for nest in nests(part) for key in (nest.key, *nest.short_names)]
    return [*names, *constraint_settings.KEYS]


def _users_parts(part: Any, settings: Values) -> dict[str, list[tuple[Any, dict[str, str]]]]:
    found, taken = {}, set(_undotted_names(part))
    for role in ("processors", "terms"):
        found[role] = users_parts(role, settings, taken)
        taken |= {key for _, keys in found[role] for key in keys}
    return found


def _utility(part: Any, settings: Values) -> dict[str, Any]:
    is_set = any(key.partition(".")[0] == "utility" for key in settings)
    if not fields.is_a(part, decoding.MBR) or (part.utility and not is_set):
        return {}
    return {"utility": TextUtility.from_settings({"utility": part.utility or "chrf", **settings})}


def _unknown_setting(name: Named, key: str, settings: Values) -> InputError:
    label = name if isinstance(name, str) else fields.class_of(name).__name__
    if others := [other for other in DECODERS if has_setting(other, key)]:
        return InputError(
            f"'{key}' is not a setting of {label}. Decoders that have it: {', '.join(others)}."
        )
    return unknown_setting(label, key, setting_names(name, settings))
