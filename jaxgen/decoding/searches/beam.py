"""The beam kernel. Each step grows the live hypotheses, then collects those that ended."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxgen.decoding.arrays import where
from jaxgen.decoding.decoder import MAX_ROWS, RankingDecoder
from jaxgen.decoding.driver import SourceBatch, drive
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.objectives.base import LENGTH_PENALTIES
from jaxgen.decoding.part import DecodingError, choice, integer, is_concrete, number
from jaxgen.decoding.processors.tokens import MinLength
from jaxgen.decoding.searches.rules import RULES, STOPS
from jaxgen.decoding.searches.sharing import best_extensions
from jaxgen.decoding.task import Expansion, Prefixes, Task


class Frontier(NamedTuple):
    """The side of the search that no length penalty affects."""

    live: Prefixes
    finished: Int[Array, ""]
    leader_finished: Bool[Array, ""]
    """Whether the best extension of any step has ended."""
    model_calls: Int[Array, ""]


class Candidates(NamedTuple):
    """One step's best extensions, in order of rank, and what became of them."""

    rows: Int[Array, " candidates"]
    tokens: Int[Array, " candidates"]
    prefixes: Prefixes
    kept: Bool[Array, " candidates"]
    finished: Bool[Array, " candidates"]


class BeamSearch(NamedTuple):
    frontier: Frontier
    pool: Hypotheses


