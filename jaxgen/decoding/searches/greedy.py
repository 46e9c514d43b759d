"""Greedy search."""

from jaxtyping import Array, Bool

from jaxgen.decoding.arrays import top_k
from jaxgen.decoding.decoder import Decoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.task import Prefixes, Task


class Greedy(Decoder):
    """Takes the best token at every step."""

    def start(self, task: Task) -> Prefixes:
        return task.root()

    def advance(self, task: Task, prefix: Prefixes) -> Prefixes:
        expansion = task.expand(prefix)
        _, row, token = top_k(expansion.scores, 1)
        return task.extend(expansion, row, token)

    def done(self, task: Task, prefix: Prefixes) -> Bool[Array, ""]:
        return ~prefix.live[0]

    def finish(self, task: Task, prefix: Prefixes) -> Hypotheses:
        return task.hypotheses(prefix)._replace(model_calls=prefix.length[0])
