"""From a document and a method to a summary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

import pydantic

from jaxgen.data.texts import clean_texts, items
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.extractive.document import Document
from jaxgen.extractive.kupiec import Kupiec
from jaxgen.extractive.language import check_language
from jaxgen.extractive.luhn import luhn
from jaxgen.extractive.oracle import oracle
from jaxgen.extractive.query import favour
from jaxgen.extractive.ranking import Ranking, best_first, last, lead, longest
from jaxgen.settings import Settings

Method = Literal["lead", "last", "longest", "luhn", "kupiec", "oracle"]
METHODS: tuple[str, ...] = get_args(Method)
_LUHN_OPTIONS = {"min_count", "max_count", "stop_words", "max_gap"}


class SummarySettings(Settings):
    method: Method = "luhn"
    n: int = pydantic.Field(3, ge=1)
    threshold: bool = False  # Kupiec's learned threshold sets the length, in place of `n`.
    query: str | None = None
    query_weight: float = pydantic.Field(1.0, ge=0)
    min_count: int = pydantic.Field(2, ge=1)
    max_count: int | None = pydantic.Field(None, ge=1)
    stop_words: bool = True
    max_gap: int = pydantic.Field(4, ge=0)

    @pydantic.field_validator("method", mode="before")
    @classmethod
    def _check_method(cls, method: str) -> str:
        if method not in METHODS:
            raise unknown_name("method", str(method), METHODS)
        return method

    @pydantic.model_validator(mode="after")
    def _check_options(self) -> Self:
        for name in self.model_dump(exclude_defaults=True):
            owner = "luhn" if name in _LUHN_OPTIONS else "kupiec" if name == "threshold" else None
            if owner not in (None, self.method):
                raise ValueError(f"{name} is an option of {owner}, not of {self.method}.")
        if self.threshold and "n" in self.model_fields_set:
            raise ValueError("Give either a number of sentences or the threshold, not both.")
        if self.max_count is not None and self.max_count < self.min_count:
            raise ValueError(f"max_count must be at least min_count, which is {self.min_count}.")
        return self


@dataclass(frozen=True)
class Summary:
    document: Document = field(repr=False)
    ranking: Ranking = field(repr=False)
    indices: list[int]  # Of the chosen sentences, in document order, from 0.

    @property
    def sentences(self) -> list[str]:
        return [self.document.sentences[index] for index in self.indices]

    @property
    def text(self) -> str:
        """A sentence a line."""
        return "\n".join(self.sentences)

    def explain(self) -> Iterator[dict[str, Any]]:
        """Every sentence of the document, with its score and the reason for it."""
        chosen = set(self.indices)
        for index, sentence in enumerate(self.document.sentences):
            yield {
                "index": index,
                "chosen": index in chosen,
                "score": self.ranking.scores[index],
                "reason": self.ranking.reason(index),
                "sentence": sentence,
            }


@dataclass(frozen=True)
class Summarizer:
    settings: SummarySettings
    model: Kupiec | None = None

    def __post_init__(self) -> None:
        if self.settings.method == "kupiec" and self.model is None:
            raise InputError(
                f"kupiec needs a classifier. Give {argument('model')}, or make one with "
                f"{argument('train_kupiec')}."
            )

    def __call__(self, document: Document, references: Sequence[str] = ()) -> Summary:
        settings = self.settings
        ranking, count = self._rank(document, references)
        if settings.query:
            ranking = favour(ranking, document, settings.query, settings.query_weight)
        order = best_first(ranking.scores)
        if settings.method in ("luhn", "kupiec"):  # Copies score alike, and add nothing.
            order = _copies_last(order, document.sentences)
        return Summary(document, ranking, sorted(order[: max(count, 1)]))

    def _rank(self, document: Document, references: Sequence[str]) -> tuple[Ranking, int]:
        """The sentences' scores, and how many sentences to take."""
        settings = self.settings
        match settings.method:
            case "luhn":
                return luhn(document, **settings.model_dump(include=_LUHN_OPTIONS)), settings.n
            case "kupiec":
                assert self.model is not None
                ranking, lowest = self.model.rank(document), self.model.threshold
                accepted = sum(score >= lowest for score in ranking.scores)
                return ranking, accepted if settings.threshold else settings.n
            case "oracle":
                if not references:
                    raise InputError(
                        f"oracle needs the true summary. Give {argument('references')}."
                    )
                ranking = oracle(document, references, settings.n)
                return ranking, sum(score > 0 for score in ranking.scores)
            case _:
                baseline = {"lead": lead, "last": last, "longest": longest}[settings.method]
                return baseline(document), settings.n


def _copies_last(order: list[int], sentences: list[str]) -> list[int]:
    best_copy = {sentences[index]: index for index in reversed(order)}
    return sorted(order, key=lambda index: best_copy[sentences[index]] != index)


def summarize(
    document: str | Document | Iterable[str],
    method: str = "luhn",
    *,
    references: str | Iterable[str] = (),
    model: Kupiec | None = None,
    language: str | None = None,
    **settings: Any,
) -> Summary:
    """Summarises a text, a file's lines, or several texts as one.

    `settings` are those of `SummarySettings`.
    """
    summarizer = Summarizer(SummarySettings.parse({"method": method, **settings}), model)
    if not isinstance(document, Document):
        texts = _texts(document, "document")
        language = language and check_language(language)
        document = Document.join([Document.from_text(text, language) for text in texts])
    return summarizer(document, _texts(references, "references"))


def _texts(given: str | Iterable[str], name: str) -> list[str]:
    """Lines that still have their line ends, as `open` gives them, are one text."""
    raw = [given] if isinstance(given, str) else list(items(given, name))
    texts = list(clean_texts(raw, name))
    are_lines = len(raw) > 1 and all(text.find("\n") == len(text) - 1 >= 0 for text in raw[:-1])
    return ["\n".join(texts)] if are_lines else texts
