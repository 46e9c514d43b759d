"""A pretrained model's files, from a local folder or by its name on the Hugging Face hub."""

import importlib.util
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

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

    def find(self, filename: str) -> Path | None:
        """The file's place on this machine, or None if the model has no such file."""
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / filename if (folder / filename).is_file() else None

        from huggingface_hub import errors, try_to_load_from_cache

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
        if "/" in self.name and folder.parent.is_dir():
            raise InputError(
                f"{missing}. To ask the hub for it, run from a folder without '{folder.parent}'."
            )
        return self._download(filename)

    def _download(self, filename: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        log.info(f"Asking the Hugging Face hub for {filename} of {self.name}.")
        try:
            return Path(hf_hub_download(self.name, filename))
        except errors.RemoteEntryNotFoundError:
            return None
        except (OSError, errors.HTTPError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise InputError(
                f"'{self.name}' is not a folder, and the Hugging Face hub did not give its "
                f"{filename} ({cause}). Check the name and the connection."
            ) from None

    def file(self, filename: str) -> Path:
        path = self.find(filename)
        if path is None:
            raise InputError(
                f"{self.name} has no {filename}. Save the model and its tokenizer again with "
                "transformers' save_pretrained."
            )
        return path

    def config(self) -> dict[str, Any]:
        return _read_json(self.file("config.json"))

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

    def weights(self) -> Mapping[str, np.ndarray]:
        """Arrays by the names they were saved under. Each is read when it is looked up."""
        if not self.find("model.safetensors") and (
            index := self.find("model.safetensors.index.json")
        ):
            shards = sorted(set(_read_json(index)["weight_map"].values()))
            return _Weights([self.file(shard) for shard in shards])
        return _Weights([self.file("model.safetensors")])


class _Weights(Mapping[str, np.ndarray]):
    def __init__(self, paths: list[Path]) -> None:
        import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
        from safetensors import SafetensorError, safe_open

        self._files: dict[str, Any] = {}
        for path in paths:
            try:
                file = safe_open(path, framework="numpy")
            except SafetensorError as error:
                raise InputError(f"{path} is damaged: {error}. Fetch it again.") from None
            self._files |= dict.fromkeys(file.keys(), file)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._files[name].get_tensor(name)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Fetch it again.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no JSON object. Fetch it again.")
    return values
