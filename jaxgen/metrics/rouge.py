"""ROUGE-1, -2, -L and -Lsum (Lin 2004): rouge-score's arithmetic on words of any script."""

import functools
import re
from collections.abc import Sequence
from types import SimpleNamespace

from rouge_score_rs import RougeScorer

from jaxgen.metrics.base import MeanF1, SegmentMeasure, signature
from jaxgen.metrics.options import Options
from jaxgen.metrics.segments import References
from jaxgen.metrics.words import words

_SENTENCE_END = re.compile(r"(?<=[.!?…؟।])\s+|(?<=[。！？])")


class Rouge(MeanF1):
    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name, options)
        # ROUGE-Lsum keeps a table of every word of one sentence against every word of another.
        self.max_words = 10_000 if name == "rougeLsum" else 100_000

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        options = self.options
        stem = options.rouge_stem and options.language in (None, "en")
        tokenize = functools.lru_cache(maxsize=2**16)(functools.partial(words, stem=stem))
        scorer = RougeScorer([self.name], tokenizer=SimpleNamespace(tokenize=tokenize))
        targets = [[self._sentence_lines(text) for text in texts] for texts in references]

        def measure_one(segment: int, hypothesis: str) -> list[float]:
            hypothesis = self._sentence_lines(hypothesis)
            scores = [scorer.score(target, hypothesis)[self.name] for target in targets[segment]]
            if options.rouge_references == "best":
                scores = [max(scores, key=lambda score: score.fmeasure)]
            precision, recall, f1 = (
                100 * sum(values) / len(scores) for values in zip(*scores, strict=True)
            )
            return [f1, precision, recall, 1]

        def measure(segments: Sequence[int], hypotheses: Sequence[str]) -> list[list[float]]:
            return list(map(measure_one, segments, hypotheses))

        fields = {"refs": options.rouge_references, "stem": "porter" if stem else "no"}
        if self.name == "rougeLsum":
            fields["sentences"] = options.rouge_sentences
        return SegmentMeasure(signature(references, case="lc", tok="words", **fields), measure)

    def _sentence_lines(self, text: str) -> str:
        """ROUGE-Lsum wants a sentence a line. A text that has line breaks is taken to be so."""
        if self.name != "rougeLsum" or self.options.rouge_sentences == "lines":
            return text
        return text if "\n" in text.strip() else _SENTENCE_END.sub("\n", text)
