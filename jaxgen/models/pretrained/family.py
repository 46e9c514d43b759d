"""A family of published models: what its config means, and what its weights are called."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import pydantic

from jaxgen.errors import InputError

Size = Annotated[int, pydantic.Field(gt=0, le=10_000_000)]
Depth = Annotated[int, pydantic.Field(gt=0, le=1000)]
Id = pydantic.NonNegativeInt
Names = Mapping[str, str | tuple[str, ...]]

_OUR_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "silu": "silu", "swish": "silu"}
Activation = Annotated[
    Literal["relu", "gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "silu", "swish"],
    pydantic.AfterValidator(lambda name: _OUR_ACTIVATIONS.get(name, "gelu_tanh")),
    pydantic.Field(validate_default=True),
]


class TableNames(NamedTuple):
    """The names of the token embeddings. A file keeps tied ones under any of them."""

    shared: str
    encoder: str | None = None
    decoder: str | None = None
    output: str = "lm_head"


class Entries(pydantic.BaseModel, frozen=True, defer_build=True):
    """Those entries of a JSON file that matter. A value outside its type is not supported."""

    @classmethod
    def parse(cls, entries: Mapping[str, Any], place: str) -> Self:
        try:
            return cls.model_validate(entries)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = ".".join(part for part in map(str, first["loc"]) if part.isidentifier())
            if first["type"] == "value_error":
                cause = str(first["ctx"]["error"])
            elif first["type"] == "missing":
                cause = f"{key} is missing"
            else:
                cause = f"{key}={first['input']!r:.80} is not supported. {first['msg']}"
            raise InputError(f"{place}: {cause}.") from None


class Family(Entries, frozen=True):
    """A subclass's fields are the entries of config.json, with transformers' defaults.

    Attributes:
        PREFIX: What opens the names of the model's body. A file may leave it out.
        NAMES: For each of our layers, theirs, or the several that ours joins. `{stack}` is
            `encoder` or `decoder`, and `{n}` a layer's number.
        TRANSPOSED: Their matrices are `[inputs, outputs]`.
    """

    ARCHITECTURES: ClassVar[tuple[str, ...]]
    PREFIX: ClassVar[str] = "model."
    TABLES: ClassVar[TableNames]
    NAMES: ClassVar[Names]
    TRANSPOSED: ClassVar[bool] = False

    tie_word_embeddings: bool = True
    share_encoder_decoder_embeddings: bool = True
    bos_token_id: Id | None = None
    eos_token_id: Id | list[Id] | None = None
    decoder_start_token_id: Id | None = None
    dropout: float = 0.1
    quantization_config: None = None

    def layers(self) -> dict[str, Any]:
        """The fields of `TransformerConfig`, but for its tied tables and its special ids."""
        raise NotImplementedError

    def names(self) -> Names:
        return self.NAMES

    def plain_name(self, name: str) -> str:
        """Without what differs between the files of one family."""
        return name.removeprefix(self.PREFIX)

    def saved_names(self, weight: str) -> tuple[str, ...]:
        """Their names for one of our weights. The tables of tokens are in `TABLES`."""
        layer, _, kind = weight.rpartition("/")
        stack, number = layer.partition("/")[0], "".join(re.findall(r"\d+", layer))
        key, names = re.sub(r"\d+", "{n}", layer), self.names()
        theirs = names.get(key) or names[key.replace(stack, "{stack}", 1)]
        suffix = "bias" if kind == "bias" else "weight"
        return tuple(
            f"{self.PREFIX}{name.format(stack=stack, n=number)}.{suffix}"
            for name in ([theirs] if isinstance(theirs, str) else theirs)
        )


def joined(prefix: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{prefix}.{name}" for name in names)
