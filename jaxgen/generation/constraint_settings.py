"""Constraints on the output, from settings given as text."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from jaxgen.constraints import (
    Banned,
    Constraint,
    JsonSchema,
    OneOf,
    PerLine,
    Phrases,
    Regex,
    Transducer,
)
from jaxgen.data.lines import load_lines
from jaxgen.errors import InputError, arguments_spelt
from jaxgen.settings import Settings


class ConstraintSettings(Settings):
    """Texts are separated by `|` in a value, and by a tab in a line of a `_per_line` file."""

    regex: str | None = None
    phrases: str | None = None
    banned: str | None = None
    allowed: Path | None = None
    json_schema: Path | None = None
    regex_per_line: Path | None = None
    phrases_per_line: Path | None = None
    banned_per_line: Path | None = None
    allowed_per_line: Path | None = None
    share_beam: bool = True
    transducer: Path | None = None
    transducer_symbols: Path | None = None
    transducer_units: Literal["words", "characters"] = "words"
    transducer_weight: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    model_weight: Annotated[float, Field(ge=0, le=1)] = 1.0
    constraint_encoding: str = "utf-8-sig"


KEYS = tuple(ConstraintSettings.model_fields)
_OF_TRANSDUCER = ("transducer_symbols", "transducer_units", "transducer_weight", "model_weight")


def constraints_from(settings: Mapping[str, Any]) -> tuple[Constraint, ...]:
    """The constraints that the `KEYS` among these settings ask for."""
    own = {key: value for key, value in settings.items() if key in KEYS and value is not None}
    for key in _OF_TRANSDUCER:
        if key in own and "transducer" not in own:
            raise InputError(f"{key} has no effect without a transducer. Set transducer=FILE.")
    # From Python a schema may be a dictionary or a model, which would not parse as a setting.
    given = [] if isinstance(own.get("json_schema", ""), str | Path) else [own.pop("json_schema")]
    # `encoding` is the sources', and would not help with these files.
    with arguments_spelt({"encoding": "-s constraint_encoding"}.get):
        return (*map(JsonSchema, given), *_constraints(ConstraintSettings.parse(own)))


def _constraints(settings: ConstraintSettings) -> Iterator[Constraint]:
    share, encoding = settings.share_beam, settings.constraint_encoding
    makers: dict[str, Callable[[str, str], Any]] = {
        "regex": lambda text, _: Regex(text, share_beam=share),
        "phrases": lambda text, mark: Phrases(text.split(mark), share_beam=share),
        "banned": lambda text, mark: Banned(text.split(mark)),
        "allowed": lambda text, mark: OneOf(map(str.rstrip, text.split(mark))),
    }
    for key in ("regex", "phrases", "banned"):
        if text := getattr(settings, key):
            yield makers[key](text, "|")
    if settings.allowed:
        # An unseen space at a label's end would be scored as one more token, and printed.
        texts = [text.rstrip() for text in load_lines(settings.allowed, encoding)]
        if not any(texts):
            raise InputError(f"{settings.allowed} is empty. Write one allowed output a line.")
        yield OneOf(texts)
    if settings.json_schema:
        yield JsonSchema(settings.json_schema, encoding=encoding)
    for key, make in makers.items():
        if path := getattr(settings, f"{key}_per_line"):
            yield PerLine(_read_each(path, encoding, make), name=str(path))
    if settings.transducer:
        yield Transducer.read(
            settings.transducer,
            symbols=settings.transducer_symbols,
            encoding=encoding,
            units=settings.transducer_units,
            weight=settings.transducer_weight,
            model_weight=settings.model_weight,
        )


def _read_each(path: Path, encoding: str, make: Callable[[str, str], Any]) -> Iterator[Any]:
    """A space that opens a line stays, since a language model's output opens with one."""
    for line, text in enumerate(map(str.rstrip, load_lines(path, encoding)), 1):
        try:
            yield make(text, "\t") if text else None
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
