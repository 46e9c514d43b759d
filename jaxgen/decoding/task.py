"""One example's search space: the model, processors and objective, behind a few moves.

A decoder takes `task.root(n)`, calls `task.expand(prefixes)`, picks parents and tokens from the
scores, and calls `task.extend` with them. Prefixes always have a leading axis of rows.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jaxgen.decoding.arrays import is_among, log_normaliser, log_softmax, repeat, take, where
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.model import (
    StepModel,
    attention_of,
    checked_logits,
    eos_ids_of,
    init_beam,
    prompt_of,
    step_rows,
)
from jaxgen.decoding.objectives.base import Objective
from jaxgen.decoding.part import DecodingError
from jaxgen.decoding.processors.base import Example, History, Processor, Progress

_FOR_FURTHER_STEPS = "model_state", "processor_states", "shared"


class Prefixes(NamedTuple):
    tokens: Int[Array, "rows max_length"]
    length: Int[Array, " rows"]
    log_prob: Float[Array, " rows"]
    total: Float[Array, " rows"]
    """The sum of step scores. Minus infinity marks a row that holds nothing."""
    status: Int[Array, " rows"]
    """EMPTY until the prefix ends or reaches the limit."""
    model_state: Any
    processor_states: tuple
    term_states: tuple
    shared: Any = None
    """Model state that all rows share. It has no axis of rows, and is never reordered."""

    @property
    def ended(self) -> Bool[Array, " rows"]:
        return jnp.not_equal(self.status, Status.EMPTY)

    @property
    def live(self) -> Bool[Array, " rows"]:
        return ~self.ended & (self.total > -jnp.inf)

    def only(self, keep: Bool[Array, "*#rows"]) -> "Prefixes":
        return self._replace(total=jnp.where(keep, self.total, -jnp.inf))

    def take(self, rows: Int[Array, " new"]) -> "Prefixes":
        return take(self._replace(shared=None), rows)._replace(shared=self.shared)

    def where(self, keep: Bool[Array, " rows"], ended: "Prefixes") -> "Prefixes":
        """These prefixes or else the ended ones, whose states for further steps are not copied."""
        states = {name: getattr(self, name) for name in _FOR_FURTHER_STEPS}
        nothing: dict[str, Any] = dict.fromkeys(states)
        left, right = (each._replace(**nothing) for each in (self, ended))
        return where(keep, left, right)._replace(**states)


class Expansion(NamedTuple):
    """One model call on each prefix."""

    scores: Float[Array, "rows vocab"]
    """What each next token adds to the total."""
    logits: Float[Array, "rows vocab"]
    normaliser: Float[Array, " rows"]
    prefers_end: Bool[Array, " rows"]
    parents: Prefixes
    """The prefixes, with the states that the call left."""

    @property
    def totals(self) -> Float[Array, "rows vocab"]:
        """The total of each extension. Only live prefixes have any."""
        return jnp.where(self.parents.live, self.parents.total, -jnp.inf)[:, None] + self.scores


class Encoded(NamedTuple):
    """Everything in a task that differs between examples."""

    memory: Any
    state: Any
    processor_memories: tuple
    processor_states: tuple
    limit: Int[Array, ""]
    id: Int[Array, ""]
    given: Any
    prompt: Int[Array, " prompt"]

    @classmethod
    def of(
        cls, model: StepModel, processors: tuple[Processor, ...], example: Example, given: Any
    ) -> "Encoded":
        started = [processor.start(example) for processor in processors]
        memories, states = (tuple(pair[side] for pair in started) for side in (0, 1))
        memory, state = model.init(example.source)
        prompt = prompt_of(model, example.source)
        return cls(memory, state, memories, states, example.limit, example.id, given, prompt)


@dataclasses.dataclass(frozen=True)
class Task:
    model: StepModel
    processors: tuple[Processor, ...]
    objective: Objective
    max_length: int
    seed: PRNGKeyArray | None
    encoded: Encoded

    @property
    def limit(self) -> Int[Array, ""]:
        return self.encoded.limit

    @property
    def given(self) -> Any:
        """This example's row of what the decoder gave the driver, such as a result to improve."""
        return self.encoded.given

    @property
    def key(self) -> PRNGKeyArray:
        """A key that depends only on the caller's key and the example's id."""
        if self.seed is None:
            raise DecodingError("This decoder is random: pass key=jax.random.key(seed) to decode.")
        return jax.random.fold_in(self.seed, self.encoded.id)

    @property
    def eos_ids(self) -> tuple[int, ...]:
        return eos_ids_of(self.model)

    def is_end(self, tokens: Int[Array, "*shape"]) -> Bool[Array, "*shape"]:
        return is_among(tokens, self.eos_ids)

    def best_end(self, expansion: Expansion) -> Int[Array, " rows"]:
        """The end token that scores best after each prefix."""
        ends = jnp.array(self.eos_ids, jnp.int32)
        return ends[expansion.scores[:, ends].argmax(axis=1)]

    def root(self, rows: int = 1, *, in_step: bool = False) -> Prefixes:
        """Copies of the empty prefix.

        `in_step` lets a model share one cache among them. It promises that every `expand` gets
        `rows` prefixes that the last one led to, and that the live ones are equally long.
        """
        memory, state, _, processor_states, *_ = self.encoded
        term_states = tuple(term.start(self._attention(state)) for term in self.objective.terms)
        tokens, zero, nothing = jnp.zeros(self.max_length, jnp.int32), jnp.int32(0), jnp.float32(0)
        root = Prefixes(tokens, zero, nothing, nothing, zero, state, processor_states, term_states)
        beam = init_beam(self.model, memory, rows) if in_step else None
        prefixes = repeat(root, rows)
        return prefixes._replace(shared=beam[0], model_state=beam[1]) if beam else prefixes

    def expand(
        self,
        prefixes: Prefixes,
        *,
        force_end: bool = True,
        renormalise: bool = False,
        on_logits: bool = False,
        with_prompt: bool = True,
    ) -> Expansion:
        """Score every next token.

        Args:
            force_end: Only an end token can take the last place.
            renormalise: Take a softmax after the processors.
            on_logits: Penalties scale the model's logits, not its log-probabilities.
            with_prompt: Processors see the tokens that stand before the output.
        """
        positions = jnp.minimum(prefixes.length, self.max_length - 1)  # Idle rows run on.
        last = prefixes.tokens[jnp.arange(positions.size), positions - 1]
        last = jnp.where(positions > 0, last, self.model.bos_id)
        logits, shared, states = step_rows(
            self.model, self.encoded.memory, prefixes.shared, prefixes.model_state, last, positions
        )
        process = functools.partial(self._process, force_end, renormalise, on_logits, with_prompt)
        stepped = prefixes._replace(model_state=states, shared=None)
        expansion = jax.vmap(process)(stepped, logits, last, positions)
        return expansion._replace(parents=expansion.parents._replace(shared=shared))

    def extend(
        self, expansion: Expansion, rows: Int[Array, " new"] | None, tokens: Int[Array, " new"]
    ) -> Prefixes:
        """Add each token to the prefix in that row of the expansion, or with None in its own."""
        parents = expansion.parents if rows is None else expansion.parents.take(rows)
        rows = jnp.arange(tokens.size) if rows is None else rows
        total = expansion.totals[rows, tokens]
        length = parents.length + 1
        is_end, at_limit = self.is_end(tokens), length >= self.limit
        finished = is_end & (~at_limit | expansion.prefers_end[rows])
        status = jnp.where(at_limit, int(Status.TRUNCATED), int(Status.EMPTY))
        is_new = jnp.arange(self.max_length) == parents.length[:, None]
        states = self._processors_with(parents.processor_states)
        return parents._replace(
            tokens=jnp.where(is_new, tokens[:, None], parents.tokens).astype(jnp.int32),
            length=length,
            log_prob=parents.log_prob
            + (expansion.logits[rows, tokens] - expansion.normaliser[rows]),
            total=jnp.where(total > -jnp.inf, total, -jnp.inf),  # NaN is a dead end too.
            status=jnp.where(finished, int(Status.FINISHED), status).astype(jnp.int32),
            processor_states=tuple(
                jax.vmap(functools.partial(processor.update, memory))(state, tokens)
                for processor, memory, state in states
            ),
        )

    def append(
        self, prefixes: Prefixes, expansion: Expansion, tokens: Int[Array, " rows"]
    ) -> Prefixes:
        """Add one token to each live prefix, and leave the others as they ended."""
        return self.extend(expansion, None, tokens).where(prefixes.live, prefixes)

    def score(self, prefixes: Prefixes) -> Float[Array, " rows"]:
        """The objective of each prefix, taken as complete."""
        return jax.vmap(self.objective.score)(prefixes.total, prefixes.length, prefixes.term_states)

    def bound(
        self, prefixes: Prefixes, rest: Float[ArrayLike, "*#rows"] = 0.0
    ) -> Float[Array, " rows"]:
        """A score that no completion of each live prefix can beat; minus infinity for the others.

        `rest` is a bound on the log-probability of the tokens still to come.
        """
        gain = sum(processor.max_gain for processor in self.processors)
        ends = jnp.arange(1, self.max_length + 1, dtype=jnp.int32)
        to_come = ends - prefixes.length[:, None]
        totals = (prefixes.total + rest)[:, None] + gain * to_come.astype(jnp.float32)
        bounds = jax.vmap(self.objective.bound, (0, None, 0))(totals, ends, prefixes.term_states)
        possible = prefixes.live[:, None] & (to_come > 0) & (ends <= self.limit)
        return jnp.where(possible, bounds, -jnp.inf).max(axis=-1)

    def hypotheses(self, prefixes: Prefixes) -> Hypotheses:
        """The prefixes that have ended, in place; the other rows are empty."""
        tokens, length, log_prob, total, status, *_ = prefixes
        every = Hypotheses(tokens, length, log_prob, self.score(prefixes), status)
        return every.only(prefixes.ended & (total > -jnp.inf))

    def progress(self, prefixes: Prefixes) -> Progress | None:
        """How far each prefix has come with the processors' requirements, if they have any."""

        def of_one(states: tuple) -> Progress | None:
            each = [p.progress(memory, state) for p, memory, state in self._processors_with(states)]
            made = [progress for progress in each if progress is not None]
            return (
                functools.reduce(functools.partial(jax.tree.map, jnp.add), made) if made else None
            )

        return jax.vmap(of_one, axis_size=prefixes.length.size)(prefixes.processor_states)

    def _process(
        self,
        force_end: bool,
        renormalise: bool,
        on_logits: bool,
        with_prompt: bool,
        prefix: Prefixes,
        logits: Array,
        last: Int[Array, ""],
        position: Int[Array, ""],
    ) -> Expansion:
        logits = checked_logits(self.model, logits)
        normaliser = log_normaliser(logits)
        scores = log_probs = logits - normaliser

        history = History(
            *(prefix.tokens, position, last, self.limit, self.model.eos_id, self.eos_ids),
            prompt=self.encoded.prompt if with_prompt else None,
            logit_offset=normaliser if on_logits else 0.0,
        )
        processor_states = []
        for processor, memory, before in self._processors_with(prefix.processor_states):
            scores, after = processor.apply(memory, before, history, scores)
            processor_states.append(after)
        if renormalise:
            scores = log_softmax(scores)
        term_states = []
        for term, before in zip(self.objective.terms, prefix.term_states, strict=True):
            scores -= term.step_cost(log_probs)
            term_states.append(term.update(before, self._attention(prefix.model_state)))
        if force_end:
            too_long = (position + 1 >= self.limit) & ~self.is_end(jnp.arange(scores.size))
            scores = jnp.where(too_long, -jnp.inf, scores)

        stepped = prefix._replace(
            processor_states=tuple(processor_states), term_states=tuple(term_states)
        )
        prefers_end = jnp.stack([logits[end] for end in self.eos_ids]).max() >= logits.max()
        return Expansion(scores, logits, normaliser, prefers_end, stepped)

    def _processors_with(self, states: tuple) -> list[tuple[Processor, Any, Any]]:
        return list(zip(self.processors, self.encoded.processor_memories, states, strict=True))

    def _attention(self, state: Any) -> Any:
        return functools.partial(attention_of, self.model, self.encoded.memory, state)
