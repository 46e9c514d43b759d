"""From a data set's name to its sources and references."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxgen.data.datasets import pronunciations
from jaxgen.data.datasets.catalog import CATALOG, Record, local_file
from jaxgen.errors import InputError, unknown_name

Example = tuple[str, list[str]]


def read_dataset(
    name: str, split: str, source_field: str | None = None, target_field: str | None = None
) -> Iterator[Example] | None:
    """Each source with its references, or None if the data set has no such split."""
    name = "multi30k" if name == "multi30k/raw" else name
    wanted = (source_field, target_field)
    if name == "cmudict":
        fields = _choose(name, wanted, pronunciations.FIELDS, pronunciations.FIELDS)
        return _examples(pronunciations.read_pronunciations(split), *fields)
    if data := CATALOG.get(name):
        fields = _choose(name, wanted, data.fields, data.fields)
        paths = [local_file(name, file) for file in data.files[split]]
        if all(paths):
            return _examples(data.parse(*paths), *fields)
    if not data and Path(name).is_file():
        raise InputError(
            f"{name} is a file, and not a data set's name. To train on it, use --pairs."
        )
    try:
        from jaxgen.data.datasets import prepared  # Slow to import, and GPU images often lack TFDS.
    except ImportError as error:
        raise InputError(
            f"'{name}' is not under JAXGEN_DATA, and fetching it needs TFDS ({error}). "
            "Run: pip install tensorflow-datasets h5py importlib-resources."
        ) from None
    builder = prepared.find_builder(name)
    fields = _choose(name, wanted, builder.info.supervised_keys, prepared.text_fields(builder))
    records = prepared.read_records(builder, split, fields)
    return None if records is None else _examples(records, *fields)


def _choose(
    name: str,
    wanted: tuple[str | None, str | None],
    usual: Sequence[object] | None,
    known: Sequence[str],
) -> tuple[str, str]:
    """The fields asked for. One that is left out is the usual one, or else the other of the two."""
    if not known:
        raise InputError(f"{name} holds no text. Choose another data set.")
    for field in wanted:
        if field is not None and field not in known:
            raise unknown_name(f"{name} text field", field, known)
    source, target = wanted
    defaults = [field for field in usual or () if field in known and field not in wanted]
    if source is None and len(defaults) > (target is None):
        source = str(defaults[0])
    if target is None and len(defaults) > (wanted[0] is None):
        target = str(defaults[-1])
    if source is None or target is None:
        raise InputError(
            f"Set source_field and target_field for {name}. Its text fields: {', '.join(known)}."
        )
    return source, target


def _examples(records: Iterator[Record], source_field: str, target_field: str) -> Iterator[Example]:
    for record in records:
        sources, targets = record[source_field], record[target_field]
        for source in [sources] if isinstance(sources, str) else sources:
            yield source, [targets] if isinstance(targets, str) else targets
