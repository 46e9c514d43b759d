"""Each kind of model's settings, apart from the models so that checking them needs no jax."""

import json
from typing import Any, ClassVar, Literal

import pydantic

from jaxgen.models.lstm.settings import LSTMSettings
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


class PretrainedSettings(Settings):
    """The model's own files say the rest."""

    kind: Literal["pretrained"] = "pretrained"
    joint_vocabulary: ClassVar[bool] = False


ModelSettings = LSTMSettings | PretrainedSettings | UserModelSettings
KINDS: dict[str, type[ModelSettings]] = {"lstm": LSTMSettings, "pretrained": PretrainedSettings}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    try:
        return json.loads(value, parse_constant=str)
    except (TypeError, ValueError):
        return value
