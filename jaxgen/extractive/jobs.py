"""Files in and files out: what `jaxgen summarize` does."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

from jaxgen.console import log
from jaxgen.data.lines import check_one_stdin, check_same_length, file_name, zip_lines
from jaxgen.data.output import check_local, open_output
from jaxgen.data.texts import one_or_many
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.extractive.features import PHRASES, VALUES
from jaxgen.extractive.files import Case, ReadSettings, read_cases, read_text
from jaxgen.extractive.kupiec import Kupiec
from jaxgen.extractive.summary import Summarizer, Summary

Paths = Sequence[str | Path]
Format = Literal["text", "jsonl"]


def train_kupiec(
    corpora: Paths,
    reading: ReadSettings | None = None,
    features: Sequence[str] = (),
    phrases: Sequence[str] = (),
    out: str | Path | None = None,
) -> Kupiec:
    """Trains on corpora with labels or abstracts, by default with every feature."""
    corpora = one_or_many(corpora)
    check_local(out)
    if out is not None and Path(out).resolve() in [Path(corpus).resolve() for corpus in corpora]:
        raise InputError(f"{out} is the training corpus. Save the model under another name.")
    used = skipped = 0

    def usable() -> Iterator[Case]:
        nonlocal used, skipped
        for case in read_cases(corpora, reading):
            if case.labels is None and not case.references:
                skipped += 1
            else:
                used += 1
                yield case
        if not used:
            raise InputError(
                f"{file_name(corpora[0])} has no labels or abstracts to train on. "
                f"Give a corpus, and name their column with {argument('label_field')} or "
                f"{argument('reference_fields')}."
            )

    model = Kupiec.train(
        map(Case.labelled, usable()), features or tuple(VALUES), phrases or PHRASES
    )
    log.info(
        f"Trained on {used:,} documents, with {model.sentences[1]:,} of {sum(model.sentences):,} "
        f"sentences in summaries. The threshold is {model.threshold:.3f}."
    )
    if skipped:
        log.warning(f"Skipped {skipped:,} documents without labels or an abstract.")
    if out is not None:
        model.save(out)
    return model


def summarize_files(
    paths: Paths,
    summarizer: Summarizer,
    reading: ReadSettings | None = None,
    output: str | Path | None = None,
    *,
    references: Paths = (),
    format: Format = "text",
    explain: bool = False,
) -> None:
    """Writes a line for each document of a corpus, or for each sentence of a single summary."""
    if format not in get_args(Format):
        raise unknown_name("format", format, get_args(Format))
    paths, references = one_or_many(paths), one_or_many(references)
    check_one_stdin([*paths, *references])
    reading = reading or ReadSettings()
    is_corpus = reading.is_corpus(paths)
    needs_answers = summarizer.settings.method == "oracle"
    cases = read_cases(paths, reading, answers=needs_answers and not references)
    if references:
        cases = _with_references(cases, paths, references, reading)
    with open_output(output) as out:
        for number, case in enumerate(cases, 1):
            if needs_answers and not case.references and len(case.document):
                raise InputError(
                    f"{file_name(paths[0])}: document {number} has no reference summary. "
                    f"Give {argument('references')}, or name their column with "
                    f"{argument('reference_fields')}."
                )
            summary = summarizer(case.document, case.references or [""])
            if format == "jsonl":
                print(_as_json(summary, explain), file=out)
            elif explain:
                print(*_explanation(summary, number), sep="\n", file=out)
            elif is_corpus:
                print(*summary.sentences, file=out)
            elif summary.indices:
                print(summary.text, file=out)
            else:
                log.warning("The document is empty.")
            out.flush()


def _with_references(
    cases: Iterator[Case], paths: Paths, files: Paths, reading: ReadSettings
) -> Iterator[Case]:
    """A file is a single document's reference, or holds a line for each document of a corpus."""
    if reading.is_corpus(paths):
        rows = zip_lines(*files, encoding=reading.encoding)
    else:
        rows = iter([tuple(read_text(file, reading.encoding) for file in files)])
    counts = [0, 0]
    for case, row in itertools.zip_longest(cases, rows):
        counts = [counts[0] + (case is not None), counts[1] + (row is not None)]
        if case is not None and row is not None:
            yield dataclasses.replace(case, references=[text for text in row if text.strip()])
    check_same_length((file_name(paths[0]), counts[0]), (file_name(files[0]), counts[1]))


def _as_json(summary: Summary, explain: bool) -> str:
    row: dict[str, object] = {
        "text": " ".join(summary.sentences),
        "sentences": summary.sentences,
        "indices": summary.indices,
        "scores": [summary.ranking.scores[index] for index in summary.indices],
    }
    if explain:
        row["explanation"] = list(summary.explain())
    return json.dumps(row, ensure_ascii=False)


def _explanation(summary: Summary, number: int) -> Iterator[str]:
    document = summary.document
    unit = "turns" if document.is_dialogue else "sentences"
    yield f"Document {number}: {len(document)} {unit}, language {document.language}. * is chosen."
    for row in summary.explain():
        yield f"{'*' if row['chosen'] else ' '} {row['score']:8.3f}  {row['sentence']}"
        yield f"{'':12}({row['reason']})"
