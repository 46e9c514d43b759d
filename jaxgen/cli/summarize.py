from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from jaxgen.cli.options import Encoding, Header, OutputFile
from jaxgen.errors import InputError, arguments_spelt

_FLAGS = {"references": "--ref", "reference_fields": "--reference-field", "train_kupiec": "--train"}


@arguments_spelt(_FLAGS.get)
def summarize(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Plain documents, read as one; or JSON Lines, CSV or TSV corpora.",
            show_default="stdin",
        ),
    ] = None,
    method: Annotated[str, Option(help="lead, last, longest, luhn, kupiec or oracle.")] = "luhn",
    n: Annotated[int | None, Option("-n", "--sentences", help="How many.  [default: 3]")] = None,
    query: Annotated[str | None, Option(help="Favour sentences with these words.")] = None,
    query_weight: Annotated[float | None, Option(help="How strongly.  [default: 1]")] = None,
    explain: Annotated[bool, Option("--explain", help="Show each score, and why.")] = False,
    output: OutputFile = None,
    format: Annotated[Literal["text", "jsonl"], Option(help="Form of the output.")] = "text",
    ref: Annotated[list[Path] | None, Option(help="oracle: true summaries. Repeatable.")] = None,
    language: Annotated[str | None, Option(help="Such as en or ru.  [default: guessed]")] = None,
    unit: Annotated[
        Literal["auto", "sentence", "turn", "line"], Option(help="What is picked.")
    ] = "auto",
    per_line: Annotated[bool, Option("--per-line", help="Each line is a document.")] = False,
    text_field: Annotated[str | None, Option(help="A corpus's column of documents.")] = None,
    reference_field: Annotated[
        list[str] | None, Option(help="Its column of summaries. Repeatable.")
    ] = None,
    label_field: Annotated[str | None, Option(help="Its column of sentence labels.")] = None,
    header: Header = None,
    min_count: Annotated[int | None, Option(help="luhn: drop rarer words.  [default: 2]")] = None,
    max_count: Annotated[int | None, Option(help="luhn: drop more frequent words.")] = None,
    stop_words: Annotated[bool, Option(help="luhn: drop the language's stop words.")] = True,
    max_gap: Annotated[
        int | None, Option(help="luhn: widest gap in a cluster.  [default: 4]")
    ] = None,
    train: Annotated[list[Path] | None, Option(help="kupiec: train on this corpus.")] = None,
    model: Annotated[
        Path | None, Option(help="kupiec: JSON to load, or to save --train in.")
    ] = None,
    threshold: Annotated[
        bool, Option("--threshold", help="kupiec: use the learned threshold, in place of -n.")
    ] = False,
    feature: Annotated[list[str] | None, Option(help="--train: use this one. Repeatable.")] = None,
    phrase: Annotated[list[str] | None, Option(help="--train: a fixed phrase. Repeatable.")] = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Summarise documents or dialogues by picking their sentences."""
    from jaxgen.extractive import (
        Kupiec,
        ReadSettings,
        Summarizer,
        SummarySettings,
        summarize_files,
        train_kupiec,
    )

    options = {
        "method": method, "n": n, "threshold": threshold, "query": query,
        "query_weight": query_weight, "min_count": min_count, "max_count": max_count,
        "stop_words": stop_words, "max_gap": max_gap,
    }  # fmt: skip
    settings = SummarySettings.parse({k: v for k, v in options.items() if v is not None})
    reading = ReadSettings.parse({
        "language": language, "unit": unit, "per_line": per_line, "text_field": text_field,
        "reference_fields": reference_field or (), "label_field": label_field, "header": header,
        "encoding": encoding,
    })  # fmt: skip
    if (train or model) and method != "kupiec":
        raise InputError("--train and --model go with --method kupiec.")
    if (feature or phrase) and not train:
        raise InputError("--feature and --phrase go with --train. A saved model keeps its own.")
    classifier = Kupiec.load(model) if model and not train else None
    if train:
        classifier = train_kupiec(train, reading, feature or (), phrase or (), out=model)
        if model and not files:
            return
    summarize_files(
        files or ["-"],
        Summarizer(settings, classifier),
        reading,
        output,
        references=ref or (),
        format=format,
        explain=explain,
    )
