"""Validation: the loss, and a metric on greedy output."""

import math

from jaxgen import decoding, metrics
from jaxgen.generation.generator import Generator
from jaxgen.metrics.segments import like_references
from jaxgen.runs import code
from jaxgen.runs.config import ValidationSettings
from jaxgen.training.preparation import Prepared


def validation_metric(settings: ValidationSettings) -> metrics.Metric:
    options = {"lowercase": settings.lowercase, "language": settings.language}
    return metrics.get(code.passed(settings.metric), **options)


class Validator:
    """Pairs that share a source are one segment with several references."""

    def __init__(self, settings: ValidationSettings, data: Prepared) -> None:
        self._data = data
        references: dict[tuple[int, ...], list[str]] = {}
        texts = {}
        for (text, reference), (source, _) in data.validation:
            references.setdefault(tuple(source), []).append(reference)
            texts[tuple(source)] = text
        self._sources = _spread(list(references), settings.size)
        self._pairs = _spread([ids for _, ids in data.validation], settings.size)
        self.metric = validation_metric(settings)
        self._references = [references[source] for source in self._sources]
        self._scorer = self.metric.against(self._references, [texts[ids] for ids in self._sources])

    def __call__(self, model: decoding.StepModel) -> dict[str, float]:
        """`valid_loss` is the negative log-likelihood per token, with no smoothing."""
        generator = Generator(model, *self._data.vocabularies, self._data.length_limit)
        sources, targets = zip(*self._pairs, strict=True)
        log_prob = math.fsum(row.sum() for row in generator.force(sources, targets))
        found = generator.search(self._sources, decoding.Greedy())
        outputs = like_references([one[0].text for one in found], self._references)
        return {
            "valid_loss": -log_prob / sum(map(len, targets)),
            f"valid_{self.metric.name}": self._scorer.corpus_score(outputs),
        }


def _spread(items: list, most: int | None) -> list:
    """Evenly, since a file is often sorted."""
    count = min(len(items), most or len(items))
    return [items[place * len(items) // count] for place in range(count)]
