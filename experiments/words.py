"""Pronunciation and inflection with no settings, and with an ensemble. A rerun resumes."""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import jaxgen
from experiments.benchmarks import process
from experiments.decoding_studies import wrap, write_page
from experiments.extractive_corpora import find
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.reports.table import Column, ResultTable

ENSEMBLE = "words-ensemble"


class Task(NamedTuple):
    title: str
    metric: str
    published: dict[str, float]


TASKS = {
    "g2p-low": Task(
        "Wrong pronunciations, from 800 words",
        "ser",
        {"ady": 22, "gre": 21, "ice": 12, "ita": 19, "khm": 34},
    ),
    "g2p-medium": Task(
        "Wrong pronunciations, from 8,000 words",
        "ser",
        {"arm_e": 7.0, "dut": 14.7, "fre": 8.5, "jpn_hira": 5.2, "kor": 16.3},
    ),
    "inflection-medium": Task(
        "Right forms, from 1,000 rows",
        "accuracy",
        {"finnish": 43.4, "german": 72.1, "navajo": 33.6},
    ),
    "inflection-high": Task(
        "Right forms, from 10,000 rows",
        "accuracy",
        {"finnish": 78.2, "german": 82.3, "navajo": 37.8},
    ),
}


def data(task: str, language: str, split: str) -> tuple[list[object], list[tuple[str, str]]]:
    """The flags that train on a language, and the pairs of one split."""
    if task.startswith("g2p"):
        name = f"g2p/{language}"
        return ["--dataset", name], list(read_pairs(CorpusSettings(dataset=name), split))
    stems = {"train": task.replace("inflection", "train"), "validation": "dev", "test": "test"}
    files = {key: find("inflection", f"{language}-{stem}.tsv") for key, stem in stems.items()}
    flags = ["--pairs", files["train"], "--valid-pairs", files["validation"], "--no-header"]
    flags += ["--source-field", 1, "--source-field", 3, "--target-field", 2]
    table = {"pairs": files[split], "source_field": [1, 3], "target_field": 2, "header": False}
    return flags, list(read_pairs(CorpusSettings.parse(table), "train"))


def measure(task: str, language: str, preset: list[str], split: str, out: Path) -> dict[str, float]:
    run = out / "-".join([task, language, *preset])
    record = run.with_suffix(".json")
    flags, pairs = data(task, language, split)
    found = json.loads(record.read_text()) if record.exists() else {}
    if not found:
        done = process.jaxgen("train", *preset, *flags, "--out", run, cache=out / "programs")
        found["seconds"] = done.cpu_seconds
        record.write_text(json.dumps(found))
    if split not in found:
        outputs = jaxgen.load(run).generate([source for source, _ in pairs])
        references = [[target] for _, target in pairs]
        found[split] = jaxgen.metrics.corpus_score(TASKS[task].metric, outputs, references)
        record.write_text(json.dumps(found))
    print(run.name, found, flush=True)
    return found


def table(task: str, split: str, out: Path, *, with_ensemble: bool) -> str:
    presets = {"no settings": []} | ({ENSEMBLE: [ENSEMBLE]} if with_ensemble else {})
    rows = [{"name": name, "published": each} for name, each in TASKS[task].published.items()]
    columns = [Column("name", "Language"), Column("published", "Published, on test", ".2f")]
    for name, preset in presets.items():
        columns += [Column(name, name, ".2f"), Column(f"{name} seconds", "CPU seconds", ".0f")]
        for row in rows:
            found = measure(task, row["name"], preset, split, out)
            row |= {name: found[split], f"{name} seconds": found["seconds"]}
    mean = {column.key: fmean(row[column.key] for row in rows) for column in columns[1:]}
    return ResultTable(columns, [*rows, {"name": "mean"} | mean]).markdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", action="append", choices=TASKS, help="by default, all")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--no-ensemble", action="store_true", help="saves most of the time")
    parser.add_argument("--out", type=Path, default=Path("runs", "studies", "words"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    sections = []
    for task in arguments.task or TASKS:
        with_ensemble = task.startswith("g2p") and not arguments.no_ensemble
        found = table(task, arguments.split, arguments.out, with_ensemble=with_ensemble)
        sections += [f"## {TASKS[task].title}", found]
    write_page(
        Path(__file__).with_suffix(".md"),
        "# Pronunciation and inflection",
        wrap(
            f"Made by `python -m experiments.words` with jaxgen {jaxgen.__version__}. The figures "
            f"are percentages of the {arguments.split} words, from one seed and the default beam. "
            "CPU seconds are those of the whole `jaxgen train` process, compiling included."
        ),
        wrap(
            "Pronunciations are from SIGMORPHON 2021 task 1, and the published figures are those "
            "of its organisers' ensemble of transducers. With 800 training words there are only "
            "100 test words, so a language's figure is uncertain by about 8 points, and the mean "
            "by about 4. Inflections are from CoNLL-SIGMORPHON 2017 task 1, beside its organisers' "
            "rule baseline. Both come from Wiktionary."
        ),
        *sections,
    )


if __name__ == "__main__":
    main()
