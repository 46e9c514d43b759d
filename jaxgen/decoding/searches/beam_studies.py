"""The beam kernel put to work for studies: many length penalties at once, and a trace."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxgen.decoding.api import decode
from jaxgen.decoding.arrays import put, repeat, where
from jaxgen.decoding.decoder import Decoder
from jaxgen.decoding.driver import SourceBatch, drive
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.model import StepModel
from jaxgen.decoding.objectives.base import Objective
from jaxgen.decoding.part import DecodingError, is_concrete
from jaxgen.decoding.searches.beam import Beam, BeamSearch, Frontier
from jaxgen.decoding.task import Task


class _AroundBeam(Decoder):
    beam: Beam

    def __post_init__(self) -> None:
        self._set("max_length", self.max_length or self.beam.max_length)
        super().__post_init__()

    @property
    def rows(self) -> int:
        return self.beam.rows

    @property
    def objective(self) -> Objective:
        return self.beam.objective

    def run(self, batch: SourceBatch) -> Any:
        processors = self.nested(self.beam).with_min_length().processors
        return drive(dataclasses.replace(self, processors=processors), batch)


class _SharedSearch(NamedTuple):
    frontier: Frontier
    pools: Hypotheses
    results: Hypotheses
    done: Bool[Array, " alphas"]


class BeamAlphas(_AroundBeam, random=False):
    """One search that gives what `beam` would give with each of `alphas`, under any rule.

    Every field of the result has an axis for the alphas after the batch axis. It works because the
    live hypotheses do not depend on the length penalty; only the pool and the time to stop do.
    """

    alphas: Sequence[float] | Float[ArrayLike, " alphas"]

    def __post_init__(self) -> None:
        super().__post_init__()
        if is_concrete(self.alphas):
            if np.ndim(self.alphas) != 1 or not np.size(self.alphas):
                raise DecodingError(f"alphas must list at least one number, not {self.alphas!r}.")
            checked = [Objective(alpha=alpha).alpha for alpha in np.asarray(self.alphas).tolist()]
            self._set("alphas", np.asarray(checked, np.float32))

    def start(self, task: Task) -> _SharedSearch:
        search = self.beam.start(task)
        own = search.pool, self.beam.finish(task, search), jnp.array(False)
        return _SharedSearch(search.frontier, *repeat(own, np.size(self.alphas)))

    def advance(self, task: Task, shared: _SharedSearch) -> _SharedSearch:
        beam = self.beam
        expansion = beam.expand(task, shared.frontier.live)
        frontier, candidates = beam.grow(task, shared.frontier, expansion, expansion.totals)

        def collect(alpha: Any, pool: Hypotheses) -> tuple[Hypotheses, Hypotheses, Array]:
            own = dataclasses.replace(
                task, objective=dataclasses.replace(self.objective, alpha=alpha)
            )
            search = BeamSearch(frontier, beam.collect(own, pool, candidates))
            return search.pool, beam.finish(own, search), beam.done(own, search)

        pools, results, done = jax.vmap(collect)(self.alphas, shared.pools)
        results = where(shared.done, shared.results, results)
        return _SharedSearch(frontier, pools, results, shared.done | done)

    def done(self, task: Task, shared: _SharedSearch) -> Bool[Array, ""]:
        return shared.done.all()

    def finish(self, task: Task, shared: _SharedSearch) -> Hypotheses:
        return shared.results


class Fate(enum.IntEnum):
    NONE = 0
    """There was no such candidate."""
    KEPT = 1
    PRUNED = 2
    FINISHED = 3


class Steps(NamedTuple):
    """Each step's best extensions (`2 * width` with one end token), in order of rank."""

    parents: Int[Array, "*batch max_length candidates"]
    """Which candidate of the step before was extended; -1 at the first step."""
    tokens: Int[Array, "*batch max_length candidates"]
    log_probs: Float[Array, "*batch max_length candidates"]
    """The model's figure for the whole prefix."""
    totals: Float[Array, "*batch max_length candidates"]
    """What the kernel pruned by."""
    scores: Float[Array, "*batch max_length candidates"]
    """The objective, were the prefix to end here."""
    fates: Int[Array, "*batch max_length candidates"]


class Trace(NamedTuple):
    hypotheses: Hypotheses
    steps: Steps
    step_count: Int[Array, "*batch"]


class _TracedSearch(NamedTuple):
    search: BeamSearch
    steps: Steps
    step_count: Int[Array, ""]


class BeamTrace(_AroundBeam, random=False):
    """Runs `beam` and records every step. With it, `decode` returns a `Trace`."""

    def start(self, task: Task) -> _TracedSearch:
        shape = task.max_length, self.beam.candidates(task)
        whole, real = jnp.zeros(shape, jnp.int32), jnp.full(shape, -jnp.inf, jnp.float32)
        steps = Steps(whole, whole, real, real, real, whole)
        return _TracedSearch(self.beam.start(task), steps, jnp.int32(0))

    def advance(self, task: Task, traced: _TracedSearch) -> _TracedSearch:
        search, steps, count = traced
        expansion = self.beam.expand(task, search.frontier.live)
        frontier, candidates = self.beam.grow(task, search.frontier, expansion, expansion.totals)
        search = BeamSearch(frontier, self.beam.collect(task, search.pool, candidates))

        rows, tokens, prefixes, kept, finished = candidates
        (live_ranks,) = jnp.nonzero(steps.fates[count - 1] == Fate.KEPT, size=self.beam.width)
        parents = jnp.where(count > 0, live_ranks[rows], -1).astype(jnp.int32)
        fates = jnp.select(
            [kept, finished, prefixes.total > -jnp.inf],
            [jnp.int32(fate) for fate in (Fate.KEPT, Fate.FINISHED, Fate.PRUNED)],
        )
        step = Steps(
            parents, tokens, prefixes.log_prob, prefixes.total, task.score(prefixes), fates
        )
        return _TracedSearch(search, put(steps, count, step), count + 1)

    def done(self, task: Task, traced: _TracedSearch) -> Bool[Array, ""]:
        return self.beam.done(task, traced.search)

    def finish(self, task: Task, traced: _TracedSearch) -> Trace:
        return Trace(self.beam.finish(task, traced.search), traced.steps, traced.step_count)


def trace(beam: Beam, model: StepModel, sources: Any, **options: Any) -> Trace:
    """What `decode` gives for `beam`, with what was kept, pruned and finished at each step."""
    return cast(Trace, decode(BeamTrace(beam=beam), model, sources, **options))