class Beam(RankingDecoder, random=False):
    """Beam search. Of the best `2 * width` extensions, an end token counts within the best
    `width`, and the best `width` others stay live.

    Attributes:
        n_best: How many hypotheses to return, at most `width`.
        rule: Whose search to reproduce. It gives the defaults of `alpha`, `length_penalty`,
            `stop` and the minimum length.
        stop: "unbeaten" stops once `width` have finished and no live hypothesis, scored as it
            stands, beats the best of them; "heuristic" once it beats none of the best `width`;
            "finished" once `round(width * patience)` have finished; "bound" once no live one can
            change the answer, which gives a cheap loop the time to win; "limit" never stops early.
    """

    width: int = integer(default=5, high=MAX_ROWS)
    n_best: int = integer(default=1, high=MAX_ROWS)
    rule: str = choice(default="default", among=RULES)
    alpha: float = number(default=None, low=-10, high=10)
    length_penalty: str = choice(default=None, among=LENGTH_PENALTIES)
    stop: str = choice(default=None, among=STOPS)
    patience: float = number(default=1.0, low=0, high=1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("alpha", "length_penalty", "stop"):
            if getattr(self, name) is None:
                self._set(name, getattr(RULES[self.rule], name))
        if self.n_best > self.width:
            raise DecodingError(f"n_best must be from 1 to width={self.width}, not {self.n_best}.")
        if is_concrete(self.patience) and self.patience != 1 and self.stop != "finished":
            raise DecodingError(f"patience has no effect with stop={self.stop}. Set stop=finished.")

    @property
    def rows(self) -> int:
        return self.width

    def run(self, batch: SourceBatch) -> Hypotheses:
        return drive(self.with_min_length(), batch)

    def with_min_length(self) -> "Beam":
        """This beam with its rule's minimum length, unless it has one of its own."""
        length = RULES[self.rule].min_length
        if not length or any(isinstance(each, MinLength) for each in self.processors):
            return self
        return dataclasses.replace(self, processors=(MinLength(length=length), *self.processors))

    def start(self, task: Task) -> BeamSearch:
        live = task.root(self.width, in_step=True).only(jnp.arange(self.width) == 0)
        # Only the heuristic looks at more finished hypotheses than are asked for.
        places = self.width if self.stop == "heuristic" else self.n_best
        pool = Hypotheses.empty(places, task.max_length)
        return BeamSearch(Frontier(live, jnp.int32(0), jnp.array(False), jnp.int32(0)), pool)

    def advance(self, task: Task, search: BeamSearch) -> BeamSearch:
        expansion = self.expand(task, search.frontier.live)
        frontier, candidates = self.grow(task, search.frontier, expansion, expansion.totals)
        return BeamSearch(frontier, self.collect(task, search.pool, candidates))

    def done(self, task: Task, search: BeamSearch) -> Bool[Array, ""]:
        (live, finished, leader_finished, _), worst = search.frontier, search.pool.scores[-1]
        exhausted = ~live.live.any()
        if self._is_greedy:
            return exhausted | (finished > 0)
        match self.stop:
            case "unbeaten":  # Where the bound stops it sooner, the answer is the same.
                return (
                    exhausted | self.is_unbeaten(task, search) | (task.bound(live).max() <= worst)
                )
            case "bound":
                return exhausted | (task.bound(live).max() <= worst)
            case "heuristic":
                return exhausted | (_best_as_it_stands(task, live) <= worst)
            case "finished":
                enough = finished >= self._quota
                if RULES[self.rule].exits_early and not self.terms:
                    sooner = leader_finished & (finished >= self.n_best)
                    enough = jnp.where(task.objective.alpha == 0, sooner, enough)
                return exhausted | enough
        return exhausted

    def is_unbeaten(self, task: Task, search: BeamSearch) -> Bool[Array, ""]:
        """This ignores `n_best`, so that the best output does not depend on it."""
        best_live = _best_as_it_stands(task, search.frontier.live)
        return (search.frontier.finished >= self.width) & (best_live <= search.pool.scores[0])

    def finish(self, task: Task, search: BeamSearch) -> Hypotheses:
        (live, finished, _, model_calls), pool = search
        found = pool.best(self.n_best)
        if RULES[self.rule].at_limit == "truncate_if_none":
            cut_off = task.hypotheses(live)._replace(scores=live.total).best(self.n_best)
            found = where(finished > 0, found, cut_off)
        return found._replace(model_calls=model_calls)

    def expand(self, task: Task, live: Prefixes) -> Expansion:
        rule = RULES[self.rule]
        return task.expand(
            live,
            force_end=rule.at_limit == "force_end",
            renormalise=rule.renormalises,
            on_logits=rule.renormalises or self._is_greedy,
            with_prompt=rule.sees_prompt,
        )

    def candidates(self, task: Task) -> int:
        """Enough extensions that `width` go on, even if each hypothesis ends in every way."""
        return (1 + len(task.eos_ids)) * self.width

    def grow(
        self,
        task: Task,
        frontier: Frontier,
        expansion: Expansion,
        priorities: Float[Array, "width vocab"],
    ) -> tuple[Frontier, Candidates]:
        """Choose, by priority, which extensions finish and which stay live."""
        rule = RULES[self.rule]
        values, rows, tokens = best_extensions(task, expansion, priorities, self.candidates(task))
        extended = task.extend(expansion, rows, tokens)
        rank = jnp.arange(rows.size)
        real = values > -jnp.inf
        if rule.shrinks:
            real &= rank < self.width - frontier.finished
        ends = extended.ended if rule.at_limit == "truncate" else task.is_end(tokens)

        finished = real & ends & (rank < rule.ends_within * self.width)
        if rule.first_come:
            finished &= frontier.finished + jnp.cumsum(finished) <= self._quota
        going_on = real & ~ends
        kept = going_on & (jnp.cumsum(going_on) <= self.width)

        _, chosen = jax.lax.top_k(kept.astype(jnp.float32), self.width)
        grown = Frontier(
            live=task.extend(expansion, rows[chosen], tokens[chosen]).only(kept[chosen]),
            finished=frontier.finished + finished.sum(dtype=jnp.int32),
            leader_finished=frontier.leader_finished | finished[0],
            model_calls=frontier.model_calls + frontier.live.live.sum(dtype=jnp.int32),
        )
        return grown, Candidates(rows, tokens, extended.only(values > -jnp.inf), kept, finished)

    def collect(self, task: Task, pool: Hypotheses, candidates: Candidates) -> Hypotheses:
        """The pool, with the step's finished hypotheses in place of any that they beat."""
        arrivals = task.hypotheses(candidates.prefixes.only(candidates.finished))
        return pool.best(pool.scores.size, arrivals)

    @property
    def _quota(self) -> Float[Array, ""]:
        return jnp.maximum(jnp.floor(self.width * self.patience + 0.5), 1)

    @property
    def _is_greedy(self) -> bool:
        return self.width == 1 and RULES[self.rule].greedy_at_width_1


def _best_as_it_stands(task: Task, live: Prefixes) -> Float[Array, ""]:
    return task.score(live.only(live.live)).max()
