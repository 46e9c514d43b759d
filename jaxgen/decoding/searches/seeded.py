"""The base of searches that improve on what other decoders found."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxgen.decoding.decoder import MAX_ROWS, Decoder, RankingDecoder, tuple_of
from jaxgen.decoding.driver import SourceBatch, drive
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.part import integer
from jaxgen.decoding.searches.beam import Beam
from jaxgen.decoding.searches.greedy import Greedy
from jaxgen.decoding.task import Expansion, Prefixes, Task


class SeededDecoder(RankingDecoder):
    """Finds in `task.given` the best output of its seeds, as ranked by its own objective.

    Attributes:
        seeds: The decoders to start from. By default, greedy search and a beam.
        seed_width: The width of that default beam.
    """

    text_settings: ClassVar = {"start": "seeds"}

    seeds: tuple[Decoder, ...] = ()
    seed_width: int = integer(default=5, high=MAX_ROWS)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("seeds", tuple_of(Decoder, "seeds", self.seeds))

    def run(self, batch: SourceBatch) -> Hypotheses:
        return drive(self, batch, self.best_seed(batch))

    def best_seed(self, batch: SourceBatch) -> Hypotheses:
        ranking: dict[str, Any] = {
            "alpha": self.alpha,
            "length_penalty": self.length_penalty,
            "terms": self.terms,
        }
        seeds = self.seeds or (Beam(width=self.seed_width, **ranking), _RankedGreedy(**ranking))
        found = [self.nested(seed).run(batch) for seed in seeds]
        calls = sum(each.model_calls for each in found if each.model_calls is not None)
        outputs = jax.tree.map(
            lambda *leaves: jnp.concatenate(leaves, axis=1),
            *(Hypotheses(*each[:5]) for each in found),
        )
        if not self.seeds:  # The default ones have scored by this objective already.
            return jax.vmap(lambda one: one.best(1))(outputs)._replace(model_calls=calls)
        best = drive(self.nested(_Rescoring(**ranking)), batch, outputs)
        return best._replace(model_calls=best.model_calls + calls)


class _RankedGreedy(Greedy, RankingDecoder):
    """Greedy search, whose output is scored by an objective."""

    def expand(self, task: Task, prefix: Prefixes) -> Expansion:
        return task.expand(prefix)  # Penalties act on log-probabilities, as in the main search.


class _Rescoring(RankingDecoder):
    """Follows the hypotheses in `task.given`, and returns the best."""

    def start(self, task: Task) -> Prefixes:
        return task.root(task.given.status.size).only(task.given.status != Status.EMPTY)

    def advance(self, task: Task, prefixes: Prefixes) -> Prefixes:
        given = task.given.tokens[jnp.arange(prefixes.length.size), prefixes.length]
        # Some beam rules cut an output off with no end token, which no other search may do.
        expansion = task.expand(prefixes)
        fits = (prefixes.length + 1 < task.limit) | task.is_end(given)
        return task.append(prefixes, expansion, jnp.where(fits, given, task.best_end(expansion)))

    def done(self, task: Task, prefixes: Prefixes) -> Bool[Array, ""]:
        return ~prefixes.live.any()

    def finish(self, task: Task, prefixes: Prefixes) -> Hypotheses:
        calls = prefixes.length.sum(dtype=jnp.int32)
        return task.hypotheses(prefixes).best(1)._replace(model_calls=calls)
