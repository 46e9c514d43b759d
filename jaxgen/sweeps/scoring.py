"""Decoding and scoring a trained trial."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxgen.ablation.examples import Examples
from jaxgen.data.corpus import CorpusSettings, read_as_trained
from jaxgen.data.datasets.named import Segment
from jaxgen.data.output import open_output
from jaxgen.data.spool import Pair, spool
from jaxgen.errors import InputError, arguments_spelt
from jaxgen.generation.intake import MAX_TOKENS
from jaxgen.metrics import Options, default_metrics
from jaxgen.metrics.segments import as_line, like_references
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.sweeps.folder import MetricScores
from jaxgen.sweeps.plan import Plan, Scoring

# These can be checked only against a trained run's vocabulary.
_NEED_A_RUN = ("prefix", "banned_tokens", "fusion", "contrast", "plausibility")


def _key_for(argument: str) -> str | None:
    """What a sweep calls an argument that a remedy names."""
    if argument in Scoring.model_fields or hasattr(Options, argument):
        return f"scoring.{argument}"
    return {"encoding": "settings.data.encoding", "trust_code": "trust_code"}.get(argument)


@arguments_spelt(_key_for)
def check(plan: Plan, config: RunConfig) -> None:
    """Refuses before any training what would otherwise fail after it."""
    _decoder(plan, None, without=_NEED_A_RUN)
    test, own = _test_set(plan, config.data), plan.own.scoring
    if test and not (own.truncate or config.lengths.truncate_source):
        most = own.max_tokens or MAX_TOKENS
        for line, text in enumerate(test.sources, 1):
            if len(text.split()) >= most:  # There is no vocabulary yet, but a word takes a token.
                raise InputError(
                    f"{test.name}, line {line}: over the limit of {most} tokens. "
                    "Raise it with scoring.max_tokens, or cut long sources with scoring.truncate."
                )


def read_sets(plan: Plan, config: RunConfig, run: RunFolder) -> dict[str, Examples]:
    """By the word that starts their scores' names."""
    sets = {"valid": _validation_set(config, run)}
    return sets | ({"test": test} if (test := _test_set(plan, config.data)) else {})


@arguments_spelt(_key_for)
def score(
    plan: Plan, run: Path, sets: dict[str, Examples], trust_code: bool | str
) -> tuple[MetricScores, dict[str, str]]:
    """The scores and their signatures. The outputs go to `valid.txt` and `test.txt` in the run."""
    from jaxgen.generation.loading import load

    own = plan.own.scoring
    generator = load(run, max_tokens=own.max_tokens, truncate=own.truncate, trust_code=trust_code)
    decoder = _decoder(plan, generator)
    # BLEU and chrF too, so that these trials can share a table with those on longer targets.
    chosen = plan.metrics(
        ["bleu", "chrf", *default_metrics(sets["valid"].references, **plan.metric_options)]
    )
    scores, signatures = {}, {}
    for split, examples in sets.items():
        found = generator.stream(examples.sources, decoder, name=examples.name)
        texts = like_references([outputs[0].text for outputs in found], examples.references)
        with open_output(run / f"{split}.txt") as out:
            out.writelines(f"{as_line(text)}\n" for text in texts)
        for metric in chosen:
            name = f"{split}_{metric.name}"
            scorer = metric.against(examples.references, examples.sources)
            scores[name], signatures[name] = scorer.corpus_score(texts), scorer.signature
    return scores, signatures


def _decoder(plan: Plan, generator: Any, without: tuple[str, ...] = ()) -> Any:
    from jaxgen.generation.decoders import make_decoder

    settings = {key: value for key, value in plan.decoding.items() if not key.startswith(without)}
    with contextlib.chdir(plan.home):  # Constraints name files.
        return make_decoder(settings.pop("decoder", None), settings, generator)


def _test_set(plan: Plan, data: CorpusSettings) -> Examples | None:
    if files := plan.test_files():
        table = plan.own.scoring.table
        return Examples.read(files[0], files[1:], "the test set", encoding=data.encoding, **table)
    if not plan.own.scoring.test:
        return None
    if (examples := read_as_trained(data, "test")) is None:
        raise InputError(
            "scoring.test needs a data set with a test split. "
            "For files of your own, set scoring.test_source and scoring.test_ref."
        )
    return _examples("the test set", examples)


def _validation_set(config: RunConfig, run: RunFolder) -> Examples:
    """The one that training had: held out if none was given, and without any training pair."""
    from jaxgen.training.splits import past_of  # It imports JAX, which the launcher does without.

    with spool(config.data, past_of(config, run)) as corpus:
        examples = read_as_trained(config.data, "validation") or _by_source(corpus.validation)
    unseen = [
        (source, [text for text in references if (source, text) not in corpus.left_out])
        for source, references in examples
    ]
    return _examples("the validation set", (example for example in unseen if example[1]))


def _by_source(pairs: Iterable[Pair]) -> Iterable[Segment]:
    references: dict[str, list[str]] = {}
    for source, target in pairs:
        references.setdefault(source, []).append(target)
    return references.items()


def _examples(name: str, examples: Iterable[Segment]) -> Examples:
    pairs = list(examples)
    return Examples(name, [source for source, _ in pairs], [texts for _, texts in pairs])
