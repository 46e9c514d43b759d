"""A pretrained model's files, from a local folder or by its name on the Hugging Face hub."""

import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxgen.console import log
from jaxgen.errors import InputError, missing_extra

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class Pretrained:
    """Files are fetched when first asked for. The hub's own cache then serves them offline."""

    def __init__(self, name: str | Path) -> None:
        if not all(map(importlib.util.find_spec, ("huggingface_hub", "safetensors", "tokenizers"))):
            raise missing_extra("A pretrained model", "pretrained")
        self.name = str(name)
        self._is_path = isinstance(name, Path)
        self._absent: set[str] = set()  # Not every hub lets the cache remember these.

    def find(self, filename: str, needed: bool = False) -> Path | None:
        """The file's place on this machine, or None if the model has no such file."""
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / filename if (folder / filename).is_file() else None

        from huggingface_hub import constants, errors, try_to_load_from_cache

        missing = f"'{self.name}' is not a folder. Check the path"
        if self._is_path or self.name.startswith((".", "~", "/")):
            raise InputError(f"{missing}.")
        try:
            # Even for a file that it has, `hf_hub_download` would call the hub.
            cached = try_to_load_from_cache(self.name, filename)
        except errors.HFValidationError:
            raise InputError(f"{missing}, or give a hub name such as OWNER/MODEL.") from None
        if cached is not None:  # Its place, or a mark that the model has no such file.
            return Path(cached) if isinstance(cached, str) else None
        if filename in self._absent:
            return None
        if "/" in self.name and folder.parent.is_dir():
            raise InputError(
                f"{missing}. To ask the hub for it, run from a folder without '{folder.parent}'."
            )
        return self._download(filename) if needed or not constants.HF_HUB_OFFLINE else None

    def _download(self, filename: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        log.info(f"Asking the Hugging Face hub for {filename} of {self.name}.")
        try:
            with _without_telemetry():
                return Path(hf_hub_download(self.name, filename))
        except errors.RemoteEntryNotFoundError:
            self._absent.add(filename)
            return None
        except (OSError, errors.HTTPError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise InputError(
                f"'{self.name}' is not a folder, and the Hugging Face hub did not give its "
                f"{filename} ({cause}). Check the name and the connection. "
                "With HF_HUB_OFFLINE=1, only the files in the cache are used."
            ) from None

    def file(self, filename: str) -> Path:
        path = self.find(filename, needed=True)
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

    def tokenizer(self) -> "Tokenizer":
        """The model's tokenizer, with padding and truncation off."""
        from tokenizers import Tokenizer

        path = self.file("tokenizer.json")
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises nothing narrower.
            raise InputError(f"{path} is not a tokenizer: {error}. Fetch it again.") from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def weight_files(self) -> list[Path]:
        if whole := self.find("model.safetensors"):
            return [whole]
        if index := self.json("model.safetensors.index.json", needed=False):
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
