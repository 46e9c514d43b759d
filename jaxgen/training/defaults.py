"""The settings that a config leaves out: the run's own, its origin's, or what suits the corpus."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxgen import metrics
from jaxgen.console import log
from jaxgen.data.profile import Profile
from jaxgen.data.spool import Spool
from jaxgen.errors import InputError
from jaxgen.models.pretrained import published
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.runs import code
from jaxgen.runs.config import FORMAT_VERSION, LOSSES, RunConfig, overridden
from jaxgen.runs.folder import RunFolder
from jaxgen.settings import flatten
from jaxgen.training.losses import make_loss
from jaxgen.training.word_defaults import word_defaults

_BYTES_A_TOKEN = 4.2
_FEWEST_FOR_A_METRIC = 100  # sources; on fewer, chance moves a metric more than training does
_OF_WEIGHTS = ("model.", "vocabulary.")
_UNITS = {"char": "characters", "symbol": "symbols", "word": "words"}

_LARGER: dict[str, dict[str, Any]] = {
    "lstm": {"model.embedding_size": 256, "model.hidden_size": 512},
    "transformer": {"model.width": 256, "model.encoder_layers": 6},
}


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
    files = _pretrained_files(config)
    resolved = RunConfig.parse(_defaults(corpus, given, files) | given)
    _check_origin(resolved, files)
    return resolved


def tell_of_choices(config: RunConfig) -> None:
    """One line on how a new run reads and judges its corpus."""
    own, validation = config.vocabulary, config.validation
    kinds = own.target_kind if config.model.joint_vocabulary else own.source_kind, own.target_kind
    source, target = (
        "the model's own tokens"
        if config.model.kind == "pretrained"
        else "decomposed " * decomposes + _UNITS.get(kind, "subwords")
        for kind, decomposes in zip(
            kinds, (own.decompose_source, own.decompose_target), strict=True
        )
    )
    if config.model.kind != "pretrained":
        source = " + ".join(source if kind == "text" else kind for kind in own.column_kinds)
    copying = ", with copying" if getattr(config.model, "copy_source", False) else ""
    judge = validation.metric if validation.select_by == "metric" else "loss"
    log.info(
        "Reading %s and writing %s%s. Validation %s picks the best weights.",
        source,
        target,
        copying,
        judge,
    )


def tell_of_kept_settings(asked: RunConfig, folder: RunFolder, corpus: Spool) -> None:
    """Names each setting that a resumed run keeps, and that a new one would not have."""
    given = asked.given()
    new = RunConfig.parse(_defaults(corpus, given, folder.pretrained_files()) | given).flat()
    inherited = (*_OF_WEIGHTS, "text.") if asked.init.run or asked.teacher else ()
    own = [
        f"{key}={value}"
        for key, value in folder.config().decisive().items()
        if value != new.get(key, value)
        and not (key in given or key.startswith(("format_version", *inherited)))
    ]
    if own:
        log.info("The run keeps the settings it began with: %s.", ", ".join(own))


def _inherited(config: RunConfig, trust_code: bool) -> dict[str, Any]:
    """Weights need their model and tokenizers, and a student needs its teacher's tokenizers."""
    given, origin = config.given(), config.init.parent or config.teacher
    if origin is None:
        return {}
    folder = RunFolder(origin)
    text = folder.settings(given, trust_code, "text.")
    if config.init.published:
        return text
    needed = folder.settings(
        given, trust_code, *(_OF_WEIGHTS if config.init.run else ["vocabulary."])
    )
    for key, value in needed.items():
        if given.get(key, value) != value and not (code.split(value) and code.split(given[key])):
            raise InputError(
                f"{key}={given[key]}, but the weights of {origin} need {value}. "
                "Leave that setting out."
            )
    return needed | text


def _pretrained_files(config: RunConfig) -> Pretrained | None:
    if config.init.published:
        return Pretrained(config.init.published)
    origin = config.init.parent or config.teacher
    return RunFolder(origin).pretrained_files() if origin else None


def _check_origin(config: RunConfig, files: Pretrained | None) -> None:
    if (config.model.kind == "pretrained") != bool(files):
        raise InputError(
            f"model.kind={config.model.kind} cannot use the tokenizer of a fine-tuned teacher. "
            "Start the student from a model of that family, with init.run=hf:NAME."
            if files
            else "model.kind=pretrained needs weights. Name them with init.run=hf:NAME."
        )
    if not files:
        if key := next((key for key, value in config.text.flat().items() if value), None):
            raise InputError(f"text.{key} is for fine-tuning, with init.run=hf:NAME. Leave it out.")
        return
    model, lengths = published.read_config(files), config.lengths
    longest = (max if model.encoder_layers else sum)([lengths.max_source, lengths.max_target])
    if longest > (model.max_positions or longest):
        raise InputError(
            f"lengths.max_source={lengths.max_source} and lengths.max_target={lengths.max_target} "
            f"need {longest} positions, and the model has {model.max_positions}. Lower them."
        )


