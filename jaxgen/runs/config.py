"""Everything that decides what a run learns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.prompts import TextFormat
from jaxgen.data.vocabulary import VocabularySettings
from jaxgen.errors import InputError, unknown_name
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.settings import KINDS, ModelSettings, OpenSettings, UserModelSettings
from jaxgen.runs import code
from jaxgen.settings import Settings, flatten

FORMAT_VERSION = 3
CODE_KEYS = ("model.kind", "training.loss", "validation.metric")  # Each may name the user's code.
LOSSES = ("cross-entropy", "r-drop", "distillation")
FREE_TO_CHANGE = ("data.", "decoding.", "training.checkpoint_seconds", "training.keep_checkpoints")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
TokenCount = Annotated[int, Field(ge=2, le=65536)]


class LengthSettings(Settings):
    """In tokens, with the end token. Longer pairs are skipped, unless sources are to be cut."""

    max_source: TokenCount = 512
    max_target: TokenCount = 256
    truncate_source: bool = False


class InitSettings(Settings):
    """Where the first weights come from, if they are not to be random."""

    run: str | None = None
    source_vectors: str | None = None
    target_vectors: str | None = None

    @property
    def published(self) -> str | None:
        """The NAME of `run=hf:NAME`."""
        return self.run[3:] if self.run and self.run.startswith("hf:") else None

    @property
    def parent(self) -> str | None:
        """The folder, if `run` names one."""
        return self.run if self.published is None else None

    @field_validator("run")
    @classmethod
    def _check_run(cls, run: str | None) -> str | None:
        if run == "hf:":
            raise ValueError("init.run=hf: needs a name or a folder, as in hf:google-t5/t5-small.")
        return run


class TrainingSettings(Settings):
    loss: str = "cross-entropy"
    epochs: Annotated[Positive, Field(le=1e9)] = 8
    batch_tokens: Count = 1536
    accumulate: Count = 1
    ensemble: Annotated[int, Field(ge=1, le=64)] = 1
    shapes: Annotated[int, Field(ge=1, le=32)] = 5
    optimizer: Literal["muon", "adamw", "adafactor"] = "muon"
    learning_rate: Positive = 0.008
    schedule: Literal["linear", "cosine", "inverse-sqrt", "constant"] = "linear"
    warmup_steps: Annotated[int, Field(ge=0)] = 50
    weight_decay: Annotated[float, Field(ge=0)] = 0.25
    clip_norm: Positive = 1.0
    dropout: Share = 0.1
    label_smoothing: Share = 0.1
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    log_every: Count = 50
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60
    keep_checkpoints: Count = 2

    @field_validator("loss")
    @classmethod
    def _check_loss(cls, name: str) -> str:
        if name not in LOSSES and not code.split(name):
            raise unknown_name("loss", name, (*LOSSES, "FILE.py:NAME"))
        return name


class ValidationSettings(Settings):
    every: Positive = 1  # epochs
    size: Count | None = None  # the most sources to decode, and pairs to score
    metric: str = "bleu"
    lowercase: bool = False
    language: str | None = None
    select_by: Literal["metric", "loss"] = "metric"
    patience: Count | None = 8


class DecodingSettings(Settings):
    """What a run decodes with unless it is told otherwise. None can name code or a file."""

    decoder: Literal["beam", "greedy", "sample"] | None = None
    width: int | None = None
    alpha: float | None = None
    length_penalty: str | None = None
    rule: str | None = None
    stop: str | None = None
    word_reward: float | None = None
    coverage: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    no_repeated_ngrams: int | None = None
    repetition_penalty: float | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None

    @property
    def chosen(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class RunConfig(Settings):
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    seed: Annotated[int, Field(ge=0)] = 0
    data: CorpusSettings = Field(default_factory=CorpusSettings)
    vocabulary: VocabularySettings = Field(default_factory=VocabularySettings)
    lengths: LengthSettings = Field(default_factory=LengthSettings)
    text: TextFormat = Field(default_factory=TextFormat)
    model: ModelSettings = Field(default_factory=LSTMSettings)
    init: InitSettings = Field(default_factory=InitSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    loss: OpenSettings = Field(default_factory=lambda: OpenSettings.parse({}))
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    decoding: DecodingSettings = Field(default_factory=DecodingSettings)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """It runs none of the code that the settings name."""
        return super().parse(with_names(flatten(values)))

    @classmethod
    def keys_allowed_with(cls, given: Mapping[str, Any]) -> list[str]:
        kind = _model_settings(given.get("model.kind"))
        open_groups = ("loss", "model") if kind is UserModelSettings else ("loss",)
        return [
            *(key for key in cls.dotted_keys() if key != "model"),
            *(f"model.{key}" for key in kind.dotted_keys()),
            *(key for key in given if key.rpartition(".")[0] in open_groups),
        ]

    @field_validator("model", mode="before")
    @classmethod
    def _of_its_kind(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return _model_settings(values.get("kind")).model_validate(values)

    @model_validator(mode="after")
    def _check_joint(self) -> Self:
        both = {"decompose_source", "decompose_target"} <= self.vocabulary.model_fields_set
        differ = self.vocabulary.decompose_source != self.vocabulary.decompose_target
        if self.model.joint_vocabulary and both and differ:
            raise ValueError(
                "This model has one vocabulary for both sides. "
                "Give vocabulary.decompose_source and vocabulary.decompose_target one value."
            )
        return self

    @property
    def teacher(self) -> str | None:
        teacher = self.loss.arguments.get("teacher")
        return None if teacher is None else str(teacher)

    def decisive(self) -> dict[str, Any]:
        """What a run cannot change: all but how it saves and decodes, and where its data is."""
        return {k: v for k, v in self.flat().items() if not k.startswith(FREE_TO_CHANGE)}

    def given(self) -> dict[str, Any]:
        """The settings that were not left to their defaults."""
        return flatten(self.model_dump(mode="json", exclude_unset=True))


def with_names(values: Mapping[str, Any]) -> dict[str, Any]:
    """Flat settings in which names stand for objects. A loss also gives its fields."""
    named = {key: value for key, value in values.items() if (key, value) != ("loss", None)}
    named |= {key: str(value) for key, value in named.items() if isinstance(value, Path)}
    is_published = str(named.get("init.run")).startswith("hf:")
    if is_published and (kind := named.setdefault("model.kind", "pretrained")) != "pretrained":
        raise InputError(f"{named['init.run']} is the model. Leave out model.kind={kind}.")
    for key in CODE_KEYS:
        part: Any = named.get(key)
        if callable(part) or hasattr(part, "against"):
            if key == "training.loss" and not isinstance(part, type):
                named = flatten({"loss": vars(part)}) | named
                part = part if hasattr(part, "__name__") else type(part)
            is_built_in = part.__module__.startswith("jaxgen.") and hasattr(part, "name")
            named[key] = part.name if is_built_in else code.name_of(part)
    return named


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Flat settings. Another model or loss does without the settings of the one it replaces."""
    base, changes = with_names(base), with_names(changes)
    for key, group, default in (
        ("model.kind", "model.", "lstm"),
        ("training.loss", "loss.", LOSSES[0]),
    ):
        old = base.get(key, default)
        if len({str(name).rpartition(":")[2] for name in (old, changes.get(key, old))}) > 1:
            base = {name: value for name, value in base.items() if not name.startswith(group)}
    return base | changes


def _model_settings(kind: object) -> type[ModelSettings]:
    if code.split(kind):
        return UserModelSettings
    if (kind := str(kind or "lstm")) not in KINDS:
        raise unknown_name("kind of model", kind, (*KINDS, "FILE.py:NAME"))
    return KINDS[kind]
