"""Exact search: A* over a frontier of fixed size."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxgen.decoding.arrays import put, take, top_k
from jaxgen.decoding.decoder import MAX_ROWS
from jaxgen.decoding.driver import SourceBatch, drive
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.model import StepModel, sized, weight_count
from jaxgen.decoding.part import DecodingError, integer, static
from jaxgen.decoding.processors.base import Example
from jaxgen.decoding.searches.seeded import SeededDecoder
from jaxgen.decoding.task import Encoded, Expansion, Prefixes, Task

Heuristic = Callable[[Task, Prefixes], Float[Array, " rows"]]
"""The most that the tokens still to come can add to each prefix's total. Zero is always true."""

_CHILDREN_PER_ROW = 3
_COPIES_PER_ROW = 2 + _CHILDREN_PER_ROW  # of a model state, within a step
_USUAL_FRONTIER = 512
_USUAL_BUDGET = 30_000
_SMALL_MODEL = 10_000_000  # weights, up to which a model gets the whole usual budget
_USUAL_BYTES = 2**30  # for all the examples that are searched side by side
_MOST_BYTES = 2**32  # for one example alone


class Nodes(NamedTuple):
    prefixes: Prefixes
    bounds: Float[Array, " nodes"]
    """The best score within reach through the tokens not yet taken."""
    taken: UInt32[Array, "nodes words"]
    """One bit for each token that has already made a child of this node."""


class ExactSearch(NamedTuple):
    frontier: Nodes
    best: Hypotheses
    dropped: Float[Array, ""]
    """The highest bound among the nodes that a full frontier had to let go."""
    expanded: Int[Array, ""]


