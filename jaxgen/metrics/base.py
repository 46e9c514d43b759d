"""What every metric is: statistics for each segment, and a formula over their sums.

Everything else (corpus scores, intervals, paired tests) is arithmetic on those statistics.
"""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxgen.data.lines import compose
from jaxgen.errors import InputError, argument
from jaxgen.metrics.options import Options
from jaxgen.metrics.segments import (
    Missing,
    NBest,
    Outputs,
    References,
    clean_lists,
    clean_references,
    clean_sources,
)
from jaxgen.metrics.words import words

MAX_SEGMENT_CHARACTERS = 8_000_000

Statistics = Float[np.ndarray, "segments statistic"]
Sums = Float[np.ndarray, "*batch statistic"]
ScoreArray = Float[np.ndarray, "*batch"]
PairScores = Float[np.ndarray, "candidates references"]
Measure = Callable[[Sequence[tuple[int, Any]]], Statistics]
"""From pairs of a segment's number and a hypothesis, to a row for each."""


class SegmentMeasure(NamedTuple):
    """How a metric measures outputs on one test set."""

    signature: str
    measure: Callable[[Sequence[int], Sequence[str]], ArrayLike]
    """From segment numbers and a hypothesis for each, to one row of statistics for each."""


class Metric:
    """Subclasses give `statistics`, or `prepare` if work on the references can be shared.

    For reference aggregation in MBR they may add `aggregated`. It takes the arguments of
    `pairwise`, and estimates the mean of each row in time linear in the number of texts.
    """

    name = ""
    options = Options()
    identity = ""
    """What a user's metric adds to its signature: its fields and a digest of its code."""
    higher_is_better = True
    reads_lists = False
    """Whether it reads all the outputs of a segment, and not the first alone."""
    reads_references = True
    decimals = 2
    max_words = 1_000_000
    """The longest segment accepted. Lower where the cost grows faster than the length."""

    def __init__(self, name: str = "", options: Options = options) -> None:
        self.name = name or self.name
        self.options = options

    @property
    def direction(self) -> int:
        """A score times this is a gain."""
        return 1 if self.higher_is_better else -1

    def statistics(
        self, outputs: list[str], references: list[list[str]], sources: Sequence[str]
    ) -> ArrayLike:
        """For each output a score, to be averaged, or a row of numbers, to be summed."""
        raise InputError(f"Give {self.name} a method statistics(outputs, references, sources).")

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        """Do the work that does not depend on the outputs."""
        case = str.lower if self.options.lowercase else str

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> ArrayLike:
            return self.statistics(
                list(map(case, hypotheses)),
                [list(map(case, references[segment])) for segment in segments],
                sources and [case(sources[segment]) for segment in segments],
            )

        return SegmentMeasure(signature(references, case=self.options.case), measure)

    def list_statistics(self, lists: NBest, measure: Measure) -> Statistics:
        """A row for each segment, given all its outputs."""
        return measure([(segment, texts[0]) for segment, texts in enumerate(lists)])

    def applies_to(self, lists: NBest) -> bool:
        return True

    def score(self, totals: Sums) -> ScoreArray:
        """The score of statistics summed over segments, for any leading axes."""
        return ratio(totals[..., 0], totals[..., 1])

    def segment_scores(self, statistics: Statistics) -> Float[np.ndarray, " segments"]:
        return self.score(statistics)

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        """The parts of a corpus score that are worth showing beside it."""
        return {}

    def pairwise(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> PairScores:
        """The segment score of each candidate against each reference, for minimum Bayes risk."""
        scorer = self.against(references, None if source is None else [source] * len(references))
        pairs = [(segment, text) for text in candidates for segment in range(len(references))]
        return self.segment_scores(scorer.measure(pairs)).reshape(len(candidates), -1)

    def against(self, references: References, sources: Iterable[str] | None = None) -> "Scorer":
        return Scorer(self, references, sources)


class Scorer:
    """A metric bound to a test set. It counts each distinct hypothesis of a segment once."""

    def __init__(
        self, metric: Metric, references: References, sources: Iterable[str] | None = None
    ) -> None:
        self.metric = metric
        self._normalized = False
        self.references = list(map(self._nfc, clean_references(references)))
        if not self.references:
            raise InputError("There is nothing to score: the references are empty.")
        self._check_lengths("reference", [max(texts, key=len) for texts in self.references])
        self.sources: Sequence[str] = Missing(
            f"{metric.name} reads the sources. Give them with {argument('source')}."
        )
        if sources is not None:
            texts = self._one_a_segment(clean_sources(sources), "sources")
            self.sources = list(map(compose, texts))
        self._signature, self._measure = metric.prepare(self.references, self.sources)
        self._seen: dict[tuple[int, str], np.ndarray] = {}

    @property
    def signature(self) -> str:
        """Of the scores so far. sacreBLEU does not normalise, so text that NFC changed is noted."""
        parts = self._signature, self.metric.identity, "unicode:nfc" * self._normalized
        return "|".join(filter(None, parts))

    def statistics(self, hypotheses: Outputs) -> Statistics:
        lists = self.checked(hypotheses, most=None if self.metric.reads_lists else 1)
        return self.metric.list_statistics(lists, self.measure_once)

    def corpus_score(self, hypotheses: Outputs) -> float:
        return float(self.metric.score(self.statistics(hypotheses).sum(0)))

    def measure(self, pairs: Sequence[tuple[int, Any]]) -> Statistics:
        """A row for each pair of a segment's number and a hypothesis."""
        found = self._measure(*zip(*pairs, strict=True))
        rows = numbers(found, self.metric, (len(pairs),), rows=True)
        rows = np.stack([rows, np.ones(len(rows))], axis=1) if rows.ndim == 1 else rows
        # A formula written for one row would silently mix up the axes of resamples.
        size = rows.shape[1] + 1
        if np.shape(self.metric.score(np.tile(rows.sum(0), (size, size, 1)))) != (size, size):
            raise InputError(
                f"{self.metric.name}.score must give a score for each row of totals. "
                "Write totals[..., 0] for the first statistic."
            )
        return rows

    def measure_once(self, pairs: Sequence[tuple[int, Any]]) -> Statistics:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._seen]:
            self._seen.update(zip(new, self.measure(new), strict=True))
        return np.array([self._seen[pair] for pair in pairs])

    def checked(self, hypotheses: Outputs, most: int | None = None) -> NBest:
        given = self._one_a_segment(clean_lists(hypotheses), "hypotheses")
        lists = [self._nfc(texts[:most]) for texts in given]
        self._check_lengths("hypothesis", [max(texts, key=len) for texts in lists])
        return lists

    def _nfc(self, texts: list[str]) -> list[str]:
        normal = list(map(compose, texts))
        self._normalized |= normal != texts
        return normal

    def _one_a_segment(self, texts: list, name: str) -> list:
        if len(texts) != len(self.references):
            raise InputError(
                f"There are {len(texts):,} {name} but references for "
                f"{len(self.references):,} segments. references[i] lists those of segment i."
            )
        return texts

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


def numbers(result: Any, metric: Metric, shape: tuple[int, ...], rows: bool = False) -> np.ndarray:
    """What a metric returned, if it is finite numbers of this shape, or else `rows` of them."""
    try:
        array = np.asarray(result)
    except ValueError:  # Rows of different lengths.
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        found = reprlib.repr(result)
    elif array.shape != shape and not (rows and array.shape[:-1] == shape):
        found = f"shape {array.shape}" if array.ndim else "one number"
    elif not np.isfinite(array).all():
        found = str(array[~np.isfinite(array)][0])
    else:
        return array.astype(np.float64, copy=False)
    wanted = f"a list with a finite number for each of the {shape[0]:,} outputs"
    if len(shape) == 2:
        wanted = f"shape {shape}: a row for each candidate, and a finite number for each reference"
    raise InputError(f"{metric.name} returned {found}. It must return {wanted}.")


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

    def score(self, totals: Sums) -> ScoreArray:
        return totals[..., 0] / totals[..., 3]

    def details(self, totals: Float[np.ndarray, " statistic"]) -> dict[str, float | list[float]]:
        return {"precision": float(totals[1] / totals[3]), "recall": float(totals[2] / totals[3])}
