"""A document, as the summarisers see it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

from jaxgen.data.texts import clean_text, clean_texts, items
from jaxgen.extractive.language import guess_language, stop_words
from jaxgen.extractive.segmentation import (
    SPEAKER,
    Unit,
    single_spaced,
    split_paragraphs,
    split_turns,
)
from jaxgen.metrics.words import words


@dataclass(frozen=True)
class Document:
    """Paragraphs of sentences. In a dialogue, the "sentences" are turns."""

    paragraphs: tuple[tuple[str, ...], ...]
    language: str
    is_dialogue: bool = False

    @classmethod
    def from_text(cls, text: str, language: str | None = None, unit: Unit = "auto") -> Self:
        text = clean_text(text, "the document")
        language = language or guess_language(text)
        turns = split_turns(text, unit)
        paragraphs = split_paragraphs(text, unit, language) if turns is None else [turns]
        return cls(_tidy(paragraphs), language, is_dialogue=turns is not None)

    @classmethod
    def from_sentences(
        cls, paragraphs: Iterable[Iterable[str]], language: str | None = None
    ) -> Self:
        """For text that is already split: a list of sentences for each paragraph."""
        tidy = _tidy(
            map(single_spaced, clean_texts(paragraph, "each paragraph"))
            for paragraph in items(paragraphs, "paragraphs")
        )
        opening = [sentence for paragraph in tidy[:20] for sentence in paragraph[:20]]
        return cls(tidy, language or guess_language(" ".join(opening)))

    @classmethod
    def join(cls, documents: Sequence[Self]) -> Self:
        """Several documents as one, in the language of the longest."""
        return cls(
            tuple(paragraph for document in documents for paragraph in document.paragraphs),
            max(documents, key=len).language if documents else "en",
            {document.is_dialogue for document in documents if len(document)} == {True},
        )

    def __len__(self) -> int:
        return len(self.sentences)

    @cached_property
    def sentences(self) -> list[str]:
        return list(chain.from_iterable(self.paragraphs))

    @cached_property
    def bodies(self) -> list[str]:
        """The sentences without speakers' names, which say nothing of the subject."""
        if not self.is_dialogue:
            return self.sentences
        return [
            turn[speaker.end() :] if (speaker := SPEAKER.match(turn)) else turn
            for turn in self.sentences
        ]

    @cached_property
    def words(self) -> list[list[str]]:
        return list(map(words, self.bodies))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(chain.from_iterable(self.words))

    @property
    def stop_words(self) -> frozenset[str]:
        return stop_words(self.language)


def _tidy(paragraphs: Iterable[Iterable[str]]) -> tuple[tuple[str, ...], ...]:
    stripped = (tuple(filter(None, map(str.strip, paragraph))) for paragraph in paragraphs)
    return tuple(filter(None, stripped))
