"""What goes through TFDS: downloads of our catalog's files, and any text data set of its own."""

import contextlib
import difflib
import functools
import inspect
import itertools
import operator
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds
from tensorflow_datasets.core import read_only_builder, registered

from jaxgen.console import log, root_logger_kept
from jaxgen.data.datasets import builders, features
from jaxgen.data.datasets.catalog import CATALOG, local_folder
from jaxgen.data.output import replacing
from jaxgen.data.sources import join_columns
from jaxgen.data.tokens import chunks
from jaxgen.errors import InputError, missing_extra, unknown_name

_FORMAT = "array_record"  # The format that is read without TensorFlow.
_KEY_SPACING = 1 << 100  # TFDS sorts a large split in buckets, by the top of a 128-bit key.


@root_logger_kept()
def download(name: str, file: str) -> Path:
    """A file of our catalog, fetched once and checked. Nothing is prepared: it is read as it is."""
    path, url = _home() / name / file, f"{CATALOG[name].url}/{file}"
    if not path.is_file():
        log.info(f"Downloading {url} to {path}.")
        with _fetching(name):
            manager = tfds.download.DownloadManager(
                download_dir=_downloads(),
                url_infos=builders.Multi30k.url_infos,
                dataset_name=name.partition("/")[0],
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                shutil.copyfile(manager.download(url), draft)
    return path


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
        return tfds.builder(name, try_gcs=False, data_dir=_home(), file_format=_FORMAT)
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
    return list(features.text_fields(builder.info.features.get_tensor_info()))


@root_logger_kept()
def prepared(name: str, builder: Any) -> Any:
    """The builder once its data is on disk."""
    if not builder.is_prepared():
        with _fetching(name):
            builder = find_builder(name)  # Another host may have held the lock, and done the work.
            if not builder.is_prepared():
                log.info(f"Downloading and preparing {name} in {builder.data_dir}.")
                _keep_order(builder)
                config = tfds.download.DownloadConfig(try_download_gcs=False)
                builder.download_and_prepare(download_dir=_downloads(), download_config=config)
    return builder


@root_logger_kept()
def read_examples(
    builder: Any, split: str, source_fields: list[str], target_field: str
) -> Iterator[tuple[str, list[str]]]:
    try:
        records = builder.as_data_source(split)
    except NotImplementedError:
        raise InputError(
            f"{builder.data_dir} is not in the {_FORMAT} format. "
            "Unset JAXGEN_DATA, and it will be prepared again."
        ) from None
    if "train" not in split and not builder.info.disable_shuffling:
        log.warning(f"TFDS shuffled {builder.data_dir}, so others' outputs will not line up.")

    def pairs() -> Iterator[tuple[str, list[str]]]:
        batches = map(records.__getitems__, chunks(range(len(records)), 1024))
        for number, record in enumerate(itertools.chain.from_iterable(batches), 1):
            try:
                cells = [features.as_text(_field(record, name)) for name in source_fields]
                yield join_columns(cells), features.as_references(_field(record, target_field))
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{builder.name}, {split}, record {number}: {error.object[:40]!r} is not "
                    "UTF-8 text. Choose another field, or mend a copy and use that as a file."
                ) from None

    info = builder.info.features.get_tensor_info()
    if not any(isinstance(_field(info, name), dict) for name in source_fields):
        return pairs()
    # TFDS repeats a table for each of its references.
    groups = itertools.groupby(pairs(), key=operator.itemgetter(0))
    return ((table, [text for _, texts in group for text in texts]) for table, group in groups)


def _field(record: Any, name: str) -> Any:
    return functools.reduce(operator.getitem, name.split("."), record)


def _keep_order(builder: Any) -> None:
    """TFDS would sort the records by a hash of their keys. Beam pipelines have no order to keep."""
    generate = getattr(builder, "_generate_examples", None)
    if generate and inspect.isgeneratorfunction(generate):

        def numbered(*arguments: Any, **options: Any) -> Iterator[tuple[int, Any]]:
            for number, (_, record) in enumerate(generate(*arguments, **options)):
                yield number * _KEY_SPACING, record

        builder._generate_examples = numbered
        builder.info.as_proto.disable_shuffling = True


def _home() -> Path:
    """Apart from the user's other copies, whose code counts on their being shuffled."""
    return Path(tfds.core.constants.DATA_DIR).expanduser() / "jaxgen"


def _downloads() -> Path:
    return _home().with_name("downloads")


@contextlib.contextmanager
def _fetching(name: str) -> Iterator[None]:
    """One process at a time, as TFDS takes no lock, and with its errors made short."""
    try:
        _home().mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(_home() / ".lock"), contextlib.redirect_stdout(sys.stderr):
            yield
    except ImportError as error:
        if "tensorflow" in str(error).lower():
            raise missing_extra(f"Preparing {name}", "tensorflow") from None
        raise InputError(
            f"Preparing {name} needs another package ({_brief(error)}). Install it."
        ) from None
    except tfds.download.download_manager.NonMatchingChecksumError as error:
        url = str(error).partition(",")[0].removeprefix("Artifact ")
        raise InputError(
            f"{url} does not have the expected checksum. Try again, in case it was cut short."
        ) from None
    except (OSError, AssertionError, tfds.download.DownloadError) as error:
        raise InputError(
            f"Could not prepare {name}: {_brief(error)}\n"
            "Check the connection, or put a copy in the folder that JAXGEN_DATA names."
        ) from None


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
