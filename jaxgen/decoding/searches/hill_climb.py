"""Local search over whole outputs."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgen.decoding.arrays import top_k, where
from jaxgen.decoding.decoder import MAX_ROWS
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.part import integer
from jaxgen.decoding.searches.seeded import SeededDecoder
from jaxgen.decoding.task import Prefixes, Task


class Climb(NamedTuple):
    current: Hypotheses
    best: Hypotheses
    """The best of the current output and the neighbours scored so far."""
    prefixes: Prefixes
    """Row 0 is the current output, up to the next place to edit. The others are neighbours."""
    targets: Int[Array, "rows max_length"]
    """The tokens that each row is following."""
    moves: Int[Array, ""]
    at_peak: Bool[Array, ""]
    model_calls: Int[Array, ""]


class HillClimb(SeededDecoder, random=False):
    """Moves to the best neighbour of an output, until none is better.

    A neighbour substitutes, inserts or deletes one token, or swaps two adjacent ones. Those that
    differ at the same place are scored together, from the prefix that they share, and each is
    given up as soon as its bound falls below the best so far.

    Attributes:
        candidates: How many tokens to try at each place: those that score best there.
        moves: The most moves to make.
    """

    candidates: int = integer(default=4, high=MAX_ROWS // 2)
    moves: int = integer(default=20, static=False)

    @property
    def rows(self) -> int:
        return 2 * self.candidates + 3

    def start(self, task: Task) -> Climb:
        seed = task.given._replace(model_calls=None)
        targets = jnp.zeros((self.rows, task.max_length), jnp.int32)
        no_seed, calls = seed.lengths[0] == 0, task.given.model_calls
        return Climb(seed, seed, self._root(task), targets, jnp.int32(0), no_seed, calls)

    def advance(self, task: Task, climb: Climb) -> Climb:
        """Score one more token of each neighbour, or, if none is left, begin on the next place."""
        current, before, row = climb.current, climb.prefixes, jnp.arange(self.rows)
        expansion = task.expand(before)
        next_place = ~before.live[1:].any()
        edits, real = self._edits(task, current, before.length[0], expansion.scores[0])
        targets = jnp.where(next_place, edits, climb.targets)
        parents = jnp.where(next_place, 0, row)
        after = task.extend(expansion, parents, targets[row, before.length[parents]])
        after = where(~next_place & (row == 0), before, after.only(real | ~next_place))

        best = climb.best.best(1, task.hypotheses(after.only(row > 0)))
        promising = _bound_up_to(task, after, current.lengths[0] + 1) > best.scores[0]
        after = after.only(promising)

        swept = ~after.live.any()
        # By tokens, because the same output may be scored again with other rounding.
        moved = swept & (best.tokens != current.tokens).any()
        return Climb(
            current=where(moved, best, current),
            best=best,
            prefixes=where(swept, self._root(task), after),
            targets=targets,
            moves=climb.moves + moved,
            at_peak=climb.at_peak | (swept & ~moved),
            model_calls=climb.model_calls + before.live.sum(dtype=jnp.int32),
        )

    def done(self, task: Task, climb: Climb) -> Bool[Array, ""]:
        return climb.at_peak | (climb.moves >= self.moves)

    def finish(self, task: Task, climb: Climb) -> Hypotheses:
        return climb.current._replace(model_calls=climb.model_calls)

    def _root(self, task: Task) -> Prefixes:
        return task.root(self.rows).only(jnp.arange(self.rows) == 0)

    def _edits(
        self, task: Task, current: Hypotheses, place: Int[Array, ""], scores: Float[Array, " vocab"]
    ) -> tuple[Int[Array, "rows max_length"], Bool[Array, " rows"]]:
        """The current output and its neighbours at one place, and which of those exist."""
        tokens, index = current.tokens[0], jnp.arange(task.max_length)
        words_left = current.lengths[0] - 1 - place
        scores = jnp.where(task.is_end(jnp.arange(scores.size)), -jnp.inf, scores)
        values, _, words = top_k(scores[None], self.candidates)
        allowed = values > -jnp.inf

        def with_each_word(others: Array) -> Array:
            return jnp.where(index == place, words[:, None], others)

        swapped = tokens[index + (index == place) - (index == place + 1)]
        edits = [
            (tokens, current.lengths[0] > 0),
            (with_each_word(tokens), allowed & (words_left > 0) & (words != tokens[place])),
            (with_each_word(tokens[index - (index > place)]), allowed),
            (tokens[index + (index >= place)], words_left > 0),
            (swapped, (words_left > 1) & (swapped != tokens).any()),
        ]
        targets, real = zip(*edits, strict=True)
        return jnp.vstack(targets), jnp.hstack(real)


def _bound_up_to(task: Task, prefixes: Prefixes, length: Int[Array, ""]) -> Float[Array, " rows"]:
    """The bound on completions no longer than `length`, which is far tighter than the limit's."""
    encoded = task.encoded._replace(limit=jax.lax.min(length, task.limit))
    return dataclasses.replace(task, encoded=encoded).bound(prefixes)
