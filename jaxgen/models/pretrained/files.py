"""A pretrained model's files, from a local folder or by its name on the Hugging Face hub."""

import importlib.util
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxgen.console import log
from jaxgen.errors import InputError, missing_extra

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer


DESCRIPTIONS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
    "target_vocab.json",
)
TEXT_FORMAT = "jaxgen_text.json"  # the template, chat and languages of a model that jaxgen saved
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"


def build_tokenizer(described: Mapping[str, Any]) -> "CompiledTokenizer":
    """From the contents of a tokenizer.json, with padding and truncation off."""
    from tokenizers import Tokenizer

    built: Any = Tokenizer.from_str(json.dumps({**described, "padding": None, "truncation": None}))
    # transformers holds the library back at 0.23, which has nothing to compile.
    return built.compile() if hasattr(built, "compile") else built


class Pretrained:
    """The hub is asked only for a file that is needed and is not in its cache.

    That request also brings the small files that a model may or may not have.
    """

    def __init__(self, name: str | Path) -> None:
        if not all(map(importlib.util.find_spec, ("huggingface_hub", "safetensors", "tokenizers"))):
            raise missing_extra("A pretrained model", "pretrained")
        self.name = str(name)
        self._is_path = isinstance(name, Path)

    def find(self, filename: str, fetch: bool = False) -> Path | None:
        """The file's place on this machine, if it has one."""
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / filename if (folder / filename).is_file() else None

        from huggingface_hub import errors, try_to_load_from_cache

        missing = f"'{self.name}' is not a folder. Check the path"
        if self._is_path or self.name.startswith((".", "~", "/")):
            raise InputError(f"{missing}.")
        try:
            cached = try_to_load_from_cache(self.name, filename)
        except errors.HFValidationError:
            raise InputError(f"{missing}, or give a hub name such as OWNER/MODEL.") from None
        if cached is not None or not fetch:  # It may be a mark that the model has no such file.
            return Path(cached) if isinstance(cached, str) else None
        if "/" in self.name and folder.parent.is_dir():
            raise InputError(
                f"{missing}. To ask the hub for it, run from a folder without '{folder.parent}'."
            )
        self._download(filename)
        return self.find(filename)

    def _download(self, filename: str) -> None:
        from huggingface_hub import errors, snapshot_download

        log.info(f"Asking the Hugging Face hub for {filename} of {self.name}.")
        try:
            with _without_telemetry():
                wanted = [filename, _INDEX, TEXT_FORMAT, *DESCRIPTIONS]
                # One connection: opening more overflows with a very long HF_HUB_ETAG_TIMEOUT.
                snapshot_download(self.name, allow_patterns=wanted, max_workers=1)
        except (OSError, errors.HTTPError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise InputError(
                f"'{self.name}' is not a folder, and the Hugging Face hub did not give its "
                f"{filename} ({cause}). Check the name and the connection."
            ) from None

    def file(self, filename: str) -> Path:
        path = self.find(filename, fetch=True)
        if path is None:
            raise InputError(
                f"{self.name} has no {filename}. Save the model and its tokenizer again with "
                "transformers' save_pretrained."
            )
        return path

    def json(self, filename: str, needed: bool = True) -> dict[str, Any]:
        path = self.file(filename) if needed else self.find(filename)
        try:
            values = json.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Fetch it again.") from None
        if not isinstance(values, dict):
            raise InputError(f"{path} holds no JSON object. Fetch it again.")
        return values

    def config(self) -> dict[str, Any]:
        return self.json("config.json")

    def tokenizer_config(self) -> dict[str, Any]:
        return self.json("tokenizer_config.json", needed=False)

    def special_tokens(self) -> dict[str, str]:
        """The text of `bos_token`, `eos_token` and the like."""
        named = self.json("special_tokens_map.json", needed=False) | self.tokenizer_config()
        texts = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in named.items()
            if name.endswith("_token")
        }
        return {name: text for name, text in texts.items() if isinstance(text, str)}

    def tokenizer(self) -> "CompiledTokenizer":
        path, described = self.file("tokenizer.json"), self.json("tokenizer.json")
        try:
            return build_tokenizer(described)
        except Exception as error:  # tokenizers 0.23 raises nothing narrower.
            raise InputError(f"{path} is not a tokenizer: {error}. Fetch it again.") from None

    def weight_files(self) -> list[Path]:
        if whole := self.find(_WHOLE, fetch=not self.find(_INDEX)):
            return [whole]
        if index := self.json(_INDEX, needed=False):
            shards = {Path(str(shard)).name for shard in index.get("weight_map", {}).values()}
            return list(map(self.file, sorted(shards)))
        raise InputError(
            f"{self.name} has no model.safetensors, and a pickle such as pytorch_model.bin is "
            "never read, since it can run code. Save it again with transformers' save_pretrained."
        )


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """For our own requests only. The hub library reads its environment variable at import."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