def _defaults(corpus: Spool, given: Mapping[str, Any], files: Pretrained | None) -> dict[str, Any]:
    tokens = corpus.target.size / _BYTES_A_TOKEN + corpus.count
    own = _fine_tuning(tokens, given, files) if files else _from_scratch(tokens, given, corpus)
    if not files and corpus.profile.is_word_task and given.get("model.kind", "lstm") == "lstm":
        own |= word_defaults(corpus.profile, corpus.count, given)
    own["vocabulary.columns"] = ",".join(corpus.profile.columns)
    if not files:
        own |= _tokens(corpus.profile, own | dict(given))
    return own | _validation(corpus, (own | dict(given)))


def _tokens(profile: Profile, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Characters are decomposed in sources. In targets only Korean's are, for constraints' sake."""
    model = {key: value for key, value in settings.items() if key.startswith("model.")}
    is_joint = RunConfig.parse(model).model.joint_vocabulary
    units = [profile.joint_unit] * 2 if is_joint else [profile.source.unit, profile.target.unit]
    source = settings.get("vocabulary.source_kind", units[0])
    target = settings.get("vocabulary.target_kind", units[1])
    is_korean = profile.target.is_korean or (is_joint and profile.source.is_korean)
    decomposes = [source == "char", target == "char" and is_korean]
    if is_joint:
        asked = settings.get("vocabulary.decompose_source", decomposes[1])
        decomposes = [settings.get("vocabulary.decompose_target", asked)] * 2
    return {
        "vocabulary.source_kind": source,
        "vocabulary.target_kind": target,
        "vocabulary.decompose_source": decomposes[0],
        "vocabulary.decompose_target": decomposes[1],
    }


def _from_scratch(tokens: float, given: Mapping[str, Any], corpus: Spool) -> dict[str, Any]:
    """A small corpus gets small batches, many epochs and much dropout; a large one the opposite."""
    epochs = given.get("training.epochs", round(np.clip(300 * tokens**-0.3, 2, 100)))
    batch_tokens = 64 * round(np.clip(2.3 * math.sqrt(tokens), 64, 8192) / 64)
    steps = epochs * tokens / given.get("training.batch_tokens", batch_tokens)
    defaults = {
        # Source pieces cost only a look-up, while every target piece is a row of the output layer.
        "vocabulary.source_size": _vocabulary_size(4.8 * math.sqrt(corpus.source.size)),
        "vocabulary.target_size": _vocabulary_size(2.7 * math.sqrt(corpus.target.size)),
        "training.epochs": epochs,
        "training.batch_tokens": batch_tokens,
        "training.shapes": round(np.clip((tokens * epochs) ** 0.25 / 7.5, 1, 8)),
        "training.weight_decay": round(np.clip(10 / math.sqrt(steps), 0.02, 0.25), 2),
        "training.dropout": round(np.clip(0.045 * math.sqrt(epochs), 0.05, 0.3), 2),
        "validation.every": 0.25 if tokens > 1e7 else max(1, epochs // 8),
    }
    return defaults | (_LARGER.get(given.get("model.kind", "lstm"), {}) if tokens > 1e7 else {})


def _fine_tuning(tokens: float, given: Mapping[str, Any], files: Pretrained) -> dict[str, Any]:
    """Adafactor's rate is relative to the size of each weight, so one rate suits every family."""
    model = published.read_config(files)
    is_prompted, positions = not model.encoder_layers, model.max_positions or 2**16
    epochs = given.get("training.epochs", round(np.clip(100 * tokens**-0.3, 1, 10)))
    max_target = given.get("lengths.max_target", min(256, positions // (1 + is_prompted)))
    defaults = {
        "lengths.max_source": int(np.clip(positions - is_prompted * max_target, 2, 512)),
        "lengths.max_target": max_target,
        "lengths.truncate_source": True,
        "training.epochs": epochs,
        "training.batch_tokens": 64 * round(np.clip(math.sqrt(tokens * epochs), 128, 1024) / 64),
        "training.shapes": round(np.clip((tokens * epochs) ** 0.25 / 4, 1, 8)),
        "training.optimizer": "adafactor",
        "training.learning_rate": 0.002,
        "training.warmup_steps": 20,
        "training.weight_decay": 0.0,
        # Pairs that are seen once are not overfitted.
        "training.dropout": published.dropout(files) if epochs > 1 else 0.0,
        "training.label_smoothing": 0.0,
        "training.log_every": 10,
        "training.checkpoint_seconds": 300,
        "validation.every": 0.25 if tokens > 1e7 else max(1, epochs // 4),
        "validation.size": 200,
    }
    if given.get("training.optimizer", "adafactor") != "adafactor":
        defaults["training.learning_rate"] = 1e-4
    if is_prompted and not given.get("text.chat"):
        defaults["text.template"] = "{source}\n"  # Nothing else would show where the prompt ends.
    return defaults


def _validation(corpus: Spool, settings: Mapping[str, Any]) -> dict[str, Any]:
    references = [[target] for _, target in corpus.validation]
    metric, *_ = metrics.default_metrics(references, language=settings.get("validation.language"))
    if metric == "bleu" and corpus.profile.is_word_task:  # Dates and short phrases, for instance.
        metric = "accuracy"
    sources = len({source for source, _ in corpus.validation})
    is_enough = min(sources, settings.get("validation.size") or sources) >= _FEWEST_FOR_A_METRIC
    return {"validation.metric": metric, "validation.select_by": "metric" if is_enough else "loss"}


def _vocabulary_size(about: float) -> int:
    return 100 * round(np.clip(about, 100, 16000) / 100)
