"""Everything that decides what a run learns."""

from typing import Annotated, Any, Literal

from pydantic import Field

from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.vocabulary import VocabularySettings
from jaxgen.models.lstm.settings import ModelSettings
from jaxgen.settings import Settings, flatten

FORMAT_VERSION = 1
_FREE_TO_CHANGE = ("data.", "training.checkpoint_seconds")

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


class TrainingSettings(Settings):
    epochs: Annotated[Positive, Field(le=1e9)] = 8
    batch_tokens: Count = 1536
    accumulate: Count = 1
    shapes: Annotated[int, Field(ge=1, le=32)] = 5
    optimizer: Literal["muon", "adamw"] = "muon"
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


class ValidationSettings(Settings):
    every: Positive = 1  # epochs
    metric: str = "bleu"
    lowercase: bool = False
    language: str | None = None
    select_by: Literal["metric", "loss"] = "metric"
    patience: Count | None = 8


class RunConfig(Settings):
    format_version: Annotated[int, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    seed: Annotated[int, Field(ge=0)] = 0
    data: CorpusSettings = Field(default_factory=CorpusSettings)
    vocabulary: VocabularySettings = Field(default_factory=VocabularySettings)
    lengths: LengthSettings = Field(default_factory=LengthSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    init: InitSettings = Field(default_factory=InitSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)

    def decisive(self) -> dict[str, Any]:
        """What a run cannot change: all but how often it saves, and where its data is."""
        return {k: v for k, v in self.flat().items() if not k.startswith(_FREE_TO_CHANGE)}

    def given(self) -> dict[str, Any]:
        """The settings that were not left to their defaults."""
        return flatten(self.model_dump(mode="json", exclude_unset=True))
