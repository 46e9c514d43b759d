"""Translation edit rate, word, character and sequence error rates, and accuracy. All in percent."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import TER

from jaxgen.metrics import sacre
from jaxgen.metrics.base import Metric, ScoreArray, SegmentMeasure, Sums, ratio, signature
from jaxgen.metrics.segments import References


class ErrorRate(Metric):
    """The statistics are the number of errors and the number that they are a share of."""

    higher_is_better = False

    def score(self, totals: Sums) -> ScoreArray:
        errors, size = totals[..., 0], totals[..., 1]
        return 100 * np.where(size > 0, ratio(errors, size), errors > 0)


class TranslationEditRate(ErrorRate):
    """sacreBLEU's TER (Snover et al. 2006), which ignores case."""

    max_words = 500

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        unspaced = sacre.unspaced_tokenizer(references)
        asian = self.options.language in ("zh", "ja") or unspaced == "zh"
        metric = TER(normalized=asian, asian_support=asian)
        if unspaced and not asian:  # TER's own Asian mode splits Chinese characters only.
            tercom = metric.tokenizer
            metric.tokenizer = lambda text: tercom(" ".join(text))  # type: ignore[assignment]
            metric.tokenizer_signature = "char"

        def measure(
            segments: Sequence[int], hypotheses: Sequence[str]
        ) -> list[tuple[float, float]]:
            scores = map(metric.sentence_score, hypotheses, [references[i] for i in segments])
            return [(score.num_edits, score.ref_length) for score in scores]

        return SegmentMeasure(sacre.signature(metric, references), measure)


class WordErrorRate(ErrorRate):
    """Word insertions, deletions and substitutions over the length of the nearest reference."""

    max_words = 100_000

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        tokenizer = sacre.tokenizer_name(self.options, references, default="none")
        split = sacre.splitter(tokenizer, self.options.lowercase)
        targets = [[split(text) for text in texts] for texts in references]

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> list[tuple[int, int]]:
            return [
                min(self._errors_and_size(output, target) for target in targets[segment])
                for segment, output in zip(segments, map(split, hypotheses), strict=True)
            ]

        described = sacre.bleu(tokenizer).tokenizer_signature
        return SegmentMeasure(signature(references, case=self.options.case, tok=described), measure)

    def _errors_and_size(self, output: list[str], target: list[str]) -> tuple[int, int]:
        return Levenshtein.distance(output, target), len(target)


class SequenceErrorRate(WordErrorRate):
    """The share of outputs whose words are those of none of their references."""

    def _errors_and_size(self, output: list[str], target: list[str]) -> tuple[int, int]:
        return output != target, 1


class CharacterErrorRate(ErrorRate):
    """As the word error rate, of characters. Spaces count, but for those at the ends."""

    max_words = 20_000

    def statistics(
        self, outputs: list[str], references: list[list[str]], sources: Sequence[str]
    ) -> list[tuple[int, int]]:
        return [
            min((Levenshtein.distance(output, text), len(text)) for text in map(str.strip, texts))
            for output, texts in zip(map(str.strip, outputs), references, strict=True)
        ]


class Accuracy(Metric):
    """The share of outputs that equal one of their references, but for white space at the ends."""

    def statistics(
        self, outputs: list[str], references: list[list[str]], sources: Sequence[str]
    ) -> list[int]:
        pairs = zip(outputs, references, strict=True)
        return [100 * (output.strip() in map(str.strip, texts)) for output, texts in pairs]
