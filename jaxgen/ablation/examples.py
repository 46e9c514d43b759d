"""The sources and references that an ablation runs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxgen.console import log
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name
from jaxgen.data.sources import Fields
from jaxgen.data.texts import check_sources, items
from jaxgen.errors import InputError
from jaxgen.metrics.files import read_references, read_sources
from jaxgen.metrics.segments import clean_references

Source = str | Path | Sequence[str | Sequence[str]]
"""A file, or the lines themselves."""
Reference = str | Path | Sequence[str | Path] | Sequence[Sequence[str]]
"""With a file of sources, one or more files. With lines, the reference or references of each."""


@dataclass(frozen=True)
class Examples:
    name: str
    sources: list[str]
    references: list[list[str]]

    @classmethod
    def read(
        cls,
        source: Source,
        ref: Reference,
        name: str,
        *,
        encoding: str,
        source_column: Fields = None,
        group_by: str | None = None,
        header: bool | None = None,
        **table: Any,
    ) -> "Examples":
        """`name` is for lines that come from no file. `table` goes to `read_references`."""
        given: list[Any] = [ref] if isinstance(ref, str | Path) else list(items(ref, "ref"))
        if isinstance(source, str | Path):
            if not given or not all(isinstance(path, str | Path) for path in given):
                raise InputError("The sources are a file, so name the references' files too.")
            check_one_stdin([source, *given])
            name, other = file_name(source), file_name(given[0])
            reading: Any = {"group_by": group_by, "header": header, "encoding": encoding}
            sources = read_sources(source, column=source_column, **reading)
            references = read_references(given, **reading, **table)
        elif isinstance(ref, str | Path):
            raise InputError("The sources are a list, so give the references as a list too.")
        else:
            other, sources = "the list of references", list(check_sources(source, "source"))
            references = clean_references(given)
        check_same_length((name, len(sources)), (other, len(references)))
        if not any(line.strip() for line in sources):
            raise InputError(f"{name} is empty. There is nothing to decode.")
        pairs = zip(sources, references, strict=True)
        if blank := sum(bool(line.strip()) and not "".join(texts).strip() for line, texts in pairs):
            log.warning("%d lines of %s have no reference to be scored against.", blank, name)
        return cls(name, sources, references)
