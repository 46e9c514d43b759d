"""Restaurant descriptions from records: the `e2e` preset against TGen, the task's baseline."""

import argparse
import csv
from pathlib import Path

import jaxgen
from experiments.extractive_corpora import find
from jaxgen import decoding
from jaxgen.data.corpus import CorpusSettings, read_examples
from jaxgen.data.lines import read_lines
from jaxgen.metrics.evaluation import evaluate
from jaxgen.reports.table import Column, ResultTable

COLUMNS = [
    Column("name", "System"),
    Column("bleu", "BLEU", ".2f"),
    Column("bleu_p_holm", "p", ".3f"),
    Column("chrf", "chrF", ".2f"),
    Column("chrf_p_holm", "p", ".3f"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run of the e2e preset")
    generator = jaxgen.load(parser.parse_args().run)
    test = dict(read_examples(CorpusSettings(dataset="e2e"), "test") or ())
    tgen = dict(csv.reader(read_lines(find("e2e", "outputs/tgen.tsv")), delimiter="\t"))
    systems = {
        "TGen": [tgen[record] for record in test],
        "e2e preset, width 5": generator.generate(test),
        "e2e preset, greedy": generator.generate(test, decoding.Greedy()),
    }
    results = evaluate(
        list(systems.values()), list(test.values()), ["bleu", "chrf"], lowercase=True
    )
    rows = [
        {"name": name}
        | {
            f"{metric}_{key}".removesuffix("_score"): value
            for metric, estimate in result.items()
            for key, value in estimate.items()
        }
        for name, result in zip(systems, results, strict=True)
    ]
    page = (
        "# Data to text on E2E\n\n"
        "Made by `python -m experiments.e2e RUN`, on a run of the `e2e` preset and the "
        f"{len(test)} test records.\nScores are lowercased and use all references, with 95% "
        "bootstrap intervals. p is a paired bootstrap\ntest against TGen, with Holm's "
        "correction.\n\n"
        f"{ResultTable(COLUMNS, rows).markdown()}\n"
    )
    Path(__file__).with_suffix(".md").write_text(page, encoding="utf-8")
    print(page)


if __name__ == "__main__":
    main()
