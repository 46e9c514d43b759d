"""The corpora of the extractive studies, read from JAXGEN_DATA, and their tables."""

import sys
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxgen.data.datasets.catalog import local_file
from jaxgen.data.tables import Table
from jaxgen.extractive import Case, Kupiec, read_cases, summarize
from jaxgen.metrics.evaluation import evaluate

METRICS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L", "rougeLsum": "ROUGE-Lsum"}
PAPER_SENTENCES = 5


def find(folder: str, file: str) -> Path:
    return local_file(folder, file) or sys.exit(
        f"Set JAXGEN_DATA to a folder that holds {folder}/{file}, gzipped or not."
    )


def read(folder: str, file: str) -> list[Case]:
    return list(read_cases([find(folder, file)]))


def papers() -> dict[str, list[Case]]:
    """ScisummNet has no splits, so a hash of each paper's id deals them out 3 : 1 : 1."""
    path = find("scisummnet", "papers.jsonl")
    splits: dict[str, list[Case]] = {"train": [], "validation": [], "test": []}
    for row, case in zip(Table(path).select(["id"]), read_cases([path]), strict=True):
        if case.references:
            bucket = zlib.crc32(row.cells[0].encode()) % 5
            splits[{0: "test", 1: "validation"}.get(bucket, "train")].append(case)
    return splits


def run(
    cases: Sequence[Case], method: str, model: Kupiec | None = None, **settings: object
) -> list[str]:
    return [
        summarize(case.document, method, references=case.references, model=model, **settings).text
        for case in cases
    ]


def table(cases: Sequence[Case], systems: Mapping[str, list[str]]) -> str:
    """Markdown, with 95% intervals, and paired tests against the first system."""
    results = evaluate(list(systems.values()), [case.references for case in cases], list(METRICS))
    rows = [["System", "Sentences", *METRICS.values(), "p, ROUGE-1", "p, ROUGE-2"]]
    rows.append(["---"] * len(rows[0]))
    for (name, outputs), result in zip(systems.items(), results, strict=True):
        sentences = sum(len(output.splitlines()) for output in outputs) / len(outputs)
        scores = ["{score:.2f} ({low:.1f}-{high:.1f})".format(**result[key]) for key in METRICS]
        tests = [result[key].get("p_holm") for key in ("rouge1", "rouge2")]
        rows.append([name, f"{sentences:.1f}", *scores, *(f"{p:.3f}" if p else "" for p in tests)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def publish(script: str, title: str, *sections: str) -> None:
    """Prints the page, and saves it beside the script."""
    path = Path(script).with_suffix(".md")
    header = (
        f"Made by `python -m experiments.{path.stem}`. ROUGE is F1 with stemming, averaged over "
        "references,\nwith 95% bootstrap intervals. p is a paired bootstrap test against a table's "
        "first row, with Holm's correction."
    )
    page = "\n\n".join([f"# {title}", header, *sections]) + "\n"
    path.write_text(page, encoding="utf-8")
    print(page)
