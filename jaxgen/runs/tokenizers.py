"""The files with which a run reads and writes text: learned ones, or a pretrained model's."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jaxgen.data.output import replacing
from jaxgen.data.prompts import TextFormat
from jaxgen.data.vocabulary import SentencePieceTokenizer, VocabularySettings
from jaxgen.models.pretrained.files import Pretrained

LEARNED = ("source.model", "target.model")
PRETRAINED = "pretrained"  # a folder of all the model's files but its weights

Vocabularies = tuple[Any, Any]
"""The source's and the target's."""


@dataclass(frozen=True)
class Tokenizers:
    home: Path
    text: TextFormat
    settings: VocabularySettings = field(default_factory=VocabularySettings)

    @property
    def pretrained(self) -> Pretrained | None:
        return Pretrained(self.home / PRETRAINED) if (self.home / PRETRAINED).is_dir() else None

    @functools.cached_property
    def vocabularies(self) -> Vocabularies:
        if files := self.pretrained:
            from jaxgen.data.published_vocabularies import read_vocabularies  # It imports jax.

            return read_vocabularies(files, self.text)
        read, settings = SentencePieceTokenizer.read, self.settings
        return (
            read(self.home / LEARNED[0], settings.decompose_source, settings.column_kinds),
            read(self.home / LEARNED[1], settings.decompose_target),
        )

    def files(self) -> dict[str, bytes]:
        found = [f"{PRETRAINED}/{path.name}" for path in self.home.glob(f"{PRETRAINED}/[!.]*")]
        return {name: (self.home / name).read_bytes() for name in sorted(found) or LEARNED}


def write_files(home: Path, files: Mapping[str, bytes]) -> None:
    for name, contents in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(home / name) as draft:
            draft.write_bytes(contents)
