"""The options of the built-in metrics."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from jaxgen.errors import InputError, unknown_name


@dataclass(frozen=True, kw_only=True)
class Options:
    """One set of options serves all metrics; each metric reads those that concern it."""

    lowercase: bool = False
    language: str | None = None
    tokenizer: str | None = None
    rouge_stem: bool = True
    rouge_references: Literal["mean", "best"] = "mean"
    rouge_sentences: Literal["auto", "lines"] = "auto"
    bertscore_model: str | None = None
    bertscore_layer: int | None = None
    bertscore_idf: bool = False
    bertscore_prefix_space: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """Any value may be given as text."""
        kinds = {field.name: field.type for field in dataclasses.fields(cls)}
        for key in given.keys() - kinds.keys():
            raise unknown_name("metric option", key, kinds)
        changed = {key: value for key, value in given.items() if value != getattr(cls, key)}
        return cls(**{key: typed(kinds[key], key, value) for key, value in changed.items()})

    def __post_init__(self) -> None:
        if self.language is not None:
            code = re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", self.language.lower())
            if not code:
                raise InputError(f"'{self.language}' is no language code. Write en, de, zh, ...")
            object.__setattr__(self, "language", code[1])

    @property
    def case(self) -> str:
        """As a signature spells it."""
        return "lc" if self.lowercase else "mixed"


def typed(kind: Any, name: str, value: Any) -> Any:
    """Text as a value of that type. Any other value is taken as it is."""
    if not isinstance(value, str):
        return value
    import pydantic  # It is slow to import, and most calls give no text.

    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError as error:
        raise InputError(f"{name}={value:.80}: {error.errors()[0]['msg']}.") from None
