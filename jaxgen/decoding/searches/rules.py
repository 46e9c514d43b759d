"""Where the beam searches of different tools differ, as settings of one kernel."""

from typing import Literal, NamedTuple

STOPS = ("unbeaten", "bound", "finished", "heuristic", "limit")


class Rule(NamedTuple):
    stop: str = "unbeaten"
    alpha: float = 1.0
    length_penalty: str = "power"
    min_length: int = 0
    """It holds unless a `MinLength` is among the processors."""
    ends_within: int = 1
    """An end token counts among the best `ends_within * width` extensions."""
    shrinks: bool = False
    """Each finished hypothesis takes a place in the beam for good."""
    first_come: bool = False
    """Once enough have finished, later ones are turned away, however good."""
    at_limit: Literal["force_end", "truncate", "truncate_if_none"] = "force_end"
    renormalises: bool = False
    """Processors act on the logits, before the softmax."""
    sees_prompt: bool = True
    """A token that stands before the output counts as used."""
    greedy_at_width_1: bool = False
    exits_early: bool = False
    """With no length penalty, it stops once a step's best extension and `n_best` in all ended."""


RULES = {
    "default": Rule(),
    "shrinking": Rule(stop="bound", shrinks=True),
    "t5x": Rule(
        stop="bound", alpha=0.6, length_penalty="gnmt", ends_within=2, at_limit="truncate_if_none"
    ),
    "transformers": Rule(stop="heuristic", at_limit="truncate", greedy_at_width_1=True),
    "fairseq": Rule(stop="finished", min_length=1, first_come=True),
    "ctranslate2": Rule(
        stop="finished",
        min_length=1,
        at_limit="truncate",
        renormalises=True,
        sees_prompt=False,
        greedy_at_width_1=True,
        exits_early=True,
    ),
}
