"""The processor that walks an automaton over tokens. `jaxgen.constraints` makes its tables."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Integer

from jaxgen.decoding.part import DecodingError, integer, number, static
from jaxgen.decoding.processors.base import Example, History, Processor, Progress, Scores

State = Int[Array, ""]


class ArcTable(NamedTuple):
    """One value for each state and class of tokens.

    A state with many arcs has its own row in `full`. One with few lists them, and shares a row
    that says there is no arc. Lists are padded with a class past the last.
    """

    full: ArrayLike
    listed: ArrayLike


class Tables(NamedTuple):
    """A deterministic automaton, in which every accepted output ends with the end token.

    States are numbered in order of their distance from acceptance, so "near enough" and "nearer"
    are each one comparison of a row of targets with a number. The last state is a dead end.
    """

    starts: Int[ArrayLike, " #batch"]
    """One start state for all examples, or one for each."""
    token_classes: Int[ArrayLike, "automata vocab"]
    """For each start state, the class of each token. Tokens that behave alike share a class."""
    distances: Int[ArrayLike, " states"]
    """The fewest tokens that complete an output from each state."""
    first_as_near: Int[ArrayLike, " states"]
    """The first state that is at the same distance."""
    full_rows: Int[ArrayLike, " states"]
    listed_classes: Int[ArrayLike, "states listed"]
    targets: ArcTable
    costs: ArcTable | None
    least_cost: Float[ArrayLike, ""]


class Memory(NamedTuple):
    automaton: Int[Array, ""]
    """Which of the start states is this example's."""
    near_enough: Int[Array, " max_length"]
    """For each position, how many states are near enough to acceptance to move to."""


class Automaton(Processor):
    """Allows only tokens from which the automaton can still accept within the length limit.

    Each step scores `model_weight * log_prob - weight * cost`.

    Attributes:
        share_beam: Divide a beam among hypotheses that are at different distances from
            acceptance. Otherwise whatever is required tends to be put off until the limit.
        first_id: If set, start states go by each example's id, counted from here, not by its row.
        room: The least that a default length limit should be, for what is required to fit.
    """

    tables: Tables
    weight: float = number(default=1.0, low=0, high=1e6)
    model_weight: float = number(default=1.0, low=0, high=1)
    share_beam: bool = static(default=False)
    first_id: int | None = integer(default=None, low=0, static=False)
    room: int = integer(default=0, low=0, static=False)

    @property
    def max_gain(self) -> Float[Array, ""]:
        return self.weight * jnp.maximum(-jnp.asarray(self.tables.least_cost), 0)

    def start(self, example: Example) -> tuple[Memory, State]:
        starts = jnp.asarray(self.tables.starts, jnp.int32)
        tokens_left = example.limit - 1 - jnp.arange(example.max_length)
        near_enough = jnp.searchsorted(self.tables.distances, tokens_left, side="right")
        if self.first_id is not None:
            own = example.id - self.first_id
        else:
            own = example.own_row(jnp.arange(starts.size)) if starts.size > 1 else jnp.int32(0)
        return Memory(own, near_enough), starts[own]

    def apply(
        self, memory: Memory, state: State, history: History, scores: Scores
    ) -> tuple[Scores, State]:
        classes = self._token_classes(memory)
        if classes.size != scores.size:
            sizes = f"{classes.size} tokens, but the model has {scores.size}"
            raise DecodingError(f"The automaton was built for {sizes}.")
        is_near = self._row(self.tables.targets, state) < memory.near_enough[history.length]
        allowed = is_near[classes] & (scores > -jnp.inf)
        scores *= self.model_weight
        if self.tables.costs is not None:
            scores -= self.weight * self._row(self.tables.costs, state)[classes]
        return jnp.where(allowed, scores, -jnp.inf), state

    def update(self, memory: Memory, state: State, token: Int[Array, ""]) -> State:
        full, listed = self.tables.targets
        own_class = jnp.asarray(self.tables.token_classes)[memory.automaton, token].astype(int)
        target = jnp.asarray(full)[_at(self.tables.full_rows, state), own_class]
        is_listed = _at(self.tables.listed_classes, state) == own_class
        return jnp.min(_at(listed, state), where=is_listed, initial=target).astype(jnp.int32)

    def progress(self, memory: Memory, state: State) -> Progress | None:
        if not self.share_beam:
            return None
        # Ending is no progress: once all that is left is the end token, the requirement is met.
        level = -jnp.maximum(_at(self.tables.distances, state), 1)
        nearer = self._row(self.tables.targets, state) < _at(self.tables.first_as_near, state)
        return Progress(level, (nearer & (level < -1))[self._token_classes(memory)])

    def _token_classes(self, memory: Memory) -> Integer[Array, " vocab"]:
        table = jnp.asarray(self.tables.token_classes)
        return table[memory.automaton] if len(table) > 1 else table[0]

    def _row(self, table: ArcTable, state: State) -> Array:
        row = _at(table.full, _at(self.tables.full_rows, state))
        listed = _at(self.tables.listed_classes, state)
        return row.at[listed].set(_at(table.listed, state), mode="drop") if listed.size else row


def _at(table: ArrayLike, index: Int[Array, ""]) -> Array:
    return jnp.asarray(table)[index]
