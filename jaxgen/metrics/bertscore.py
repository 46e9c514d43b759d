"""BERTScore (Zhang et al. 2020): each token is matched to its most similar one in the other text.

Scores run up to 1, as in the bert-score package, and are not rescaled.
"""

import bisect
import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from jaxtyping import Float

from jaxgen.console import log, progress_bar
from jaxgen.metrics.base import MeanF1, SegmentMeasure, ratio, signature
from jaxgen.metrics.options import Options
from jaxgen.metrics.segments import References
from jaxgen.models.bert import Bert
from jaxgen.models.pretrained.files import Pretrained

# The authors' choices: a model for each language, and the layer that agrees best with people.
_MODELS = {"en": "FacebookAI/roberta-large", "zh": "google-bert/bert-base-chinese"}
_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
_LAYERS = {
    "bert-base-chinese": 8,
    "bert-base-multilingual-cased": 9,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "distilbert-base-multilingual-cased": 5,
    "distilbert-base-uncased": 5,
    "distilroberta-base": 5,
    "roberta-base": 10,
    "roberta-large": 17,
    "roberta-large-mnli": 19,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
}

_SHORT_ROW = 128
_BATCH_TOKENS = 1024
_TEXTS_AT_ONCE = 512
_KEPT_BYTES = 2**29

Tokens = tuple[int, ...]
Vectors = Float[np.ndarray, "tokens width"]


class BertScore(MeanF1):
    decimals = 4

    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name, options)
        default = _MODELS.get(options.language or "en", _MULTILINGUAL)
        self.model = Pretrained(options.bertscore_model or default)

    @functools.cached_property
    def encoder(self) -> Bert:
        layer = self.options.bertscore_layer
        if layer is None:
            layer = _LAYERS.get(self.model.name.rstrip("/").rpartition("/")[2])
        return Bert.load(self.model, layer)

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        matcher = _Matcher(self, references)
        described = signature(
            references,
            model=self.model.name,
            layer=len(self.encoder.layers),
            idf="yes" if self.options.bertscore_idf else "no",
            prefix="space" if matcher.prefix else "no",
            case=self.options.case,
        )
        return SegmentMeasure(described, matcher.measure)


class _Matcher:
    def __init__(self, metric: BertScore, references: References) -> None:
        self.encoder, self.lowercase = metric.encoder, metric.options.lowercase
        is_roberta = metric.model.config()["model_type"] == "roberta"
        self.prefix = " " if is_roberta and metric.options.bertscore_prefix_space else ""
        self.tokenizer = metric.model.tokenizer()
        self.tokenizer.enable_truncation(self.encoder.max_length)
        tokens = iter(self.tokenize(chain.from_iterable(references)))
        self.references = [[next(tokens) for _ in texts] for texts in references]
        self.kept: dict[Tokens, Vectors] = {}
        self.kept_bytes = 0

        (self.empty,) = self.tokenize([""])
        self.weights = np.ones(len(self.encoder.words))
        if metric.options.bertscore_idf:
            documents = list(chain.from_iterable(self.references))
            self.weights *= math.log(len(documents) + 1)
            for token, frequency in Counter(chain.from_iterable(map(set, documents))).items():
                self.weights[token] = math.log((len(documents) + 1) / (frequency + 1))
        self.weights[list(self.empty)] = 0

    def tokenize(self, texts: Iterable[str]) -> list[Tokens]:
        stripped = [(text.lower() if self.lowercase else text).strip() for text in texts]
        encodings = self.tokenizer.encode_batch([text and self.prefix + text for text in stripped])
        if cut := sum(bool(encoding.overflowing) for encoding in encodings):
            log.warning(
                f"BERTScore read only the first {self.encoder.max_length} tokens of {cut} texts."
            )
        return [tuple(encoding.ids) for encoding in encodings]

    def measure(self, segments: Sequence[int], hypotheses: Sequence[str]) -> list[list[float]]:
        outputs = self.tokenize(hypotheses)
        statistics = []
        with progress_bar("BERTScore", len(outputs)) as advance:
            for start in range(0, len(outputs), _TEXTS_AT_ONCE):
                chunk = slice(start, start + _TEXTS_AT_ONCE)
                targets = [self.references[segment] for segment in segments[chunk]]
                vectors = self.vectors(outputs[chunk], list(chain.from_iterable(targets)))
                for output, choices in zip(outputs[chunk], targets, strict=True):
                    scores = [self.match(output, target, vectors) for target in choices]
                    statistics.append([*np.max(scores, axis=0), 1])
                advance(len(targets))
        return statistics

    def vectors(self, outputs: list[Tokens], targets: list[Tokens]) -> dict[Tokens, Vectors]:
        """Those of references are kept for the next system, as far as memory allows."""
        new = dict(embed(self.encoder, {*outputs, *targets} - self.kept.keys()))
        for target in targets:
            if target not in self.kept and self.kept_bytes < _KEPT_BYTES:
                self.kept[target] = new[target]
                self.kept_bytes += new[target].nbytes
        return {text: new[text] if text in new else self.kept[text] for text in outputs + targets}

    def match(self, output: Tokens, target: Tokens, vectors: dict[Tokens, Vectors]) -> list[float]:
        if self.empty in (output, target):
            return [0, 0, 0]
        # Unlike @, einsum starts no BLAS threads to fight the encoder's for the cores.
        similarity = np.einsum("ow,tw->ot", vectors[output], vectors[target])
        precision, recall = (
            float(ratio(best @ self.weights[list(text)], self.weights[list(text)].sum()))
            for best, text in ((similarity.max(1), output), (similarity.max(0), target))
        )
        return [float(ratio(2 * precision * recall, precision + recall)), precision, recall]


def embed(encoder: Bert, texts: Iterable[Tokens]) -> Iterator[tuple[Tokens, Vectors]]:
    """Each text with a unit vector for each of its tokens."""
    waiting = sorted(texts, key=lambda text: (len(text), text))
    while waiting:
        length = _SHORT_ROW if len(waiting[-1]) <= _SHORT_ROW else encoder.max_length
        tokens, positions = np.zeros((2, max(1, _BATCH_TOKENS // length), length), np.int32)
        placed = []
        for row in range(len(tokens)):
            start = 0
            # Put in the longest text that still fits, until none does.
            while fitting := bisect.bisect_right(waiting, length - start, key=len):
                text = waiting.pop(fitting - 1)
                place = row, slice(start, start + len(text))
                tokens[place], positions[place] = text, np.arange(len(text))
                placed.append((text, place))
                start += len(text)
        states = np.asarray(encoder(tokens, positions))
        for text, place in placed:
            yield text, states[place] / np.linalg.norm(states[place], axis=-1, keepdims=True)
