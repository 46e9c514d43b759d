"""Each kind of model's settings, apart from the models so that checking them needs no jax."""

import json
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from jaxgen.models.lstm.settings import LSTMSettings, Size
from jaxgen.settings import Settings


class OpenSettings(Settings):
    """Settings for a class that is not loaded yet. Text that spells a JSON value is that value."""

    model_config = pydantic.ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, pydantic.JsonValue]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_text(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: _plain(value) for key, value in values.items()}

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}


class UserModelSettings(OpenSettings):
    kind: str
    joint_vocabulary: ClassVar[bool] = False


class TransformerSettings(Settings):
    """With no encoder layers it is a language model, which reads the source as its prompt."""

    kind: Literal["transformer"] = "transformer"
    width: Size = 128
    heads: Size = 4
    feedforward_size: Size | None = None  # twice the width
    encoder_layers: Annotated[int, pydantic.Field(ge=0, le=64)] = 3
    decoder_layers: Annotated[int, pydantic.Field(ge=1, le=64)] = 3
    embeddings: Literal["separate", "shared"] = "separate"
    tied_output: bool = True

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(
                f"model.width={self.width} does not give {self.heads} heads an even size each. "
                f"Choose a multiple of {2 * self.heads}."
            )
        return self

    @property
    def joint_vocabulary(self) -> bool:
        return self.embeddings == "shared" or not self.encoder_layers


class PretrainedSettings(Settings):
    """The model's own files say the rest."""

    kind: Literal["pretrained"] = "pretrained"
    joint_vocabulary: ClassVar[bool] = False


ModelSettings = LSTMSettings | TransformerSettings | PretrainedSettings | UserModelSettings
KINDS: dict[str, type[ModelSettings]] = {
    "lstm": LSTMSettings,
    "transformer": TransformerSettings,
    "pretrained": PretrainedSettings,
}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    try:
        return json.loads(value, parse_constant=str)
    except (TypeError, ValueError):
        return value