class AStar(SeededDecoder, random=False):
    """Expands the prefixes with the highest bounds, until none can beat the best output so far.

    The result is `certified` as optimal, or else has the `gap` by which another output still
    might beat it. A step adds only the best few children, and a node with more to offer waits for
    another turn. While the frontier is over half full, the deepest nodes go first, which drains it.

    Attributes:
        width: How many prefixes of one example each model call extends.
        frontier: How many prefixes can wait, each with its own model state. By default 512, or
            as many as fit in 1 GB, and then `width` shrinks in proportion.
        budget: How many prefixes of one example to expand before giving up on a certificate.
            By default 30,000, or fewer for a model of over 10 million weights.
        heuristic: Tightens the bounds. If it ever promises too little, certificates are void.
    """

    width: int = integer(default=16, high=MAX_ROWS)
    frontier: int | None = integer(default=None, high=2**20)
    budget: int | None = integer(default=None, high=2**30, static=False)
    heuristic: Heuristic | None = static(default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        least = (1 + _CHILDREN_PER_ROW) * self.width
        if self.frontier is not None and self.frontier < least:
            raise DecodingError(f"width={self.width} needs a frontier of at least {least}.")

    @property
    def rows(self) -> int:
        return self.width

    def run(self, batch: SourceBatch) -> Hypotheses:
        fitted, slots = self._fitted(batch)
        return drive(fitted, dataclasses.replace(batch, slots=slots), self.best_seed(batch))

    def start(self, task: Task) -> ExactSearch:
        assert self.frontier is not None
        vocab = jax.eval_shape(task.expand, task.root()).scores.shape[-1]
        bound = self._bound(task, task.root())[0]
        frontier = Nodes(
            prefixes=task.root(self.frontier),
            bounds=jnp.full(self.frontier, -jnp.inf, jnp.float32).at[0].set(bound),
            taken=jnp.zeros((self.frontier, -(-vocab // 32)), jnp.uint32),
        )
        seed = task.given._replace(model_calls=None)
        return ExactSearch(frontier, seed, jnp.float32(-jnp.inf), jnp.int32(0))

    def advance(self, task: Task, search: ExactSearch) -> ExactSearch:
        places = self._next_in_line(search.frontier)
        nodes = take(search.frontier, places)
        prefixes = nodes.prefixes.only(nodes.bounds > search.best.scores[0])
        expansion = task.expand(prefixes)

        ended = task.extend(expansion, None, task.best_end(expansion))
        best = search.best.best(1, task.hypotheses(ended))

        nodes, children = self._branch(task, nodes, expansion, _quota(search.frontier))
        bounds = search.frontier.bounds.at[places].set(nodes.bounds)
        frontier = search.frontier._replace(
            bounds=jnp.where(bounds > best.scores[0], bounds, -jnp.inf),
            taken=search.frontier.taken.at[places].set(nodes.taken),
        )
        frontier, dropped = _admit(frontier, children, children.bounds > best.scores[0])
        expanded = search.expanded + prefixes.live.sum(dtype=jnp.int32)
        return ExactSearch(frontier, best, jnp.maximum(search.dropped, dropped), expanded)

    def done(self, task: Task, search: ExactSearch) -> Bool[Array, ""]:
        assert self.budget is not None
        settled = search.frontier.bounds.max() <= search.best.scores[0]
        return settled | (search.expanded >= self.budget)

    def finish(self, task: Task, search: ExactSearch) -> Hypotheses:
        reachable = jnp.maximum(search.frontier.bounds.max(), search.dropped)
        certified = reachable <= search.best.scores[0]
        return search.best._replace(
            model_calls=task.given.model_calls + search.expanded,
            certified=certified,
            gap=jnp.where(certified, 0, reachable - search.best.scores[0]),
        )

    def _next_in_line(self, frontier: Nodes) -> Int[Array, " width"]:
        waiting = frontier.bounds > -jnp.inf
        crowded = waiting.sum() > waiting.size // 2
        depth_then_bound = frontier.prefixes.length + jnp.arctan(frontier.bounds) / jnp.pi
        priority = jnp.where(crowded & waiting, depth_then_bound, frontier.bounds)
        return jax.lax.top_k(priority, self.width)[1]

    def _branch(
        self, task: Task, nodes: Nodes, expansion: Expansion, quota: Int[Array, ""]
    ) -> tuple[Nodes, Nodes]:
        """The nodes, bounded by what they have left to offer, and their best new children."""
        totals = _untaken(task, expansion.totals, nodes.taken)
        values, rows, tokens = top_k(totals, _CHILDREN_PER_ROW * self.width)
        real = (values > -jnp.inf) & (jnp.arange(values.size) < quota)
        children = task.extend(expansion, rows, tokens).only(real)
        bounds = jnp.minimum(self._bound(task, children), nodes.bounds[rows])

        bits = real.astype(jnp.uint32) << (tokens % 32).astype(jnp.uint32)
        taken = nodes.taken.at[rows, tokens // 32].add(bits)
        best_left = _untaken(task, expansion.scores, taken).max(axis=-1)
        left = task.bound(expansion.parents.only(best_left > -jnp.inf), best_left)
        return (
            Nodes(nodes.prefixes, jnp.minimum(left, nodes.bounds), taken),
            Nodes(children, bounds, jnp.zeros_like(taken[rows])),
        )

    def _bound(self, task: Task, prefixes: Prefixes) -> Float[Array, " rows"]:
        rest = jnp.zeros(()) if self.heuristic is None else self.heuristic(task, prefixes)
        return task.bound(prefixes.only(jnp.greater(rest, -jnp.inf)), rest)

    def _fitted(self, batch: SourceBatch) -> tuple["AStar", int]:
        """This search with its defaults fitted to the model, and how many to run side by side."""
        node_bytes, width, frontier = self._node_bytes(batch), self.width, self.frontier
        if frontier is None:
            room = _USUAL_BYTES // node_bytes
            width = max(1, min(width, room // (4 * _COPIES_PER_ROW)))
            frontier = min(_USUAL_FRONTIER, (room - _COPIES_PER_ROW * width) // 2)
            frontier = max(frontier, (1 + _CHILDREN_PER_ROW) * width)
        # A new example's frontier is made beside the one that it replaces.
        needed = (2 * frontier + _COPIES_PER_ROW * width) * node_bytes
        if needed > _MOST_BYTES:
            raise DecodingError(
                f"frontier={frontier} would hold {needed / 2**30:.1f} GB of model states, "
                f"over the limit of {_MOST_BYTES // 2**30} GB. Lower it, or max_length."
            )
        # The last hard example keeps every slot running, so fewer slots waste less.
        wanted = batch.limits.size if batch.slots is None else batch.slots // 4
        slots = max(1, min(_USUAL_BYTES // needed, wanted))
        budget = default_budget(batch.model) if self.budget is None else self.budget
        return dataclasses.replace(self, width=width, frontier=frontier, budget=budget), slots

    def _node_bytes(self, batch: SourceBatch) -> int:
        max_length, zero = self.max_length, jnp.int32(0)
        assert max_length is not None

        def states() -> tuple:
            example = Example(take(batch.sources, 0), zero, zero, zero, max_length, batch.ids.size)
            encoded = Encoded.of(sized(batch.model, max_length), self.processors, example, None)
            return encoded.state, encoded.processor_states, jnp.zeros(max_length, jnp.int32)

        leaves = jax.tree.leaves(jax.eval_shape(states))
        return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)


def default_budget(model: StepModel) -> int:
    """A prefix's cost grows faster than the weights do, since its state grows with them."""
    share = _SMALL_MODEL / max(weight_count(model), _SMALL_MODEL)
    return max(100, int(round(_USUAL_BUDGET * share**1.5, -2)))


def _quota(frontier: Nodes) -> Int[Array, ""]:
    """How many children a step may add: a share of the room left, so a deep dive never fills it."""
    return jnp.maximum((frontier.bounds == -jnp.inf).sum() // 8, 1)


def _untaken(
    task: Task, scores: Float[Array, "rows vocab"], taken: UInt32[Array, "rows words"]
) -> Float[Array, "rows vocab"]:
    """The scores of the tokens that can still make a child. An end token never does."""
    rows, vocab = scores.shape
    bits = (taken[..., None] >> jnp.arange(32, dtype=jnp.uint32)) & 1
    closed = (bits.reshape(rows, -1)[:, :vocab] > 0) | task.is_end(jnp.arange(vocab))
    return jnp.where(closed, -jnp.inf, scores)


def _admit(
    frontier: Nodes, children: Nodes, wanted: Bool[Array, " children"]
) -> tuple[Nodes, Float[Array, ""]]:
    """Put the wanted children in place of the worst nodes, and give the best bound so lost."""
    _, worst = jax.lax.top_k(-frontier.bounds, wanted.size)
    places = worst[jnp.cumsum(wanted) - 1]
    dropped = jnp.where(wanted, frontier.bounds[places], -jnp.inf).max()
    nowhere = frontier.bounds.size
    return put(frontier, jnp.where(wanted, places, nowhere), children), dropped
