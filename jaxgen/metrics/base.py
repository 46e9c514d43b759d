"""What every metric is: statistics for each segment, and a formula over their sums.

Everything else (corpus scores, intervals, paired tests) is arithmetic on those statistics.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxgen.data.texts import clean_text, clean_texts, items
from jaxgen.errors import InputError, unknown_name
from jaxgen.metrics.words import words

MAX_SEGMENT_CHARACTERS = 8_000_000

References = Sequence[Sequence[str]]
"""`references[i]` holds the references of segment i. Their number may vary."""

Statistics = Float[np.ndarray, "segments statistic"]
Totals = Float[np.ndarray, "*batch statistic"]
Scores = Float[np.ndarray, "*batch"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """One set of options serves all metrics; each metric reads those that concern it."""

    lowercase: bool = False
    language: str | None = None
    tokenizer: str | None = None
    rouge_stem: bool = True
    rouge_references: Literal["mean", "best"] = "mean"
    rouge_sentences: Literal["auto", "lines"] = "auto"
    bertscore_model: str | None = None
    bertscore_layer: int | None = None
    bertscore_idf: bool = False
    bertscore_prefix_space: bool = False

    def __post_init__(self) -> None:
        if self.rouge_references not in ("mean", "best"):
            raise unknown_name("rouge_references", self.rouge_references, ("mean", "best"))
        if self.rouge_sentences not in ("auto", "lines"):
            raise unknown_name("rouge_sentences", self.rouge_sentences, ("auto", "lines"))
        if self.language is not None:
            code = re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", self.language.lower())
            if not code:
                raise InputError(f"'{self.language}' is no language code. Write en, de, zh, ...")
            object.__setattr__(self, "language", code[1])


class Prepared(NamedTuple):
    """A metric's work on one test set."""

    signature: str
    measure: Callable[[Sequence[int], Sequence[str]], ArrayLike]
    """From segment numbers and a hypothesis for each, to one row of statistics for each."""


class Metric(ABC):
    higher_is_better = True
    decimals = 2
    max_words = 1_000_000
    """The longest segment accepted. Lower where the cost grows faster than the length."""

    def __init__(self, name: str, options: Options) -> None:
        self.name = name
        self.options = options

    @abstractmethod
    def prepare(self, references: References) -> Prepared:
        """Do the work that depends on the references alone."""

    @abstractmethod
    def score(self, totals: Totals) -> Scores:
        """The score of statistics summed over segments, for any leading axes."""

    def segment_scores(self, statistics: Statistics) -> Float[np.ndarray, " segments"]:
        return self.score(statistics)

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        """The parts of a corpus score that are worth showing beside it."""
        return {}

    def against(self, references: References) -> "Scorer":
        return Scorer(self, references)


class Scorer:
    """A metric bound to a test set. It counts each distinct hypothesis of a segment once."""

    def __init__(self, metric: Metric, references: References) -> None:
        self.metric = metric
        self.references = clean_references(references)
        if not self.references:
            raise InputError("There is nothing to score: the references are empty.")
        self._check_lengths("reference", [max(texts, key=len) for texts in self.references])
        self.signature, self._measure = metric.prepare(self.references)
        self._seen: dict[tuple[int, str], np.ndarray] = {}

    def statistics(self, hypotheses: Iterable[str]) -> Statistics:
        hypotheses = clean_hypotheses(hypotheses)
        if len(hypotheses) != len(self.references):
            raise InputError(
                f"There are {len(hypotheses):,} hypotheses but references for "
                f"{len(self.references):,} segments. references[i] lists those of hypothesis i."
            )
        self._check_lengths("hypothesis", hypotheses)
        new = [pair for pair in enumerate(hypotheses) if pair not in self._seen]
        if new:
            rows = np.asarray(self._measure(*zip(*new, strict=True)), np.float64)
            self._seen.update(zip(new, rows, strict=True))
        return np.array([self._seen[pair] for pair in enumerate(hypotheses)])

    def corpus_score(self, hypotheses: Iterable[str]) -> float:
        return float(self.metric.score(self.statistics(hypotheses).sum(0)))

    def _check_lengths(self, kind: str, texts: Sequence[str]) -> None:
        limit = self.metric.max_words
        for number, text in enumerate(texts, 1):
            if len(text) > MAX_SEGMENT_CHARACTERS:
                raise InputError(
                    f"Segment {number} has a {kind} over the limit of "
                    f"{MAX_SEGMENT_CHARACTERS:,} characters. Split it into shorter segments."
                )
            if len(text) > limit and (length := max(len(text.split()), len(words(text)))) > limit:
                raise InputError(
                    f"Segment {number} has a {kind} of {length:,} words, and {self.metric.name} "
                    f"takes {limit:,} at most. Split it into shorter segments."
                )


def clean_hypotheses(hypotheses: Iterable[str], name: str = "hypotheses") -> list[str]:
    _refuse_dictionary(hypotheses, name)
    return list(clean_texts(hypotheses, name))


def clean_references(references: Iterable[Any]) -> list[list[str]]:
    """Each segment's references, from one text or several. A segment of blanks keeps one."""
    _refuse_dictionary(references, "references")
    return [_present(texts, i) for i, texts in enumerate(items(references, "references"))]


def _present(references: Any, segment: int) -> list[str]:
    """A blank, None or NaN is a missing reference."""
    name = f"references[{segment}]"
    _refuse_dictionary(references, name)
    if isinstance(references, str | bytes) or not isinstance(references, Iterable):
        given = [clean_text(references, name)]
    elif not (given := list(items(references, name))):
        raise InputError(f"Segment {segment + 1} has no reference. Give it one, or leave it out.")
    known = (text for text in given if not (text is None or _is_nan(text)))
    return [text for text in clean_texts(known, name) if text and not text.isspace()] or [""]


def _refuse_dictionary(texts: object, name: str) -> None:
    """Other tools take texts by their ids, and here the ids would be scored."""
    if isinstance(texts, Mapping):
        raise InputError(f"Give {name} as a list, not a dict, whose keys would be scored.")


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


def reference_count(references: References) -> int | str:
    """The `nrefs` of a signature, spelt as sacreBLEU spells it."""
    counts = set(map(len, references))
    return counts.pop() if len(counts) == 1 else "var"


def signature(references: References, **fields: object) -> str:
    fields = {"nrefs": reference_count(references)} | fields
    return "|".join(f"{key}:{value}" for key, value in fields.items())


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """Division that gives 0 where the denominator is 0."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.inf, denominator))


class MeanF1(Metric):
    """The mean of segments' F1. The statistics are F1, precision, recall and the number 1."""

    def score(self, totals: Totals) -> Scores:
        return totals[..., 0] / totals[..., 3]

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        return {"precision": float(totals[1] / totals[3]), "recall": float(totals[2] / totals[3])}
