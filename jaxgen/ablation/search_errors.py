"""Whose fault a wrong output is, the search's or the model's, as exact search shows."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxgen import decoding
from jaxgen.ablation.measures import mean
from jaxgen.ablation.searches import Decoded
from jaxgen.data.vocabulary import tidy
from jaxgen.decoding.objectives.base import LENGTH_PENALTIES
from jaxgen.metrics import Scorer
from jaxgen.reports.table import Column, Row
from jaxgen.runs.digest import digest

_ROUNDING = 1e-4

Flags = Bool[np.ndarray, " lines"]

COLUMNS = (
    Column(
        "search_errors",
        "search errors",
        ".1%",
        "Lines where exact search, under the same objective, found an output that scores higher.",
    ),
    Column(
        "lucky_errors",
        "lucky",
        ".1%",
        "Lines with a search error whose output beats exact search's on the first metric.",
    ),
    Column(
        "model_errors",
        "model errors",
        ".1%",
        "Lines whose output is certified as the model's best, and yet is not a reference.",
    ),
    Column("certified", "certified", ".1%", "Lines where exact search proved its output the best."),
)


def error_shares(
    decoders: Sequence[decoding.Decoder],
    decoded: Sequence[Decoded],
    references: Sequence[Sequence[str]],
    scorer: Scorer,
    real: Flags,
) -> list[Row]:
    """`split_errors` as shares of the `real` lines, for the settings of one model."""
    metric = scorer.metric
    scores = np.array([metric.segment_scores(scorer.statistics(each.nbest)) for each in decoded])
    quality = metric.direction * scores
    errors = split_errors(decoders, decoded, references, quality)
    return [{key: mean(flags, real) for key, flags in each.items()} for each in errors]


def split_errors(
    decoders: Sequence[decoding.Decoder],
    decoded: Sequence[Decoded],
    references: Sequence[Sequence[str]],
    quality: Float[np.ndarray, "settings lines"],
) -> list[dict[str, Flags]]:
    """For each setting, which lines count under each of `COLUMNS`; nothing if no search judges it.

    `quality` is each line's score on a metric, signed so that higher is better.
    """
    exact = [index for index, each in enumerate(decoded) if each.certified[0] is not None]
    exact.sort(key=lambda i: (abs(decoders[i].objective.alpha), -sum(_certified(decoded[i]))))
    results: list[dict[str, Flags]] = [{} for _ in decoded]
    if not exact:
        return results
    right = [set(map(tidy, texts)) for texts in references]
    spaces = [digest([decoder.processors, decoder.max_length]) for decoder in decoders]
    for index, (decoder, own) in enumerate(zip(decoders, decoded, strict=True)):
        peers = (i for i in exact if spaces[i] == spaces[index])
        judge = next((i for i in peers if _can_judge(decoders[i], decoder)), None)
        if judge is None:
            continue
        best = decoded[judge]
        missed = np.array(best.score) > _scores(decoders[judge], own) + _ROUNDING
        pairs = zip(map(tidy, own.text), right, strict=True)
        wrong = np.array([text not in texts for text, texts in pairs])
        results[index] = {
            "search_errors": missed,
            "lucky_errors": missed & (quality[index] > quality[judge]),
            "model_errors": ~missed & _certified(best) & wrong,
        }
    for index in exact:
        results[index]["certified"] = _certified(decoded[index])
    return results


def ranks_by_log_prob(decoder: decoding.Decoder) -> bool:
    """Whether an output's score follows from its log-probability and its length alone."""
    only_masks = all(isinstance(each, decoding.Mask) for each in decoder.processors)
    return only_masks and not decoder.objective.terms


def plain_scores(
    decoder: decoding.Decoder, log_probs: Sequence[float], lengths: Sequence[int]
) -> Float[np.ndarray, " lines"]:
    penalty = LENGTH_PENALTIES[decoder.objective.length_penalty]
    return np.array(log_probs) / penalty(np.maximum(lengths, 1.0), decoder.objective.alpha)


def _certified(decoded: Decoded) -> Flags:
    return np.array(decoded.certified, bool)


def _can_judge(exact: decoding.Decoder, other: decoding.Decoder) -> bool:
    """Both must search for the same thing, if `other` ranks by anything."""
    if isinstance(other, decoding.RankingDecoder):
        return _objective(exact) == _objective(other)
    return ranks_by_log_prob(exact)


def _objective(decoder: decoding.Decoder) -> str:
    objective = decoder.objective
    if objective.alpha == 0:
        objective = dataclasses.replace(objective, length_penalty="power")
    return digest(objective)


def _scores(exact: decoding.Decoder, decoded: Decoded) -> Float[np.ndarray, " lines"]:
    """The outputs' scores under the exact search's objective."""
    if ranks_by_log_prob(exact):
        return plain_scores(exact, decoded.log_prob, decoded.length)
    return np.array(decoded.score)
