"""The settings that a config leaves out: the run's own, its origin's, or what suits the corpus."""

import math
from collections.abc import Mapping
from typing import Any

from jaxgen import metrics
from jaxgen.console import log
from jaxgen.data.spool import Spool
from jaxgen.errors import InputError
from jaxgen.runs import code
from jaxgen.runs.config import FORMAT_VERSION, LOSSES, RunConfig, overridden
from jaxgen.runs.folder import RunFolder
from jaxgen.settings import flatten
from jaxgen.training.losses import make_loss

_BYTES_A_TOKEN = 4.2
_FEWEST_FOR_A_METRIC = 100  # sources; on fewer, chance moves a metric more than training does


def resolve_defaults(
    config: RunConfig, corpus: Spool, folder: RunFolder, trust_code: bool = False
) -> RunConfig:
    """The config with every setting decided. A run that has begun supplies its own."""
    given = config.given()
    given.pop("format_version", None)
    if folder.exists():
        stored = folder.settings(given, trust_code)
        kept = {key: value for key, value in stored.items() if not key.startswith("data.")}
        return RunConfig.parse(overridden(kept, given))
    given = _inherited(config, trust_code) | given | {"format_version": FORMAT_VERSION}
    if config.training.loss in LOSSES:
        given |= flatten({"loss": vars(make_loss(config))})
    return RunConfig.parse(_defaults(corpus, given) | given)


def tell_of_kept_settings(asked: RunConfig, kept: RunConfig, corpus: Spool) -> None:
    """Names each setting that a resumed run keeps, and that a new one would not have."""
    given = asked.given()
    new = RunConfig.parse(_defaults(corpus, given) | given).flat()
    inherited = ("model.", "vocabulary.") if asked.init.run or teacher_of(asked) else ()
    own = [
        f"{key}={value}"
        for key, value in kept.decisive().items()
        if value != new.get(key, value) and not key.startswith(("format_version", *inherited))
    ]
    if own:
        log.info("The run keeps the settings it began with: %s.", ", ".join(own))


def teacher_of(config: RunConfig) -> str | None:
    teacher = config.loss.arguments.get("teacher")
    return None if teacher is None else str(teacher)


def _inherited(config: RunConfig, trust_code: bool) -> dict[str, Any]:
    """Weights need their model and tokenizers, and a student needs its teacher's tokenizers."""
    given, origin = config.given(), config.init.run or teacher_of(config)
    if origin is None:
        return {}
    groups = ("model.", "vocabulary.") if config.init.run else ("vocabulary.",)
    inherited = RunFolder(origin).settings(given, trust_code, *groups)
    for key, value in inherited.items():
        if given.get(key, value) != value and not (code.split(value) and code.split(given[key])):
            raise InputError(
                f"{key}={given[key]}, but the weights of {origin} need {value}. "
                "Leave that setting out."
            )
    return inherited


def _defaults(corpus: Spool, given: Mapping[str, Any]) -> dict[str, Any]:
    """A small corpus gets small batches, many epochs and much dropout; a large one the opposite."""
    tokens = corpus.target.size / _BYTES_A_TOKEN + corpus.count
    epochs = given.get("training.epochs", round(_clip(300 * tokens**-0.3, 2, 100)))
    batch_tokens = 64 * round(_clip(2.3 * math.sqrt(tokens), 64, 8192) / 64)
    steps = epochs * tokens / given.get("training.batch_tokens", batch_tokens)
    defaults = {
        # Source pieces cost only a look-up, while every target piece is a row of the output layer.
        "vocabulary.source_size": _vocabulary_size(4.8 * math.sqrt(corpus.source.size)),
        "vocabulary.target_size": _vocabulary_size(2.7 * math.sqrt(corpus.target.size)),
        "training.epochs": epochs,
        "training.batch_tokens": batch_tokens,
        "training.shapes": round(_clip((tokens * epochs) ** 0.25 / 7.5, 1, 8)),
        "training.weight_decay": round(_clip(10 / math.sqrt(steps), 0.02, 0.25), 2),
        "training.dropout": round(_clip(0.045 * math.sqrt(epochs), 0.05, 0.3), 2),
        "validation.every": 0.25 if tokens > 1e7 else max(1, epochs // 8),
    }
    if given.get("model.kind", "lstm") == "lstm" and tokens > 1e7:
        defaults |= {"model.embedding_size": 256, "model.hidden_size": 512}
    return defaults | _validation_defaults(corpus, given)


def _validation_defaults(corpus: Spool, given: Mapping[str, Any]) -> dict[str, Any]:
    references = [[target] for _, target in corpus.validation]
    metric, *_ = metrics.default_metrics(references, language=given.get("validation.language"))
    is_enough = len({source for source, _ in corpus.validation}) >= _FEWEST_FOR_A_METRIC
    return {"validation.metric": metric, "validation.select_by": "metric" if is_enough else "loss"}


def _vocabulary_size(about: float) -> int:
    return 100 * round(_clip(about, 100, 16000) / 100)


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
