"""Search over any step function: batched, fixed in shape, and compiled."""

from jaxgen.decoding.adapters import BatchedModel, LanguageModel, PrefixModel
from jaxgen.decoding.api import decode, score
from jaxgen.decoding.cache import Cache
from jaxgen.decoding.decoder import Decoder, RankingDecoder
from jaxgen.decoding.ensemble import Ensemble
from jaxgen.decoding.hypotheses import Hypotheses, Status
from jaxgen.decoding.model import FunctionModel, StepModel
from jaxgen.decoding.objectives.base import Term
from jaxgen.decoding.objectives.terms import Coverage, SquaredSurprisal, WordReward
from jaxgen.decoding.part import DecodingError
from jaxgen.decoding.processors.automaton import Automaton
from jaxgen.decoding.processors.base import Example, History, Mask, Processor
from jaxgen.decoding.processors.fusion import Contrastive, ShallowFusion
from jaxgen.decoding.processors.tokens import (
    BannedTokens,
    ForcedEnd,
    ForcedPrefix,
    MinLength,
    NoRepeatedNgrams,
    Renormalise,
    RepetitionPenalty,
)
from jaxgen.decoding.searches.astar import AStar
from jaxgen.decoding.searches.beam import Beam
from jaxgen.decoding.searches.beam_studies import BeamAlphas, BeamTrace, Fate, Trace, trace
from jaxgen.decoding.searches.diverse_beam import DiverseBeam
from jaxgen.decoding.searches.greedy import Greedy
from jaxgen.decoding.searches.hill_climb import HillClimb
from jaxgen.decoding.searches.mbr import MBR, OnHost
from jaxgen.decoding.searches.sample import Sample
from jaxgen.decoding.searches.smc import SMC
from jaxgen.decoding.searches.stochastic_beam import StochasticBeam
from jaxgen.decoding.task import Prefixes, Task

__all__ = [
    "MBR",
    "SMC",
    "AStar",
    "Automaton",
    "BannedTokens",
    "BatchedModel",
    "Beam",
    "BeamAlphas",
    "BeamTrace",
    "Cache",
    "Contrastive",
    "Coverage",
    "Decoder",
    "DecodingError",
    "DiverseBeam",
    "Ensemble",
    "Example",
    "Fate",
    "ForcedEnd",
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
    "Renormalise",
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
