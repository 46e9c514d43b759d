"""Kupiec, Pedersen and Chen 1995: naive Bayes decides whether a sentence belongs in the summary."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic

from jaxgen.data.lines import load_chunks
from jaxgen.data.output import open_output
from jaxgen.data.texts import clean_texts, one_or_many
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.extractive.document import Document
from jaxgen.extractive.features import PHRASES, VALUES, feature_values
from jaxgen.extractive.ranking import Ranking
from jaxgen.settings import Settings

_Count = Annotated[int, pydantic.Field(ge=0, le=2**53)]


class Kupiec(Settings):
    """The classifier is its counts of training sentences: outside summaries, then inside them."""

    format_version: Literal[1] = 1
    sentences: tuple[_Count, _Count]
    counts: dict[str, dict[str, tuple[_Count, _Count]]]  # By feature and value.
    phrases: tuple[str, ...] = PHRASES
    threshold: float = pydantic.Field(0.5, ge=0, le=1)

    @classmethod
    def train(
        cls,
        labelled: Iterable[tuple[Document, Sequence[bool]]],
        features: Sequence[str] = tuple(VALUES),
        phrases: Sequence[str] = PHRASES,
    ) -> Self:
        """Takes documents, each with a label for every sentence, in one pass."""
        features = list(dict.fromkeys(one_or_many(features)))
        phrases = list(clean_texts(one_or_many(phrases), "phrases"))
        for name in features or [""]:
            if name not in VALUES:
                raise unknown_name("feature", name, VALUES)
        seen: Counter[tuple[tuple[str, ...], bool]] = Counter()
        for document, labels in labelled:
            rows = feature_values(document, features, phrases)
            seen.update(zip(rows, map(bool, labels), strict=True))

        totals = [0, 0]
        counts = {name: {value: [0, 0] for value in VALUES[name]} for name in features}
        for (row, label), count in seen.items():
            totals[label] += count
            for name, value in zip(features, row, strict=True):
                counts[name][value][label] += count
        if not all(totals):
            raise InputError(
                f"The training corpus has {totals[1]} sentences in summaries and {totals[0]} "
                "outside them. It needs both: check its labels or abstracts."
            )
        model = cls.model_validate({"sentences": totals, "counts": counts, "phrases": phrases})
        return model.model_copy(update={"threshold": model._learn_threshold(seen)})

    def posterior(self, row: Sequence[str]) -> float:
        """P(in summary | features), with one added to every count of a feature's value."""
        outside, inside = self.sentences
        odds = (inside / outside) * math.prod(
            self._ratios[name][value] for name, value in zip(self.counts, row, strict=True)
        )
        return odds / (1 + odds)

    def rank(self, document: Document) -> Ranking:
        rows = feature_values(document, list(self.counts), self.phrases)
        posteriors = {row: self.posterior(row) for row in set(rows)}

        def reason(index: int) -> str:
            return ", ".join(
                f"{name}={value} x{self._ratios[name][value]:.2f}"
                for name, value in zip(self.counts, rows[index], strict=True)
            )

        return Ranking([posteriors[row] for row in rows], reason)

    def save(self, path: str | Path) -> None:
        with open_output(path) as out:
            out.write(self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.model_validate_json("".join(load_chunks(path)))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{key}: " for key in problem["loc"][:1])
            raise InputError(
                f"{path} is not a Kupiec model ({place}{problem['msg']}). "
                f"Make one with {argument('train_kupiec')}."
            ) from None

    @pydantic.model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not self.counts or not all(self.sentences):
            raise ValueError("it has no counts")
        for name, values in self.counts.items():
            if set(values) != set(VALUES.get(name, ["?"])):
                raise ValueError(f"feature '{name}' or its values are unknown")
        return self

    @cached_property
    def _ratios(self) -> dict[str, dict[str, float]]:
        """P(value | in summary) / P(value | not in summary)."""
        outside, inside = self.sentences
        return {
            name: {
                value: (yes + 1) / (inside + len(values)) * (outside + len(values)) / (no + 1)
                for value, (no, yes) in values.items()
            }
            for name, values in self.counts.items()
        }

    def _learn_threshold(self, seen: Counter[tuple[tuple[str, ...], bool]]) -> float:
        """The posterior that comes closest to accepting as many sentences as the summaries hold.

        That is where precision equals recall. The best F1 lies at summaries over twice too long.
        """
        ranked = sorted(
            ((self.posterior(row), count) for (row, _), count in seen.items()), reverse=True
        )
        posteriors, counts = zip(*ranked, strict=True)
        accepted = dict(zip(posteriors, itertools.accumulate(counts), strict=True))
        return min(accepted, key=lambda posterior: abs(accepted[posterior] - self.sentences[1]))
