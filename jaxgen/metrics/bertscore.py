"""BERTScore (Zhang et al. 2020): each token is matched to its most similar one in the other text.

Scores run up to 1, as in the bert-score package, and are not rescaled.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from jaxgen.console import log, progress_bar
from jaxgen.errors import InputError, argument
from jaxgen.metrics import bertscore_matching as matching
from jaxgen.metrics.base import MeanF1, PairScores, SegmentMeasure, signature
from jaxgen.metrics.bertscore_matching import Embedded, Tokens, Vectors
from jaxgen.metrics.bertscore_models import BY_LANGUAGE, MULTILINGUAL, known_layer
from jaxgen.metrics.options import Options
from jaxgen.metrics.segments import References
from jaxgen.models.pretrained.bert import load_encoder
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.models.transformer.model import Transformer
from jaxgen.models.transformer.packing import encode_texts

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

_TEXTS_AT_ONCE = 512
_KEPT_BYTES = 2**29


class BertScore(MeanF1):
    decimals = 4

    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name, options)
        default = BY_LANGUAGE.get(options.language or "en", MULTILINGUAL)
        self.model = Pretrained(options.bertscore_model or default)
        self.layer = options.bertscore_layer
        if self.layer is None:
            self.layer = known_layer(self.model.name)
        if self.layer is None:
            self.model.config()  # A wrong name or path is the likelier mistake.
            raise InputError(
                f"BERTScore's authors name no layer for {self.model.name}, and scores depend on "
                f"it. Choose one with {argument('bertscore_layer')}."
            )

    @functools.cached_property
    def encoder(self) -> Transformer:
        return load_encoder(self.model, self.layer)

    @functools.cached_property
    def prefix(self) -> str:
        is_roberta = self.model.config()["model_type"] == "roberta"
        return " " if is_roberta and self.options.bertscore_prefix_space else ""

    @functools.cached_property
    def _tokenizer(self) -> "CompiledTokenizer":
        return self.model.tokenizer()

    def tokenize(self, texts: Iterable[str]) -> list[Tokens]:
        stripped = [(text.lower() if self.options.lowercase else text).strip() for text in texts]
        prefixed = [text and self.prefix + text for text in stripped]
        encoded = [tuple(each.ids) for each in self._tokenizer.encode_batch(prefixed)]
        most = self.encoder.max_length
        if cut := sum(len(ids) > most for ids in encoded):
            log.warning(f"BERTScore read only the first {most} tokens of {cut} texts.")
        return [ids[:-1][: most - 1] + ids[-1:] for ids in encoded]  # The closing token stays.

    def prepare(self, references: References, sources: Sequence[str]) -> SegmentMeasure:
        described = signature(
            references,
            model=self.model.name,
            layer=self.layer,
            idf="yes" if self.options.bertscore_idf else "no",
            prefix="space" if self.prefix else "no",
            case=self.options.case,
        )
        return SegmentMeasure(described, _Matcher(self, references).measure)

    def pairwise(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> PairScores:
        return matching.scores(*self._embedded(candidates, references))[0]

    def aggregated(
        self, candidates: list[str], references: list[str], source: str | None
    ) -> Float[np.ndarray, " candidates"]:
        return matching.aggregated(*self._embedded(candidates, references))

    def _embedded(self, *groups: list[str]) -> list[list[Embedded]]:
        """The texts of each group, the last of which holds references. Each is embedded once."""
        tokens = list(map(self.tokenize, groups))
        vectors = dict(embed(self.encoder, set(chain(*tokens))))
        weights = self.token_weights(tokens[-1])
        return [[Embedded.of(text, vectors[text], weights) for text in texts] for texts in tokens]

    def token_weights(self, references: list[Tokens]) -> Float[np.ndarray, " vocabulary"]:
        weights = np.ones(self._tokenizer.get_vocab_size())
        if self.options.bertscore_idf:
            weights *= math.log(len(references) + 1)
            for token, frequency in Counter(chain.from_iterable(map(set, references))).items():
                weights[token] = math.log((len(references) + 1) / (frequency + 1))
        weights[list(*self.tokenize([""]))] = 0
        return weights


class _Matcher:
    def __init__(self, metric: BertScore, references: References) -> None:
        self.encoder, self.tokenize = metric.encoder, metric.tokenize
        documents = self.tokenize(chain.from_iterable(references))
        self.weights, tokens = metric.token_weights(documents), iter(documents)
        self.references = [[next(tokens) for _ in texts] for texts in references]
        self.kept: dict[Tokens, Vectors] = {}
        self.kept_bytes = 0

    def measure(self, segments: Sequence[int], hypotheses: Sequence[str]) -> list[list[float]]:
        outputs = self.tokenize(hypotheses)
        statistics = []
        with progress_bar("BERTScore", len(outputs)) as advance:
            for start in range(0, len(outputs), _TEXTS_AT_ONCE):
                chunk = slice(start, start + _TEXTS_AT_ONCE)
                targets = [self.references[segment] for segment in segments[chunk]]
                vectors = self.vectors(outputs[chunk], list(chain.from_iterable(targets)))
                for output, choices in zip(outputs[chunk], targets, strict=True):
                    texts = [Embedded.of(t, vectors[t], self.weights) for t in (output, *choices)]
                    statistics.append([*matching.scores(texts[:1], texts[1:]).max((1, 2)), 1])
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


def embed(encoder: Transformer, texts: Iterable[Tokens]) -> Iterator[tuple[Tokens, Vectors]]:
    """Each text with a unit vector for each of its tokens."""
    ordered = sorted(texts)
    for text, states in zip(ordered, encode_texts(encoder, ordered), strict=True):
        yield text, states / np.linalg.norm(states, axis=-1, keepdims=True)
