"""A run's folder. It is self-contained, holds no pickle, and can be moved."""

import hashlib
import importlib.metadata
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from jaxgen import __version__
from jaxgen.data.corpus import CorpusSettings
from jaxgen.data.output import open_output, replacing
from jaxgen.data.output_length import LengthLimit
from jaxgen.data.spool import SourceHashes
from jaxgen.errors import InputError, argument
from jaxgen.models.pretrained.files import Pretrained
from jaxgen.runs import code
from jaxgen.runs.config import CODE_KEYS, FORMAT_VERSION, DecodingSettings, RunConfig
from jaxgen.runs.digest import contents
from jaxgen.runs.locks import sole_writer
from jaxgen.runs.tokenizers import Tokenizers, Vocabularies, write_files
from jaxgen.settings import read_yaml

TRAINED_ON = "trained_on.uint64"
_NEW_IN_FORMAT_2 = {"loss", "text"}
_PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "sentencepiece", "sacrebleu")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.token_cache = self.path / ".tokens"
        self.checkpoints = self.path / "checkpoints"
        self._config = self.path / "config.yaml"
        self._facts = self.path / "run.json"
        self._history = self.path / "metrics.jsonl"

    def __str__(self) -> str:
        return str(self.path)

    def exists(self) -> bool:
        return self._facts.is_file() and self._config.is_file()

    def member(self, place: int) -> "RunFolder":
        return RunFolder(self.path / f"member-{place + 1}")

    def members(self) -> list["RunFolder"]:
        """The runs of an ensemble, or else this one."""
        first = self.member(0)
        if self.exists() or not first.exists():
            return [self]
        return list(map(self.member, range(first.config().training.ensemble)))

    def has_checkpoints(self) -> bool:
        return any(self.checkpoints.glob("*/[1-9]*"))

    def config(self) -> RunConfig:
        self._require_run()
        config = self._read_config()
        # Version 0.1.0 recorded neither the settings nor the vocabularies' checksums.
        began_with, now = self._read_facts().get("settings", {}), config.flat()
        for key, value in began_with.items():
            if now.get(key) != value:
                raise InputError(
                    f"{self._config} is damaged or was edited: the run began with "
                    f"{_as_override(key, value)}.\nPut that back. {self._facts} lists its settings."
                )
        return config

    def tokenizers(self) -> Tokenizers:
        config = self.config()
        for name, checksum in self._read_facts().get("vocabulary_sha256", {}).items():
            path = self.path / name
            if not path.is_file() or _sha256(path.read_bytes()) != checksum:
                raise _damaged(path, "it is not the vocabulary that the run was trained with")
        return Tokenizers(self.path, config.text, config.vocabulary)

    def vocabularies(self) -> Vocabularies:
        return self.tokenizers().vocabularies

    def pretrained_files(self) -> Pretrained | None:
        """Of the model that the run was fine-tuned from, if any. They hold no weights."""
        return self.tokenizers().pretrained

    def settings(self, given: Mapping[str, Any], trust_code: bool, *groups: str) -> dict[str, Any]:
        """The run's flat settings in these groups. Code that is not `given` is the run's copy."""
        found = {k: v for k, v in self.config().flat().items() if k.startswith(groups or "")}
        for key in CODE_KEYS:
            if code.split(name := found.get(key)) and key not in given:
                if not trust_code:
                    raise InputError(
                        f"{self} needs Python code of its own, {name}, which can do anything.\n"
                        f"If you trust it, allow that with {argument('trust_code')}."
                    )
                found[key] = self._located(str(name))
        return found

    def length_limit(self) -> LengthLimit:
        return LengthLimit(**self._read_facts()["length_limit"])

    def trained_on(self) -> SourceHashes | None:
        """The sources that the weights have met. Runs of format 1 do not record them."""
        path = self.path / TRAINED_ON
        return np.fromfile(path, "<u8") if path.exists() else None

    def parent_data(self) -> dict[str, Any] | None:
        """The `data` settings of `init.run`, whose validation data the run may have inherited."""
        return self._read_facts().get("parent_data")

    def history(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`, less a last one that is not fully written."""
        *lines, _ = self._history_bytes().split(b"\n")
        try:
            return list(map(json.loads, lines))
        except ValueError:
            raise InputError(
                f"{self._history} is damaged. Run its `jaxgen train` command to write it again."
            ) from None

    def write_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        lines = b"".join(map(_line, rows))
        if lines != self._history_bytes():
            with replacing(self._history) as draft:
                draft.write_bytes(lines)

    def append_history(self, row: Mapping[str, Any]) -> None:
        with self._history.open("ab") as out:
            out.write(_line(row))

    def locked(self) -> AbstractContextManager:
        """Makes this process the only writer, if the folder is new or holds a run."""
        self._refuse_foreign_files()
        busy = f"Another process is writing to {self}. Wait for it, or choose another {_out()}."
        return sole_writer(self.path / ".lock", busy)

    @contextmanager
    def claimed(self, config: RunConfig, checksums: Mapping[str, str]) -> Iterator[None]:
        """`locked`, if any run that the folder holds is this very one."""
        with self.locked():
            if self.exists():
                self._refuse_other_run(config, checksums)
            yield

    def create(
        self,
        config: RunConfig,
        checksums: Mapping[str, str],
        tokenizers: Tokenizers,
        limit: LengthLimit,
        trained_on: SourceHashes,
        parent_data: CorpusSettings,
    ) -> None:
        """`run.json` comes first and marks the folder as ours; `config.yaml` marks it complete."""
        models = tokenizers.files()
        config, copies = _with_copies_of_code(config)
        facts: dict[str, Any] = {
            "data_sha256": checksums,
            "vocabulary_sha256": {name: _sha256(model) for name, model in models.items()},
            "length_limit": vars(limit),
            "settings": config.decisive(),
            "versions": {"jaxgen": __version__}
            | {name: importlib.metadata.version(name) for name in _PACKAGES},
        }
        if config.init.parent:
            facts["parent_data"] = parent_data.flat()
        if config.teacher:
            facts["teacher_digest"] = contents(Path(config.teacher))
        with open_output(self._facts) as out:
            out.write(json.dumps(facts, indent=2) + "\n")
        write_files(self.path, models | copies | {TRAINED_ON: trained_on.astype("<u8").tobytes()})
        self._write_config(config)

    def set_decoding(self, decoding: DecodingSettings) -> None:
        if (stored := self.config()).decoding != decoding:
            self._write_config(stored.model_copy(update={"decoding": decoding}))

    def drop_token_cache(self) -> None:
        shutil.rmtree(self.token_cache, ignore_errors=True)

    def _write_config(self, config: RunConfig) -> None:
        with open_output(self._config) as out:
            yaml.safe_dump(config.model_dump(mode="json"), out, sort_keys=False, allow_unicode=True)

    def _located(self, name: str) -> str:
        return str(self.path.absolute() / name) if name.startswith("code/") else name

    def _has_code(self, stored: str, asked: str) -> bool:
        """With no copy, names are compared: to look a module up would run its package."""
        is_copied = stored.startswith("code/")
        return code.same(self._located(stored), asked) if is_copied else stored == asked

    def _was_taught_by(self, teacher: str | None) -> bool:
        """A teacher is known by its weights, so it may move."""
        if teacher is None or not RunFolder(teacher).exists():
            return False
        return self._read_facts().get("teacher_digest") == contents(Path(teacher))

    def _require_run(self) -> None:
        if not self.exists():
            missing = self._config if self._facts.is_file() else self._facts
            if (first := self.member(0)).exists():
                raise InputError(f"{self} is an ensemble. Name one of its runs, such as {first}.")
            if self.checkpoints.is_dir():
                raise InputError(
                    f"{self} is not a run, or has lost its {missing.name}. "
                    "Restore that from a copy, or name another folder."
                )
            raise InputError(f"{self} is not a run. Name a folder that `jaxgen train --out` wrote.")

    def _read_config(self) -> RunConfig:
        try:
            values = read_yaml(self._config)
        except InputError:
            raise _damaged(self._config, "it is not valid YAML") from None
        version = str(values.get("format_version"))
        if version.isdecimal() and int(version) > FORMAT_VERSION:
            raise InputError(
                f"{self._config} has format version {version}, and this "
                f"jaxgen reads version {FORMAT_VERSION}. Upgrade jaxgen."
            )
        optional = {"decoding", *(_NEW_IN_FORMAT_2 if version == "1" else ())}
        groups = RunConfig.model_fields.keys() - optional
        if missing := sorted(groups - values.keys()):
            raise _damaged(self._config, f"it has no '{missing[0]}'")
        try:
            return RunConfig.parse(values)
        except InputError as error:
            raise _damaged(self._config, str(error).rstrip(".?")) from None

    def _read_facts(self) -> dict[str, Any]:
        try:
            facts = json.loads(self._facts.read_bytes())
            LengthLimit(**facts["length_limit"])
            if facts["data_sha256"].keys() >= {"training", "validation"}:
                return facts
        except (ValueError, LookupError, TypeError):
            pass
        raise _damaged(self._facts, "it does not describe a jaxgen run")

    def _history_bytes(self) -> bytes:
        return self._history.read_bytes() if self._history.exists() else b""

    def _refuse_foreign_files(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self} is a file. Give {_out()} a folder.")
        if self.checkpoints.is_dir():
            self._require_run()
        # Listed first, so that a run which another process is just making does not look foreign.
        found = next(self.path.glob("[!.]*"), None)
        if self._facts.exists():
            self._read_facts()
        elif found:
            raise InputError(
                f"{self} is not a run, and holds '{found.name}'. "
                f"Give {_out()} a new or empty folder."
            )

    def _refuse_other_run(self, config: RunConfig, checksums: Mapping[str, str]) -> None:
        new_run = f"For a new run, choose another {_out()} (init.run={self} starts from this)."
        if (self.path / "averaged.json").exists():
            raise InputError(f"{self} is an average, which cannot be resumed.\n{new_run}")
        for split, checksum in self._read_facts()["data_sha256"].items():
            if checksum != checksums[split]:
                raise InputError(f"{self} holds a run with other {split} data.\n{new_run}")
        stored, asked = self.config().decisive(), config.decisive()
        for key in CODE_KEYS:
            if code.split(stored[key]) and code.split(asked[key]):
                # Until something is saved, the user may still be mending their code.
                if self.has_checkpoints() and not self._has_code(stored[key], asked[key]):
                    raise InputError(
                        f"{self} began with other code than {asked[key]} has now.\nTo resume with "
                        f"the run's own copy, leave out {key} and give {argument('trust_code')}. "
                        + new_run
                    )
                stored[key] = asked[key]
        if config.teacher != self.config().teacher and self._was_taught_by(config.teacher):
            stored["loss.teacher"] = asked["loss.teacher"]
        stored = dict.fromkeys(asked) | stored
        if keys := [key for key in asked if stored[key] != asked[key]]:
            differences = "; ".join(f"{key}={stored[key]}, not {asked[key]}" for key in keys)
            flags = " ".join(f"-s {_as_override(key, stored[key])}" for key in keys)
            raise InputError(
                f"{self} holds a run with {differences}.\nTo resume it, add `{flags}`. {new_run}"
            )


def _with_copies_of_code(config: RunConfig) -> tuple[RunConfig, dict[str, bytes]]:
    """The config as the folder holds it, and the files of the user's code by their places there."""
    values = config.flat()
    copies: dict[str, bytes] = {}
    for key in CODE_KEYS:
        if (parts := code.split(values[key])) and (files := code.files_of(values[key])):
            copies |= {f"code/{key}/{name}": text for name, text in files.items()}
            values[key] = f"code/{key}/{next(iter(files))}:{parts[1]}"
    return RunConfig.parse(values), copies


def _out() -> str:
    return argument("out")


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}.\nRestore it from a copy, or train again in a new folder."
    )


def _as_override(key: str, value: Any) -> str:
    return f"{key}={'null' if value is None else value}"


def _line(row: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(row)}\n".encode()


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
