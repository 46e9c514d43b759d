"""A run's config: a preset or a file, then overrides."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.rows import table_format
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.runs import code
from jaxgen.runs.config import CODE_KEYS, RunConfig, overridden
from jaxgen.settings import flatten, read_yaml

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("presets/*.yaml"))}
DATA_FILES = tuple(
    f"data.{split}{name}" for split in ("", "valid_") for name in ("source", "target", "pairs")
)
PATHS = (*DATA_FILES, "init.run", "loss.teacher", "init.source_vectors", "init.target_vectors")


def configure(
    base: str | Path | Mapping[str, Any] | None = None, settings: Mapping[str, Any] | None = None
) -> RunConfig:
    """`settings` over a preset, a YAML file or a dictionary. `resolve_defaults` does the rest."""
    values: dict[str, Any] = {}
    changes = flatten(settings or {})
    if isinstance(base, Mapping):
        values = flatten(base)
    elif base is not None:
        path = PRESETS.get(str(base), Path(base))
        if not path.is_file() and not path.suffix:
            raise unknown_name("preset", str(base), PRESETS)
        if table_format(path) not in (None, "json"):
            raise InputError(
                f"{path} is a table, and not a config. Give it as {argument('pairs')} {path}"
            )
        values = flatten(read_yaml(path))
        for key in PATHS:
            if key not in changes and isinstance(values.get(key), str):
                values[key] = _locate(values[key], path)
        for key in CODE_KEYS:
            if key not in changes and (parts := code.split(values.get(key))):
                values[key] = f"{_locate(parts[0], path)}:{parts[1]}"
    for key in DATA_FILES:
        if not isinstance((values | changes).get(key), str | os.PathLike | None):
            raise InputError(
                f"{key} names a file. Give texts as train(pairs=..., valid_pairs=...)."
            )
    if str(changes.get("init.run")).startswith("hf:"):  # The model brings its own tokenizer.
        values = {key: values[key] for key in values if not key.startswith("vocabulary.")}
        if given := next((key for key in changes if key.startswith("vocabulary.")), None):
            raise InputError(f"{changes['init.run']} has its own tokenizer. Leave out {given}.")
    return RunConfig.parse(overridden(values, changes))


def _locate(name: str, file: Path) -> str:
    """A path in a file starts from the file's folder, unless it is found from the current one."""
    here = Path(os.path.expanduser(name))  # noqa: PTH111  (Path's raises on "~draft.txt")
    beside = file.parent / here
    if name != "-" and not here.exists() and beside.exists():
        return str(beside)
    if here.exists() and beside.exists() and not here.samefile(beside):
        log.warning("%s: using %s from the current folder, and not %s.", file, here, beside)
    return str(here) if name.startswith("~") else name
