"""What a model reads around each source: a template, a chat's markup, and its languages."""

import datetime
import json
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import pydantic

from jaxgen.errors import InputError, argument
from jaxgen.settings import Settings

SLOT = "{source}"


class TextFormat(Settings):
    """A template is filled first, and its result is the user's message in a chat."""

    template: str | None = None
    chat: bool = False
    source_language: str | None = None
    target_language: str | None = None

    @pydantic.field_validator("template")
    @classmethod
    def _has_a_slot(cls, template: str | None) -> str | None:
        if template is not None and SLOT not in template:
            raise ValueError(
                f"{argument('template')} has no {SLOT}, so every line would give the same. "
                f"Write it as in 'Summarize: {SLOT}'."
            )
        return template


class Prompted:
    """A vocabulary that puts each text through `wrap` before it encodes it."""

    def __init__(self, vocabulary: Any, wrap: Callable[[str], str]) -> None:
        self._vocabulary, self._wrap = vocabulary, wrap

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_vocabulary"), name)

    def __len__(self) -> int:
        return len(self._vocabulary)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self._vocabulary.encode(list(map(self._wrap, texts)))


def with_template(vocabulary: Any, template: str | None) -> Any:
    """Only `{source}` is replaced, so other braces are text."""
    if template is None:
        return vocabulary
    return Prompted(vocabulary, lambda source: template.replace(SLOT, source))


def chat_prompt(template: str, special_tokens: dict[str, str], model: str) -> Callable[[str], str]:
    """From a user's message to the prompt for the reply. The template runs in Jinja's sandbox."""
    import jinja2.sandbox

    def refuse(cause: object) -> NoReturn:
        raise InputError(
            f"The chat template of {model} failed: {cause}. "
            f"Write the prompt yourself with {argument('template')}."
        ) from None

    # Published templates count on transformers' options and helpers.
    sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False} | options
    )
    helpers = {"raise_exception": refuse, "strftime_now": datetime.datetime.now().strftime}
    try:
        compiled = sandbox.from_string(template, special_tokens | helpers)
    except jinja2.TemplateError as error:
        refuse(error)

    def prompt(message: str) -> str:
        messages = [{"role": "user", "content": message}]
        try:
            return compiled.render(messages=messages, add_generation_prompt=True, tools=None)
        except (jinja2.TemplateError, ArithmeticError, TypeError, RecursionError) as error:
            refuse(error)

    return prompt
