"""Greedy search."""

from jaxtyping import Array, Bool

from jaxgen.decoding.arrays import top_k
from jaxgen.decoding.decoder import Decoder
from jaxgen.decoding.hypotheses import Hypotheses
from jaxgen.decoding.task import Expansion, Prefixes, Task


class Greedy(Decoder, random=False):
    """Takes the best token at every step."""

    def start(self, task: Task) -> Prefixes:
        return task.root()

    def advance(self, task: Task, prefix: Prefixes) -> Prefixes:
        expansion = self.expand(task, prefix)
        _, _, token = top_k(expansion.scores, 1)
        return task.extend(expansion, None, token)

    def expand(self, task: Task, prefix: Prefixes) -> Expansion:
        return task.expand(prefix, on_logits=True)

    def done(self, task: Task, prefix: Prefixes) -> Bool[Array, ""]:
        return ~prefix.live[0]

    def finish(self, task: Task, prefix: Prefixes) -> Hypotheses:
        return task.hypotheses(prefix)._replace(model_calls=prefix.length[0])
