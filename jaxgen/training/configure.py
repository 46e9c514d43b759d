"""A run's config: a preset or a file, then overrides, then defaults that suit the corpus."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.rows import table_format
from jaxgen.data.spool import Spool
from jaxgen.errors import InputError, unknown_name
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.settings import flatten, read_yaml

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.yaml"))}
DATA_FILES = tuple(
    f"data.{split}{name}" for split in ("", "valid_") for name in ("source", "target", "pairs")
)
PATHS = (*DATA_FILES, "init.run", "init.source_vectors", "init.target_vectors")
_BYTES_A_TOKEN = 4.2


def configure(
    base: str | Path | None = None, settings: Mapping[str, Any] | None = None
) -> RunConfig:
    """`settings` over a preset or a YAML file. `resolve_defaults` chooses what neither gives."""
    values: dict[str, Any] = {}
    changes = flatten(settings or {})
    if base is not None:
        path = PRESETS.get(str(base), Path(base))
        if not path.is_file() and not path.suffix:
            raise unknown_name("preset", str(base), PRESETS)
        if table_format(path) not in (None, "json"):
            raise InputError(f"{path} is a table, and not a config. Give it as --pairs {path}")
        values = flatten(read_yaml(path))
        for key in PATHS:
            if key not in changes and isinstance(values.get(key), str):
                values[key] = _locate(values[key], path)
    return RunConfig.parse(values | changes)


def resolve_defaults(config: RunConfig, corpus: Spool, folder: RunFolder) -> RunConfig:
    """The config with every setting decided. A run that has begun supplies its own."""
    given = config.given()
    if folder.exists():
        stored = {k: v for k, v in folder.config().flat().items() if not k.startswith("data.")}
        return RunConfig.parse(stored | given)
    inherited = {}
    if config.init.run is not None:
        origin = RunFolder(config.init.run).config().flat()
        inherited = {k: v for k, v in origin.items() if k.startswith(("model.", "vocabulary."))}
    for key, value in inherited.items():
        if given.get(key, value) != value:
            raise InputError(
                f"{key}={given[key]}, but the weights of {config.init.run} need {value}. "
                "Leave that setting out."
            )
    return RunConfig.parse(_defaults(corpus, given) | inherited | given)


def tell_of_kept_settings(asked: RunConfig, kept: RunConfig, corpus: Spool) -> None:
    """Names each setting that a resumed run keeps, and that a new one would not have."""
    given = asked.given()
    new = RunConfig().flat() | _defaults(corpus, given) | given
    inherited = ("model.", "vocabulary.") if asked.init.run else ()
    own = [
        f"{key}={value}"
        for key, value in kept.decisive().items()
        if value != new[key] and not key.startswith(inherited)
    ]
    if own:
        log.info("The run keeps the settings it began with: %s.", ", ".join(own))


def _locate(name: str, file: Path) -> str:
    """A path in a file starts from the file's folder, unless it is found from the current one."""
    here = Path(os.path.expanduser(name))  # noqa: PTH111  (Path's raises on "~draft.txt")
    beside = file.parent / here
    if name != "-" and not here.exists() and beside.exists():
        return str(beside)
    if here.exists() and beside.exists() and not here.samefile(beside):
        log.warning("%s: using %s from the current folder, and not %s.", file, here, beside)
    return str(here) if name.startswith("~") else name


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
        "validation.every": max(1, epochs // 8),
    }
    if tokens > 1e7:
        defaults |= {
            "model.embedding_size": 256,
            "model.hidden_size": 512,
            "validation.every": 0.25,
        }
    return defaults


def _vocabulary_size(about: float) -> int:
    return 100 * round(_clip(about, 100, 16000) / 100)


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
