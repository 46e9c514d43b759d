"""Search over any step function: batched, fixed in shape, and compiled."""

from jaxgen.decoding.api import decode, score
from jaxgen.decoding.beam import Beam
from jaxgen.decoding.decoder import Decoder, RankingDecoder
from jaxgen.decoding.greedy import Greedy
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.model import FunctionModel, StepModel
from jaxgen.decoding.objectives import Coverage, SquaredSurprisal, Term, WordReward
from jaxgen.decoding.processors import BannedTokens, Mask, Processor
from jaxgen.decoding.task import Prefixes, Task

__all__ = [
    "BannedTokens",
    "Beam",
    "Coverage",
    "Decoder",
    "FunctionModel",
    "Greedy",
    "Hypotheses",
    "Mask",
    "Prefixes",
    "Processor",
    "RankingDecoder",
    "SquaredSurprisal",
    "Status",
    "StepModel",
    "Task",
    "Term",
    "WordReward",
    "decode",
    "score",
]
