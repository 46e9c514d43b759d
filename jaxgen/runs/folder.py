"""A run's folder. It is self-contained, holds no pickle, and can be moved."""

import importlib.metadata
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from jaxgen import __version__
from jaxgen.data.limits import LengthLimit
from jaxgen.data.lines import open_output, replacing
from jaxgen.data.vocabulary import Pieces
from jaxgen.errors import InputError
from jaxgen.runs.config import FORMAT_VERSION, RunConfig
from jaxgen.runs.locks import sole_writer
from jaxgen.settings import read_yaml

_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "sentencepiece", "sacrebleu")
# These say where things are and how often to save. They do not change what is learned.
_FREE_TO_CHANGE = ("data.", "training.checkpoint_seconds")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.token_cache = self.path / ".tokens"
        self._config = self.path / "config.yaml"
        self._facts = self.path / "run.json"
        self._vocabularies = self.path / "source.model", self.path / "target.model"

    def __str__(self) -> str:
        return str(self.path)

    def exists(self) -> bool:
        return self._facts.is_file() and self._config.is_file()

    def config(self) -> RunConfig:
        if not self.exists():
            raise InputError(f"{self} is not a run. Name a folder that `jaxgen train --out` wrote.")
        values = read_yaml(self._config)
        if values.get("format_version") != str(FORMAT_VERSION):
            raise InputError(
                f"{self._config} has format version {values.get('format_version')}, and this "
                f"jaxgen reads version {FORMAT_VERSION}. Upgrade jaxgen."
            )
        return RunConfig.parse(values)

    def vocabularies(self) -> tuple[Pieces, Pieces]:
        source, target = map(Pieces.read, self._vocabularies)
        return source, target

    def length_limit(self) -> LengthLimit:
        return LengthLimit(**self._fact("length_limit"))

    def history(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`."""
        path = self.path / "metrics.jsonl"
        return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []

    def write_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        with open_output(self.path / "metrics.jsonl") as out:
            out.writelines(json.dumps(row) + "\n" for row in rows)

    def append_history(self, row: Mapping[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as out:
            out.write(json.dumps(row) + "\n")

    @contextmanager
    def claimed(self, config: RunConfig, checksums: Mapping[str, str]) -> Iterator[None]:
        """Makes this process the only writer, if the folder is new or holds this very run."""
        self._refuse_foreign_files()
        busy = f"Another process is writing to {self}. Wait for it, or choose another --out."
        with sole_writer(self.path / ".lock", busy):
            if self.exists():
                self._refuse_other_run(config, checksums)
            yield

    def create(
        self,
        config: RunConfig,
        checksums: Mapping[str, str],
        vocabularies: tuple[Pieces, Pieces],
        limit: LengthLimit,
    ) -> None:
        """`run.json` comes first and marks the folder as ours; `config.yaml` marks it complete."""
        facts = {
            "data_sha256": checksums,
            "length_limit": vars(limit),
            "versions": {"jaxgen": __version__}
            | {name: importlib.metadata.version(name) for name in _PACKAGES},
        }
        with open_output(self._facts) as out:
            out.write(json.dumps(facts, indent=2) + "\n")
        for path, vocabulary in zip(self._vocabularies, vocabularies, strict=True):
            with replacing(path) as draft:
                draft.write_bytes(vocabulary.serialised)
        with open_output(self._config) as out:
            yaml.safe_dump(config.model_dump(mode="json"), out, sort_keys=False, allow_unicode=True)

    def _fact(self, name: str) -> Any:
        try:
            return json.loads(self._facts.read_bytes())[name]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self._facts} is damaged, or is not a jaxgen run's.") from None

    def _refuse_foreign_files(self) -> None:
        if self._facts.exists():
            self._fact("data_sha256")
        elif self.path.exists() and (found := next(self.path.glob("[!.]*"), None)):
            raise InputError(
                f"{self} is not a run, and holds '{found.name}'. Give --out a new or empty folder."
            )

    def _refuse_other_run(self, config: RunConfig, checksums: Mapping[str, str]) -> None:
        stored, asked = self.config().flat(), config.flat()
        differences = [
            f"other {split} data"
            for split, checksum in self._fact("data_sha256").items()
            if checksum != checksums[split]
        ] or [
            f"{key}={stored[key]}, not {asked[key]}"
            for key in asked
            if stored[key] != asked[key] and not key.startswith(_FREE_TO_CHANGE)
        ]
        if differences:
            raise InputError(
                f"{self} holds a run with {'; '.join(differences)}.\n"
                f"Choose another --out. To go on from its weights, add -s init.run={self}"
            )
