"""Any TFDS data set as records of text. It is downloaded and prepared on first use."""

import contextlib
import difflib
import functools
import operator
import re
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import read_only_builder, registered

from jaxgen.console import log, root_logger_kept
from jaxgen.data.datasets import builders  # noqa: F401  (registers ours)
from jaxgen.data.datasets.catalog import CATALOG, Record, local_folder
from jaxgen.errors import InputError, missing_extra, unknown_name

_FORMAT = "array_record"  # The format that is read without TensorFlow.
_SPLIT_NAMES = {"validation": ("validation", "valid", "val", "dev")}
_BATCH = 1024


@root_logger_kept()
def find_builder(name: str) -> Any:
    """The builder, from JAXGEN_DATA if the set is prepared there. Downloads nothing."""
    if re.match(r"[\w-]+:[^\d*]", name):  # TFDS would look such a namespace up on the network.
        raise InputError(
            f"'{name}' is not in TFDS's own catalog. Export it as files, and use those."
        )
    try:
        if folder := local_folder():
            with contextlib.suppress(registered.DatasetNotFoundError):
                return read_only_builder.builder_from_files(name, data_dir=folder)
        return tfds.builder(name, try_gcs=False, file_format=_FORMAT)
    except registered.DatasetNotFoundError:
        ours = [*CATALOG, "cmudict"]
        nearest = difflib.get_close_matches(
            name, [*ours, *registered.list_imported_builders()], n=1
        )
        raise unknown_name("data set", name, nearest or [*ours, "any name in TFDS"]) from None
    except (ValueError, AssertionError, ImportError) as error:
        cause = re.sub(r'^Failed to construct .*?}": | Here are .*', "", _brief(error))
        raise InputError(f"Data set '{name}': {cause} TFDS's catalog lists its configs.") from None


def text_fields(builder: Any) -> list[str]:
    """The features that hold text or lists of text. Nested ones are `outer.inner`."""

    def walk(info: Any, path: tuple[str, ...]) -> Iterator[str]:
        if isinstance(info, dict):
            for key, inner in info.items():
                yield from walk(inner, (*path, key))
        elif np.dtype(info.np_dtype).kind in "OUS":
            yield ".".join(path)

    return list(walk(builder.info.features.get_tensor_info(), ()))


@root_logger_kept()
def read_records(builder: Any, split: str, fields: tuple[str, str]) -> Iterator[Record] | None:
    if not builder.is_prepared():
        _prepare(builder)
    found = [name for name in _SPLIT_NAMES.get(split, (split,)) if name in builder.info.splits]
    if not found:
        return None
    try:
        source = builder.as_data_source(found[0])
    except NotImplementedError:
        raise InputError(
            f"{builder.data_dir} is not in the {_FORMAT} format. "
            "Set TFDS_DATA_DIR to another folder, where it will be prepared again."
        ) from None
    batches = (
        range(start, min(start + _BATCH, len(source))) for start in range(0, len(source), _BATCH)
    )
    return (
        {
            field: _text(functools.reduce(operator.getitem, field.split("."), example))
            for field in fields
        }
        for batch in batches
        for example in source.__getitems__(batch)
    )


def _prepare(builder: Any) -> None:
    log.info(f"Downloading and preparing {builder.name} in {builder.data_dir}.")
    try:
        with contextlib.redirect_stdout(sys.stderr):  # TFDS prints its notes.
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
    except ImportError as error:
        if "tensorflow" in str(error).lower():
            raise missing_extra(f"Preparing {builder.name}", "tensorflow") from None
        raise InputError(
            f"Preparing {builder.name} needs another package ({_brief(error)}). Install it."
        ) from None
    except tfds.download.download_manager.NonMatchingChecksumError as error:
        url = str(error).partition(",")[0].removeprefix("Artifact ")
        raise InputError(
            f"{url} does not have the expected checksum. Try again, in case it was cut short."
        ) from None
    except (OSError, AssertionError, tfds.download.DownloadError) as error:
        raise InputError(
            f"Could not prepare {builder.name}: {_brief(error)}\n"
            "Check the connection, or put a copy in the folder that JAXGEN_DATA names."
        ) from None


def _text(value: Any) -> Any:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    return [_text(item) for item in value]


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
