"""Processors and objective terms, from settings given as text."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from jaxgen import decoding
from jaxgen.errors import InputError
from jaxgen.generation.generator import Generator
from jaxgen.generation.loading import load
from jaxgen.settings import Settings


class TermSettings(Settings):
    """A term given as 0 stays in the search, so that a sweep through 0 compiles once."""

    word_reward: Annotated[float, Field(ge=-1e6, le=1e6)] | None = None
    coverage: Annotated[float, Field(ge=0, le=1e6)] | None = None
    squared_surprisal: Annotated[float, Field(ge=0, le=1e6)] | None = None

    def terms(self) -> Iterator[decoding.Term]:
        if self.word_reward is not None:
            yield decoding.WordReward(reward=self.word_reward)
        if self.coverage is not None:
            yield decoding.Coverage(weight=self.coverage)
        if self.squared_surprisal is not None:
            yield decoding.SquaredSurprisal(weight=self.squared_surprisal)


class ProcessorSettings(Settings):
    min_length: Annotated[int, Field(ge=0, le=32_768)] | None = None
    no_repeated_ngrams: Annotated[int, Field(ge=0, le=64)] = 0
    repetition_penalty: Annotated[float, Field(ge=1, le=1e6)] | None = None
    banned_tokens: str = ""
    prefix: Annotated[str, Field(max_length=32_768)] = ""
    fusion: str | None = None
    fusion_weight: Annotated[float, Field(ge=-1000, le=1000)] = 0.3

    def processors(self, generator: Generator) -> Iterator[decoding.Processor]:
        if self.min_length is not None:
            yield decoding.MinLength(length=self.min_length)
        if self.no_repeated_ngrams:
            yield decoding.NoRepeatedNgrams(size=self.no_repeated_ngrams)
        if self.repetition_penalty is not None:
            yield decoding.RepetitionPenalty(penalty=self.repetition_penalty)
        if self.banned_tokens:
            yield decoding.BannedTokens(_piece_ids(self.banned_tokens.split(), generator))
        if self.prefix:
            yield decoding.ForcedPrefix(_prefix_ids(self.prefix, generator))
        if self.fusion:
            model = _fusion_model(self.fusion, generator)
            yield decoding.ShallowFusion(model=model, weight=self.fusion_weight)
        elif "fusion_weight" in self.model_fields_set:
            raise InputError("fusion_weight has no effect without a second run. Set fusion=RUN.")


def _piece_ids(pieces: list[str], generator: Generator) -> list[int]:
    ids = {piece: index for index, piece in enumerate(generator.target.pieces)}
    for piece in pieces:
        if piece not in ids:
            raise InputError(
                f"banned_tokens: '{piece}' is not a piece of the target vocabulary, where ▁ "
                "stands for a space. To ban whole words, set banned=WORD|WORD."
            )
    return [ids[piece] for piece in pieces]


def _prefix_ids(prefix: str, generator: Generator) -> list[int]:
    target, words = generator.target, prefix.split()
    for word, ids in zip(words, target.encode(words), strict=True):
        if target.unknown_id in ids:
            raise InputError(f"prefix: the target vocabulary cannot spell '{word}'. Leave it out.")
    return target.encode([prefix])[0][:-1]


def _fusion_model(run: str, generator: Generator) -> decoding.StepModel:
    other = load(run)
    for side in ("source", "target"):
        if getattr(other, side).pieces != getattr(generator, side).pieces:
            raise InputError(
                f"fusion={run} has another {side} vocabulary than the run being decoded. "
                "Train both on the same data and vocabulary settings."
            )
    return other.model
