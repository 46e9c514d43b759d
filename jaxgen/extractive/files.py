"""Documents from plain files and corpora, with their references and labels."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from jaxgen.data.lines import file_name, load_chunks, read_lines, split_lines
from jaxgen.data.rows import table_format
from jaxgen.data.tables import Table
from jaxgen.data.texts import one_or_many
from jaxgen.errors import InputError, argument
from jaxgen.extractive.document import Document
from jaxgen.extractive.language import check_language
from jaxgen.extractive.oracle import oracle
from jaxgen.extractive.segmentation import Unit
from jaxgen.settings import Settings

MAX_DOCUMENT_CHARACTERS = 32_000_000
_TEXT_FIELDS = (
    "text",
    "document",
    "article",
    "dialogue",
    "sentences",
    "sections",
    "body",
    "source",
)
_REFERENCE_FIELDS = ("abstract", "highlights", "summary", "reference", "ref", "target")


class ReadSettings(Settings):
    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    language: str | None = None  # Guessed for each document, if not given.
    unit: Unit = "auto"
    per_line: bool = False  # Each line of a plain file is a document.
    text_field: str | None = None
    reference_fields: tuple[str, ...] = ()
    label_field: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"

    @pydantic.field_validator("language")
    @classmethod
    def _check_language(cls, language: str | None) -> str | None:
        return language and check_language(language)

    def is_table(self, path: str | Path) -> bool:
        return bool(self.text_field or table_format(path))

    def is_corpus(self, paths: Sequence[str | Path]) -> bool:
        """Whether the files hold many documents, each to get its own summary."""
        tables = [self.is_table(path) for path in paths]
        if any(tables) and not all(tables) and not self.per_line:
            raise InputError(
                f"{paths[tables.index(True)]} is a corpus and {paths[tables.index(False)]} is a "
                "plain document. Summarise them in two commands."
            )
        return any(tables) or self.per_line


@dataclass(frozen=True)
class Case:
    document: Document
    references: Sequence[str] = ()
    labels: Sequence[bool] | None = None

    def labelled(self) -> tuple[Document, Sequence[bool]]:
        """For training: the labels given, or else those of greedy ROUGE matching."""
        if self.labels is not None:
            return self.document, self.labels
        return self.document, [gain > 0 for gain in oracle(self.document, self.references).scores]


def read_cases(
    paths: Sequence[str | Path], settings: ReadSettings | None = None, *, answers: bool = True
) -> Iterator[Case]:
    """Plain files as one document, or each one of a corpus with its `answers`, if it has any."""
    paths, settings = one_or_many(paths), settings or ReadSettings()

    def document(text: str) -> Document:
        return Document.from_text(text, settings.language, settings.unit)

    if not settings.is_corpus(paths):
        yield Case(Document.join([document(read_text(path, settings.encoding)) for path in paths]))
        return
    for path in paths:
        if settings.is_table(path):
            yield from _read_table(Table(path, settings.encoding), settings, answers)
        else:
            yield from (Case(document(line)) for line in read_lines(path, settings.encoding))


def read_text(path: str | Path, encoding: str) -> str:
    remedy = f"Split the document, or give {argument('per_line')} if each line is one."
    chunks = load_chunks(path, encoding, MAX_DOCUMENT_CHARACTERS, remedy)
    return "\n".join(split_lines(chunks, file_name(path)))


def _read_table(table: Table, settings: ReadSettings, answers: bool) -> Iterator[Case]:
    if table.is_empty:
        return
    text = settings.text_field or table.find(*_TEXT_FIELDS)
    if text is None:
        raise InputError(
            f"{table.name}: choose a column with {argument('text_field')}. "
            f"It has: {table.listing()}."
        )
    references = (settings.reference_fields or _usual_references(table)) if answers else ()
    label = (settings.label_field or table.find("labels")) if answers else None
    fields = [text, *references, *([label] if label else [])]
    for line, (cell, *cells) in table.select(fields, settings.header, references[1:]):
        labels = None
        if isinstance(cell, list):
            paragraphs = _paragraphs(table, cell, line)
            document = Document.from_sentences(paragraphs, settings.language)
            sentences = list(itertools.chain.from_iterable(paragraphs))
        else:
            document = Document.from_text(table.text(cell, line), settings.language, settings.unit)
            sentences = document.sentences
        if label:
            flags = _labels(cells.pop(), len(sentences), f"{table.name}, line {line}")
            labels = [flag for flag, kept in zip(flags, sentences, strict=True) if kept.strip()]
        summaries = (
            "\n".join(
                table.text(part, line) for part in (each if isinstance(each, list) else [each])
            )
            for each in cells
        )
        yield Case(document, [summary for summary in summaries if summary.strip()], labels)


def _usual_references(table: Table) -> list[str]:
    """The first usual name that the table has, with its numbered forms, such as `summary2`."""
    for usual in _REFERENCE_FIELDS:
        if names := [name for name in table.names if re.fullmatch(rf"(?i){usual}_?\d*", name)]:
            return names
    return []


def _paragraphs(table: Table, parts: list[Any], line: int) -> list[list[str]]:
    """From a list of sentences, of paragraphs, or of sections that each have `sentences`."""
    parts = [part.get("sentences", part) if isinstance(part, dict) else part for part in parts]
    paragraphs = parts if all(isinstance(part, list) for part in parts) else [parts]
    return [[table.text(sentence, line) for sentence in paragraph] for paragraph in paragraphs]


def _labels(cell: Any, count: int, place: str) -> list[bool]:
    """From a 0 or 1 for each sentence, or from the indices of the chosen ones."""
    items = re.findall(r"""[^\s,;\[\]'"]+""", "" if cell is None else str(cell).lower())
    # A data frame may write 1 as 1.0.
    items = [{"true": "1", "false": "0"}.get(item, item.removesuffix(".0")) for item in items]
    if odd := next((item for item in items if not item.isdecimal()), None):
        raise InputError(f"{place}: the label {odd[:40]!r} is not a whole number from 0.")
    if len(items) == count and set(items) <= {"0", "1"}:
        return [item == "1" for item in items]
    chosen = set(items)
    flags = [str(index) in chosen for index in range(count)]
    if sum(flags) != len(items):
        raise InputError(
            f"{place}: {len(items)} labels do not fit {count} sentences. Give a 0 or 1 for each "
            "sentence, or the indices of the chosen ones, from 0."
        )
    return flags
