"""Minimum Bayes risk on text: the compiled search draws the samples, and a metric then chooses.

The metric runs outside that program, so it may be a model itself, and its errors are Python's.
"""

import functools
import threading
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeGuard

import jax
import numpy as np
from jaxtyping import Float

from jaxgen import decoding, metrics, user_code
from jaxgen.data.vocabulary import Vocabulary
from jaxgen.decoding.searches.mbr import choose
from jaxgen.errors import InputError
from jaxgen.metrics.base import numbers
from jaxgen.metrics.ngrams import numbered
from jaxgen.metrics.options import Options, typed
from jaxgen.metrics.registry import split_name
from jaxgen.metrics.user_metrics import user_metric

_one_at_a_time = threading.Lock()  # Searches run in threads, which a user's metric need not expect.


@functools.lru_cache(maxsize=2)
def _built_in(name: str, **options: Any) -> metrics.Metric:
    """Tried once, so that BERTScore's model is loaded or refused before any search, and shared."""
    metric = metrics.get(name, **options)
    metric.pairwise(["a"], ["a"], "a")
    return metric


class TextUtility:
    """Any metric as a utility, as in `MBR(utility=TextUtility("bleu"))`.

    Args:
        metric: What `jaxgen.metrics.get` takes; or a function of candidates and references that
            gives a row for each candidate.
        aggregate: Score against one aggregate of the samples, in time linear in their number.
        settings: The fields of `jaxgen.metrics.Options`, or of the user's own metric.
    """

    def __init__(self, metric: metrics.MetricLike = "chrf", **settings: Any) -> None:
        if isinstance(metric, str) and ":" in metric:
            name, fields = split_name(metric)
            metric, settings = user_code.resolve(name), fields | settings
        self._definition, self._settings = metric, dict(settings)
        self.aggregate = typed(bool, "aggregate", settings.pop("aggregate", False))
        if isinstance(metric, str):
            self.metric = _built_in(metric, **settings)
        elif isinstance(metric, metrics.Metric) and not settings:
            self.metric = metrics.get(metric)
        else:
            options = {key: settings.pop(key) for key in settings.keys() & {"lowercase"}}
            self.metric = user_metric(metric, settings, Options.of(options), for_mbr=True)
        if self.aggregate and not hasattr(self.metric, "aggregated"):
            raise InputError(
                f"{self.metric.name} cannot aggregate references. Leave aggregate off, or choose "
                "chrf, bleu, bertscore or a Metric of your own with the method `aggregated`."
            )

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "TextUtility":
        """From a decoder's `utility` and `utility.KEY`."""
        own = {k.partition(".")[2]: v for k, v in settings.items() if k.startswith("utility.")}
        metric = settings.get("utility", "chrf")
        if isinstance(metric, cls):
            return cls(metric._definition, **metric._settings | own)
        return cls(metric, **own)

    def expected(self, samples: list[str], source: str) -> Float[np.ndarray, " samples"]:
        """Each sample's mean utility against them all. Each distinct text is scored once."""
        metric, (texts, places) = self.metric, numbered(samples)
        with _one_at_a_time:
            if self.aggregate:
                found = metric.aggregated(texts, samples, source)  # type: ignore[attr-defined]
                means = numbers(found, metric, (len(texts),))
            else:
                found = metric.pairwise(texts, texts, source)
                pairs = numbers(found, metric, (len(texts), len(texts)))
                means = np.average(pairs, axis=1, weights=np.bincount(places))
        return metric.direction * means[places]

    @property
    def __name__(self) -> str:
        return self.metric.name + "(aggregate)" * self.aggregate

    def __call__(self, *_: object) -> NoReturn:
        raise InputError(
            "A TextUtility reads text, so it serves only a plain MBR that a generator runs. "
            "Elsewhere give a function of tokens and lengths."
        )

    def __reduce__(self) -> tuple:
        """What a digest sees: the definition, and no model that the metric has loaded since."""
        return functools.partial(type(self), **self._settings), (self._definition,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TextUtility) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple:
        return self.metric.name, self.metric.identity, self.metric.options, self.aggregate


def compiled_stage(decoder: decoding.Decoder) -> decoding.Decoder:
    """What `decoding.decode` runs: of MBR on text, only the sampler."""
    return decoder.nested(decoder.sampler) if _is_on_text(decoder) else decoder


def text_stage(
    decoder: decoding.Decoder, found: Any, target: Vocabulary, sources: Iterable[str]
) -> Any:
    """The decoder's result, from its compiled stage's. Rows past the last source are filler."""
    if not _is_on_text(decoder):
        return found
    utility: Any = decoder.utility or TextUtility()
    tokens, lengths = jax.device_get((found.tokens, found.lengths))
    expected = np.zeros(lengths.shape, np.float32)
    for row, source in enumerate(sources):
        if len(real := np.flatnonzero(lengths[row])):
            texts = target.decode([tokens[row, i, : lengths[row, i]].tolist() for i in real])
            expected[row, real] = utility.expected(texts, source)
    return choose(found, expected, decoder.n_best)


def _is_on_text(decoder: decoding.Decoder) -> TypeGuard[decoding.MBR]:
    """MBR on text uses chrF unless it is told otherwise. A subclass may search as it likes."""
    is_plain = isinstance(decoder, decoding.MBR) and type(decoder).run is decoding.MBR.run
    return is_plain and isinstance(decoder.utility, TextUtility | None)  # type: ignore[attr-defined]
