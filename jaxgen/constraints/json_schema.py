"""The constraint that an output is JSON that fits a schema."""

import functools
import json
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pydantic

from jaxgen.console import log
from jaxgen.constraints import limits
from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.kinds import Constraint
from jaxgen.constraints.machines import substitute
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.constraints.spelling import Speller
from jaxgen.data.lines import file_name, load_chunks
from jaxgen.decoding.part import static
from jaxgen.errors import InputError

if TYPE_CHECKING:
    from jaxgen.constraints.json_values import Value

_MOST_EXTRA_ROOM = 512
_TOKENS_A_PIECE = 2.5  # JSON's tokens are about this many times shorter than the average piece


class JsonSchema(Constraint):
    """The output is JSON that is valid under the schema, on one line.

    The schema is the name of a file, a dictionary or a pydantic model. One that has a keyword that
    cannot be enforced is refused.
    """

    text: str = static()

    def __init__(
        self,
        schema: str | os.PathLike | Mapping[str, Any] | type[pydantic.BaseModel],
        *,
        encoding: str = "utf-8-sig",
    ) -> None:
        name, text = "The JSON schema", None
        if isinstance(schema, str | os.PathLike):
            path = os.fspath(schema)
            chunks = load_chunks(path, encoding, limits.SCHEMA_CHARACTERS, "Name a JSON Schema.")
            name, text = file_name(path), "".join(chunks)
        elif isinstance(schema, type) and issubclass(schema, pydantic.BaseModel):
            name, schema = schema.__name__, schema.model_json_schema()
        try:
            content = schema if text is None else json.loads(text)
            self._set("text", json.dumps(content, allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON: {error}.") from None
        try:
            _value(self.text)  # A bad schema is refused here, not in the middle of a file.
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        except RecursionError:
            raise InputError(f"{name} is nested too deeply. Flatten it.") from None

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        # A prompt ends without a space, so a language model tends to open with one.
        opening = regex_acceptor("V" if speller.drops_opening_space else " ?V")
        return [substitute([opening], {"V": _value(self.text).acceptor})]

    def extra_room(self, speller: Speller) -> int:
        tokens = _value(self.text).usual_length * min(1, _TOKENS_A_PIECE / speller.mean_length)
        return min(math.ceil(tokens), _MOST_EXTRA_ROOM)

    def check_vocabulary(self, speller: Speller, has_output: bool) -> None:
        literals = _value(self.text).literals
        lacking = ", ".join(sorted(repr(each) for each in literals if not speller.has(each))[:12])
        if not has_output:
            cause = f"has no {lacking}" if lacking else "lacks the pieces"
            raise InputError(
                f"The model can write nothing that fits the JSON schema: its vocabulary {cause}. "
                "Use a model whose pieces cover all bytes, or one trained on such JSON."
            )
        if lacking:
            log.warning(
                "The model's vocabulary has no %s, so parts of the schema go unused.", lacking
            )


@functools.lru_cache(maxsize=8)
def _value(text: str) -> "Value":
    # Their libraries are slow to import, and most commands never meet a schema.
    from jaxgen.constraints.json_values import value_of
    from jaxgen.constraints.schema_keywords import simplified

    value = value_of(simplified(json.loads(text)))
    if value is None:
        raise InputError("no value fits it. Look for keywords that contradict each other.")
    return value
