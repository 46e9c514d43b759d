"""From a run's settings and weights to its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from flax import nnx

from jaxgen.data.vocabulary import SentencePieceTokenizer
from jaxgen.errors import InputError
from jaxgen.models.new_transformer import NewTransformer
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.settings import TransformerSettings, UserModelSettings
from jaxgen.models.spec import ModelSpec
from jaxgen.models.transformer.config import TransformerConfig
from jaxgen.models.transformer.model import Transformer
from jaxgen.runs import code
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.runs.tokenizers import Tokenizers, Vocabularies

TrustCode = bool | str | type
"""Whether a run's own copy of its model's class may be run; or the class to use in its place."""

_SPECIAL_IDS = "pad_id", "bos_id", "eos_id"


def assemble_run(
    folder: RunFolder, weights: Mapping[str, Any], trust_code: TrustCode = False
) -> tuple[Any, Any, Any]:
    """The run's step model with these weights, and its source and target tokenizers."""
    tokenizers = folder.tokenizers()
    spec = spec_of_run(folder, tokenizers, trust_code)
    spec.check(weights, folder)
    return spec.for_decoding(weights), *tokenizers.vocabularies


def spec_of_run(folder: RunFolder, tokenizers: Tokenizers, trust_code: TrustCode) -> ModelSpec:
    is_named = not isinstance(trust_code, bool) and code.split(folder.config().model.kind)
    given = {"model.kind": trust_code} if is_named else {}
    settings = folder.settings(given, bool(trust_code), "model.") | given
    return model_spec(RunConfig.parse(settings), tokenizers.vocabularies, tokenizers.pretrained)


def model_spec(
    config: RunConfig, vocabularies: Vocabularies, pretrained: Pretrained | None = None
) -> ModelSpec:
    """It runs any code that the config names."""
    source_size, target_size = map(len, vocabularies)
    if pretrained:
        return ModelSpec(published.read_config(pretrained), source_size, target_size, _published)
    if isinstance(config.model, UserModelSettings):
        return ModelSpec(config.model, source_size, target_size, user_model(config.model))
    if isinstance(config.model, TransformerSettings):
        return ModelSpec(config.model, source_size, target_size, NewTransformer)
    return ModelSpec(config.model, source_size, target_size)


def _published(config: TransformerConfig, _source: int, _target: int, rngs: nnx.Rngs) -> Any:
    return Transformer(config, rngs)


def user_model(settings: UserModelSettings) -> "UserModel":
    cls = code.resolve(settings.kind)
    is_module = isinstance(cls, type) and issubclass(cls, nnx.Module)
    if not (is_module and hasattr(cls, "init") and hasattr(cls, "step")):
        raise InputError(
            f"{settings.kind} is not a model. Name a subclass of flax.nnx.Module with the methods "
            "init(source) and step(memory, state, token, position)."
        )
    model = UserModel(cls)
    model.arguments(settings)
    return model


@dataclass(frozen=True)
class UserModel:
    """Calls the user's class as a `ModelSpec` calls a constructor."""

    cls: type

    def arguments(self, settings: UserModelSettings) -> dict[str, Any]:
        return code.arguments_for(self.cls, settings.arguments, "model", skip=3)

    def __call__(self, settings: UserModelSettings, *sizes_and_rngs: Any) -> Any:
        model = self.cls(*sizes_and_rngs, **self.arguments(settings))
        ids = [getattr(model, name, None) for name in _SPECIAL_IDS]
        if ids != [getattr(SentencePieceTokenizer, name) for name in _SPECIAL_IDS]:
            raise InputError(
                f"{self.cls.__name__} must have the tokenizers' special ids. "
                "Add this line to the class: pad_id, bos_id, eos_id = 0, 1, 2"
            )
        return model
