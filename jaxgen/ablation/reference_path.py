"""How far a reference got in a traced beam search, and whose fault it is if it lost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxgen import decoding
from jaxgen.ablation.search_errors import plain_scores, ranks_by_log_prob
from jaxgen.decoding.searches.beam_studies import Fate, Trace
from jaxgen.generation.outputs import Output


class ReferencePath(NamedTuple):
    ranks: list[int]
    """Its rank at each step, for as long as it was among the candidates."""
    step: int
    """Where its story ends, counting from 1."""
    story: str
    verdict: str


def follow_reference(
    trace: Trace,
    beam: decoding.Beam,
    output: Output,
    tokens: Sequence[int],
    log_probs: Sequence[float],
    obstacle: str = "",
) -> ReferencePath:
    """`log_probs` has the model's figure for each prefix of the reference's `tokens`.

    `obstacle` says why no search could give the reference, if none could.
    """
    steps, ranks, fate = trace.steps, [-1], Fate.KEPT
    for step, token in enumerate(tokens[: int(trace.step_count)]):
        is_next = (steps.parents[step] == ranks[-1]) & (steps.tokens[step] == token)
        found = np.flatnonzero(is_next & (steps.fates[step] != Fate.NONE)).tolist()
        fate = Fate(int(steps.fates[step, found[0]])) if found else Fate.NONE
        ranks += found[:1]
        if fate != Fate.KEPT:
            break

    if list(tokens) == output.tokens:
        return ReferencePath(ranks[1:], step + 1, "The output is the reference.", "")
    if fate == Fate.KEPT or (fate == Fate.FINISHED and step + 1 < len(tokens)):
        story = f"The reference was still on the beam when the search stopped, at step {step + 1}."
    elif fate == Fate.FINISHED:
        story = f"The reference finished at step {step + 1}, and was outscored."
    else:
        story = f"The reference fell off the beam at step {step + 1}."
    verdict = obstacle or _verdict(beam, output, log_probs[-1], len(tokens))
    return ReferencePath(ranks[1:], step + 1, story, verdict)


def _verdict(beam: decoding.Beam, output: Output, log_prob: float, length: int) -> str:
    if beam.processors or not ranks_by_log_prob(beam):
        return f"Its log-probability is {log_prob:.3f}, and the output's is {output.log_prob:.3f}."
    (score,) = plain_scores(beam, [log_prob], [length])
    scores = f"the reference scores {score:.3f} and the output {output.score:.3f}"
    if score > output.score:
        return f"A search error: {scores}, so a better search would prefer the reference."
    return f"A model error: {scores}, so a better search would still reject it."
