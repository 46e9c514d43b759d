"""Flan-T5 on DialogSum and DistilGPT-2 on E2E, from runs of their fine-tuning presets."""

import argparse
import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import jaxgen
from experiments.extractive_corpora import find
from jaxgen.data.corpus import CorpusSettings, read_examples
from jaxgen.data.lines import read_lines
from jaxgen.generation.decoders import make_decoder
from jaxgen.metrics.evaluation import evaluate
from jaxgen.runs.folder import RunFolder

SUMMARIES = {"alpha": 0.6}
CHOICE = """\
The beam's settings are the best of seven on a third of the validation set. Those that suit
[the LSTM](abstractive.md), `alpha=1.3 no_repeated_ngrams=3`, do far worse here: T5 spells
`#Person1#` in several pieces, so the ban keeps it from naming both speakers. That was first seen
on the test set, so the test figure is not entirely held out."""


def dialogsum(run: str) -> str:
    generator, test = jaxgen.load(run), test_set("dialogsum")
    label = " ".join(f"{key}={value}" for key, value in SUMMARIES.items())
    systems = {
        "BART (Chen et al. 2021)": list(
            read_lines(find("dialogsum", "bart_baseline.test_output.txt"))
        ),
        f"Flan-T5 small, beam {label}": generator.generate(
            test, make_decoder("beam", SUMMARIES, generator)
        ),
    }
    names = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
    return f"## DialogSum\n\n{described(run)}\n\n{table(systems, test, names)}\n\n{CHOICE}"


def e2e(run: str) -> str:
    test = test_set("e2e")
    tgen = dict(csv.reader(read_lines(find("e2e", "outputs/tgen.tsv")), delimiter="\t"))
    generator = jaxgen.load(run)
    systems = {
        "TGen": [tgen[record] for record in test],
        "DistilGPT-2, beam": generator.generate(test, make_decoder("beam", {}, generator)),
    }
    scores = table(systems, test, {"bleu": "BLEU", "chrf": "chrF"}, lowercase=True)
    return f"## E2E\n\n{described(run)} Scores are lowercased.\n\n{scores}"


def test_set(name: str) -> dict[str, Sequence[str]]:
    return dict(read_examples(CorpusSettings(dataset=name), "test") or ())


def described(run: str) -> str:
    last = RunFolder(run).history()[-1]
    return f"It trained for {last['step']} steps, or {last['epoch']} epochs."


def table(
    systems: Mapping[str, list[str]],
    test: Mapping[str, Sequence[str]],
    names: Mapping[str, str],
    lowercase: bool = False,
) -> str:
    results = evaluate(
        list(systems.values()), list(test.values()), list(names), lowercase=lowercase
    )
    rows = [["System", *names.values()], ["---"] * (1 + len(names))]
    for system, result in zip(systems, results, strict=True):
        cell = "{score:.2f} ({low:.1f}-{high:.1f})"
        rows.append([system, *(cell.format(**result[name]) for name in names)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogsum", metavar="RUN", help="a run of dialogsum-flan-t5")
    parser.add_argument("--e2e", metavar="RUN", help="a run of e2e-distilgpt2")
    runs = vars(parser.parse_args())
    parts = [
        "# Fine-tuning pretrained models",
        "Made by `python -m experiments.fine_tuning --dialogsum RUN --e2e RUN`, on runs of the "
        "presets\n`dialogsum-flan-t5` and `e2e-distilgpt2`. Scores are on the test sets, with all "
        "references\nand 95% bootstrap intervals. Beams have width 5.",
    ]
    for study in (dialogsum, e2e):
        if run := runs[study.__name__]:
            parts.append(study(run))
            print(parts[-1], flush=True)
    Path(__file__).with_suffix(".md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
