"""Digests of plain values and of files. Stored results hold them, so they must never change."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_FILE_KEYS = ("allowed", "transducer", "transducer_symbols", "fusion")


def digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:10]


def checksum(path: Path) -> str:
    """Of a file's contents, or of the weights in a run's folder."""
    if path.is_dir():
        best = path / "checkpoints" / "best"
        files = (best if best.is_dir() else best.parent).rglob("[!.]*")
        return digest(sorted(checksum(file) for file in files if file.is_file()))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_files(settings: Mapping[str, Any]) -> Iterator[str]:
    """The files, runs and modules that a decoder's settings name. These can change under them."""
    for key, value in settings.items():
        if value and (key in _FILE_KEYS or key.endswith("_per_line")):
            yield str(value)
        elif key == "utility" and ":" in str(value):
            yield str(value).rpartition(":")[0]
