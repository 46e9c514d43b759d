"""Diverse beam search (Vijayakumar et al. 2018): the beam kernel, run group after group."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxgen.decoding.arrays import repeat, take
from jaxgen.decoding.decoder import RankingDecoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import DecodingError, integer, number
from jaxgen.decoding.searches.beam import Beam, BeamSearch
from jaxgen.decoding.task import Task

MAX_WIDTH = 2048  # Dropping repeats compares all pairs.


class DiverseBeam(RankingDecoder):
    """Splits the beam into groups, each of which avoids the tokens that earlier groups just chose.

    Attributes:
        groups: How many groups share `width`. By default each place in the beam is a group.
        diversity: What a token loses, in that step's choice only, for each earlier use of it.
        n_best: How many to return. Every group's best comes before any group's second.
    """

    width: int = integer(default=5, high=MAX_WIDTH)
    groups: int | None = integer(default=None, high=MAX_WIDTH)
    diversity: float = number(default=0.5, low=0, high=1e6)
    n_best: int = integer(default=1, high=MAX_WIDTH)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self._groups:
            raise DecodingError(
                f"groups must divide width={self.width}, and {self.groups} does not."
            )
        if self.n_best > self.width:
            raise DecodingError(f"n_best must be from 1 to width={self.width}, not {self.n_best}.")

    @property
    def rows(self) -> int:
        return self.width

    def start(self, task: Task) -> BeamSearch:
        return repeat(self._beam.start(task), self._groups)

    def advance(self, task: Task, searches: BeamSearch) -> BeamSearch:
        beam = self._beam

        def advance_group(uses: Array, group: tuple) -> tuple[Array, BeamSearch]:
            search, expansion = group
            priorities = expansion.totals - self.diversity * uses
            frontier, candidates = beam.grow(task, search.frontier, expansion, priorities)
            uses = uses.at[candidates.tokens].add(candidates.kept.astype(uses.dtype))
            return uses, BeamSearch(frontier, beam.collect(task, search.pool, candidates))

        expansions = jax.vmap(lambda live: beam.expand(task, live))(searches.frontier.live)
        unused = jnp.zeros(expansions.scores.shape[-1], jnp.float32)
        return jax.lax.scan(advance_group, unused, (searches, expansions))[1]

    def done(self, task: Task, searches: BeamSearch) -> Bool[Array, ""]:
        return jax.vmap(lambda search: self._beam.done(task, search))(searches).all()

    def finish(self, task: Task, searches: BeamSearch) -> Hypotheses:
        pools = searches.pool
        found = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), pools)
        rank_in_group = jnp.indices(pools.scores.shape)[1].ravel()
        found = take(found, jnp.lexsort((-found.scores, rank_in_group))).distinct()
        chosen = found.only(jnp.cumsum(found.lengths > 0) <= self.n_best).best(self.n_best)
        return chosen._replace(model_calls=searches.frontier.model_calls.sum(dtype=jnp.int32))

    @property
    def _groups(self) -> int:
        return self.groups or self.width

    @property
    def _beam(self) -> Beam:
        """One group's search. The objective and processors come to it through the task."""
        width = self.width // self._groups
        return Beam(width=width, n_best=min(self.n_best, width))
