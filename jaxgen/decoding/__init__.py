"""Search over any step function: batched, fixed in shape, and compiled."""

from jaxgen.decoding.adapters import BatchedModel, LanguageModel, PrefixModel
from jaxgen.decoding.api import decode, score
from jaxgen.decoding.astar import AStar
from jaxgen.decoding.automaton import Automaton
from jaxgen.decoding.beam import Beam
from jaxgen.decoding.beam_studies import BeamAlphas, BeamTrace, Fate, Trace, trace
from jaxgen.decoding.cache import Cache
from jaxgen.decoding.decoder import Decoder, RankingDecoder
from jaxgen.decoding.diverse_beam import DiverseBeam
from jaxgen.decoding.fusion import Ensemble, ShallowFusion
from jaxgen.decoding.greedy import Greedy
from jaxgen.decoding.hill_climb import HillClimb
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.mbr import MBR, OnHost
from jaxgen.decoding.model import FunctionModel, StepModel
from jaxgen.decoding.objectives import Coverage, SquaredSurprisal, Term, WordReward
from jaxgen.decoding.processors import Example, History, Mask, Processor
from jaxgen.decoding.sample import Sample
from jaxgen.decoding.stochastic_beam import StochasticBeam
from jaxgen.decoding.task import Prefixes, Task
from jaxgen.decoding.token_processors import (
    BannedTokens,
    ForcedPrefix,
    MinLength,
    NoRepeatedNgrams,
    RepetitionPenalty,
)

__all__ = [
    "MBR",
    "AStar",
    "Automaton",
    "BannedTokens",
    "BatchedModel",
    "Beam",
    "BeamAlphas",
    "BeamTrace",
    "Cache",
    "Coverage",
    "Decoder",
    "DiverseBeam",
    "Ensemble",
    "Example",
    "Fate",
    "ForcedPrefix",
    "FunctionModel",
    "Greedy",
    "HillClimb",
    "History",
    "Hypotheses",
    "LanguageModel",
    "Mask",
    "MinLength",
    "NoRepeatedNgrams",
    "OnHost",
    "PrefixModel",
    "Prefixes",
    "Processor",
    "RankingDecoder",
    "RepetitionPenalty",
    "Sample",
    "ShallowFusion",
    "SquaredSurprisal",
    "Status",
    "StepModel",
    "StochasticBeam",
    "Task",
    "Term",
    "Trace",
    "WordReward",
    "decode",
    "score",
    "trace",
]
