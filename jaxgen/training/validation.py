"""Validation of all of a pack's runs at once: the loss, and a metric on greedy output."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxgen import decoding, metrics
from jaxgen.data.batches import PairBatch, with_rows
from jaxgen.data.shapes import choose_shapes
from jaxgen.decoding import platforms
from jaxgen.decoding.driver import SourceBatch
from jaxgen.generation.generator import Generator
from jaxgen.generation.outputs import unpadded
from jaxgen.metrics.segments import like_references
from jaxgen.models.precision import full_precision
from jaxgen.models.spec import ModelSpec, Weights
from jaxgen.runs import code
from jaxgen.runs.config import RunConfig, ValidationSettings
from jaxgen.training.forced import ForcedBatch
from jaxgen.training.preparation import PairIds, Prepared

_COMPILING = 1e11  # weights times positions that a CPU computes while it compiles one program


def validation_metric(settings: ValidationSettings) -> metrics.Metric:
    options = {"lowercase": settings.lowercase, "language": settings.language}
    return metrics.get(code.passed(settings.metric), **options)


class Validator:
    """Pairs that share a source are one segment with several references.

    Weights come stacked, with a leading axis for the runs.
    """

    def __init__(self, config: RunConfig, data: Prepared, spec: ModelSpec) -> None:
        self._data, self._spec, settings = data, spec, config.validation
        references: dict[tuple[int, ...], list[str]] = {}
        texts = {}
        for (text, reference), (source, _) in data.validation:
            references.setdefault(tuple(source), []).append(reference)
            texts[tuple(source)] = text
        self._sources = _spread(list(references), settings.size)
        self.metric = validation_metric(settings)
        self._references = [references[source] for source in self._sources]
        self._scorer = self.metric.against(self._references, [texts[ids] for ids in self._sources])

        pairs = _spread([ids for _, ids in data.validation], settings.size)
        self._tokens = sum(len(target) for _, target in pairs)
        self._spare_padding = int(_COMPILING / spec.size)
        # More shapes waste less on padding, which matters only to a large model.
        work = sum(len(side) for pair in pairs for side in pair) / self._spare_padding
        shapes = min(config.training.shapes, math.ceil(math.sqrt(work)))
        self._batches = list(_batches(pairs, config.training.batch_tokens, shapes))

    def __call__(self, weights: Weights, runs: Collection[int]) -> dict[int, dict[str, float]]:
        """For these runs. `valid_loss` is the negative log-likelihood per token, unsmoothed."""
        losses = self._losses(weights, self._batches)
        generator, decoder = self._search(weights)
        found = generator.hypotheses(self._sources, decoder)

        def score(run: int) -> float:
            ids = found.convert(lambda part, _: unpadded(part.tokens[:, run], part.lengths[:, run]))
            texts = generator.target.decode(ids)
            return self._scorer.corpus_score(like_references(texts, self._references))

        name = f"valid_{self.metric.name}"
        return {run: {"valid_loss": float(losses[run]), name: score(run)} for run in runs}

    def compilations(self, weights: Weights) -> Iterator[Callable[[], object]]:
        """Calls that compile what validation needs."""

        def search() -> None:
            generator, decoder = self._search(weights)
            generator.compile(self._sources, decoder)

        yield search
        yield lambda: self._losses(weights, self._batches[:1])

    def _losses(self, weights: Weights, batches: Sequence[PairBatch]) -> Float[np.ndarray, " runs"]:
        weights = jax.device_put(weights)
        sums = [_summed_losses(self._spec, weights, batch) for batch in batches]
        return np.array(jax.device_get(sums), np.float64).sum(0) / self._tokens

    def _search(self, weights: Weights) -> tuple[Generator, decoding.Decoder]:
        """Either decoder gives a line one hypothesis for each run."""
        runs = zip(*weights.values(), strict=True)
        models = [self._spec.for_decoding(dict(zip(weights, run, strict=True))) for run in runs]
        data, spare = self._data, self._spare_padding
        generator = Generator(models[0], *data.vocabularies, data.length_limit, spare_padding=spare)
        if len(models) == 1:
            return generator, decoding.Greedy()
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *models)
        return generator, _GreedyForEach(models=jax.device_put(stacked))


class _GreedyForEach(decoding.Decoder, random=False):
    """Greedy search with each of a stack of models, in place of the batch's own."""

    models: Any

    @property
    def rows(self) -> int:
        return 1 if platforms.current().cheap_loops else len(jax.tree.leaves(self.models)[0])

    def run(self, batch: SourceBatch) -> decoding.Hypotheses:
        def search(model: decoding.StepModel) -> decoding.Hypotheses:
            own = dataclasses.replace(batch, model=model, encodings=None)
            return self.nested(decoding.Greedy()).run(own)

        found = _for_each_run(search, self.models)._replace(model_calls=None)
        return jax.tree.map(lambda leaf: jnp.moveaxis(leaf[:, :, 0], 0, 1), found)


@functools.partial(jax.jit, static_argnums=0)
@full_precision
def _summed_losses(spec: ModelSpec, weights: Weights, batch: PairBatch) -> Float[Array, " runs"]:
    def total(weights: Weights) -> Array:
        forced = ForcedBatch(spec.assemble(weights), batch, training=False)
        return forced.negative_log_likelihood().sum(where=forced.mask)

    return _for_each_run(total, weights)


def _for_each_run(function: Callable[[Any], Any], stacked: Any) -> Any:
    if platforms.current().cheap_loops:
        return jax.lax.map(function, stacked)
    return jax.vmap(function)(stacked)


def _batches(pairs: Sequence[PairIds], positions: int, most_shapes: int) -> Iterator[PairBatch]:
    """With about so many target positions each, so they fit wherever the training batches do."""
    lengths = np.array([list(map(len, pair)) for pair in pairs], np.int32)
    shapes, shape_of_pair = choose_shapes(lengths, most_shapes)
    for index, shape in enumerate(shapes):
        places = np.flatnonzero(shape_of_pair == index)
        count = min(len(places), math.ceil(len(places) * max(shape[1], shape[0] / 4) / positions))
        for part in (parts := np.array_split(places, count)):
            sides = [np.zeros((len(part), length), np.int32) for length in shape]
            for row, place in enumerate(part.tolist()):
                for side, ids in zip(sides, pairs[place], strict=True):
                    side[row, : len(ids)] = ids
            batch = PairBatch(sides[0], sides[1], np.zeros(len(part), np.uint32), lengths[part])
            yield with_rows(batch, len(parts[0]))


def _spread(items: list, most: int | None) -> list:
    """Evenly, since a file is often sorted."""
    count = min(len(items), most or len(items))
    return [items[place * len(items) // count] for place in range(count)]
