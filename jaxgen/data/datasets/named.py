"""From a data set's name to its sources and references."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from types import ModuleType

from jaxgen.data.datasets import pronunciations
from jaxgen.data.datasets.catalog import CATALOG, Record, local_file
from jaxgen.data.sources import Fields, join_columns
from jaxgen.data.texts import one_or_many
from jaxgen.errors import InputError, argument, unknown_name

Segment = tuple[str, list[str]]
"""A source and its references."""

_OTHER_NAMES = {"validation": ("valid", "val", "dev")}


class MissingSplit(InputError):
    """The data set has no split of that name."""


def read_dataset(
    name: str, split: str, source_field: Fields = None, target_field: str | None = None
) -> Iterator[Segment]:
    """Each source with its references, in the order of the original files."""
    name = "multi30k" if name == "multi30k/raw" else name
    wanted = (one_or_many(source_field or []), target_field)
    if name == "cmudict":
        fields = _choose(name, wanted, pronunciations.FIELDS, pronunciations.FIELDS)
        split = _find_split(name, split, pronunciations.SPLITS)
        return _examples(pronunciations.read_pronunciations(split), *fields)
    if data := CATALOG.get(name):
        fields = _choose(name, wanted, data.fields, data.fields)
        files = data.files[_find_split(name, split, data.files)]
        paths = [local_file(name, file) or _tfds(name).download(name, file) for file in files]
        return _examples(data.parse(*paths), *fields)
    if name.partition("/")[0] == "g2p" and not Path(name).is_file():
        raise unknown_name("data set", name, [each for each in CATALOG if each.startswith("g2p/")])
    if Path(name).is_file():
        raise InputError(
            f"{name} is a file, and not a data set's name. To train on it, use {argument('pairs')}."
        )
    tfds = _tfds(name)
    builder = tfds.find_builder(name)
    fields = _choose(name, wanted, builder.info.supervised_keys, tfds.text_fields(builder))
    builder = tfds.prepared(name, builder)
    return tfds.read_examples(builder, _find_split(name, split, builder.info.splits), *fields)


def _tfds(name: str) -> ModuleType:
    try:
        from jaxgen.data.datasets import prepared  # Slow to import, and GPU images often lack TFDS.
    except ImportError as error:
        raise InputError(
            f"'{name}' is not under JAXGEN_DATA, and fetching it needs TFDS ({error}). "
            "Run: pip install tensorflow-datasets h5py importlib-resources."
        ) from None
    return prepared


def _find_split(name: str, split: str, known: Collection[str]) -> str:
    for candidate in (split, *_OTHER_NAMES.get(split, ())):
        if candidate in list(known):
            return candidate
    raise MissingSplit(f"{name} has no split '{split}'. Choose from: {', '.join(known)}.")


def _choose(
    name: str,
    wanted: tuple[list[str], str | None],
    usual: Sequence[object] | None,
    known: Sequence[str],
) -> tuple[list[str], str]:
    """The fields asked for. One that is left out is the usual one, or else the other of the two."""
    if not known:
        raise InputError(f"{name} holds no text. Choose another data set.")
    sources, target = wanted
    given = [*sources, target]
    for field in given:
        if field is not None and field not in known:
            raise unknown_name(f"{name} text field", field, known)
    defaults = [field for field in usual or () if field in known and field not in given]
    if not sources and len(defaults) > (target is None):
        sources = [str(defaults[0])]
    if target is None and len(defaults) > (not wanted[0]):
        target = str(defaults[-1])
    if not sources or target is None:
        raise InputError(
            f"Set {argument('source_field')} and {argument('target_field')} for {name}. "
            f"Its text fields: {', '.join(known)}."
        )
    return sources, target


def _examples(
    records: Iterator[Record], source_fields: list[str], target_field: str
) -> Iterator[Segment]:
    for record in records:
        # A field holds several texts where a set is read in reverse.
        for cells in itertools.product(*(one_or_many(record[name]) for name in source_fields)):
            yield join_columns(cells), one_or_many(record[target_field])
