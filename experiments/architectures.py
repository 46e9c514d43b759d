"""The plain encoder-decoder against a reversed source, a bi-LSTM, attention and ensembles."""

import argparse
import itertools
import statistics
from pathlib import Path

import jax

import jaxgen
from jaxgen import decoding, metrics
from jaxgen.ablation.measures import SIGNIFICANT
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.metrics.significance import compare
from jaxgen.reports.plots import Chart, save_charts, series_of
from jaxgen.reports.table import Column, ResultTable
from jaxgen.training.api import train_together
from jaxgen.training.configure import configure

PLAIN = {"model.attention": "none", "model.bidirectional": False}
MODELS = {
    "plain": PLAIN,
    "reversed": PLAIN | {"model.reverse_source": True},
    "bi-LSTM": {"model.attention": "none"},
    "attention": {},
}
SEEDS = range(5)
WIDTH = 12
# Sutskever et al. 2014, on WMT14 English to French.
PUBLISHED = {"plain": 26.17, "reversed": 30.59}
PUBLISHED_ENSEMBLES = {("reversed", 1): 33.00, ("reversed", 2): 34.50, ("reversed", 12): 34.81}
COLUMNS = [
    Column("name", "Model"),
    Column("width", "Width", "d"),
    Column("bleu", "BLEU", ".2f"),
    Column("seeds", "Five seeds", "s"),
    Column("change", "Change from the row above", "s"),
    Column("published", "Published", ".2f"),
]


def train(name: str, out: Path) -> list[Path]:
    """One run for each seed, trained as a pack. Finished ones are not trained again."""
    settings = MODELS[name] | {"training.shapes": 2, "validation.every": 5}
    runs = [out / f"{name}-{seed}" for seed in SEEDS]
    configs = [configure("multi30k-de-en", settings | {"seed": seed}) for seed in SEEDS]
    for error in filter(None, train_together(configs, runs)):
        raise error
    return runs


class TestSet:
    def __init__(self) -> None:
        pairs = read_pairs(CorpusSettings(dataset="multi30k"), "test") or ()
        self._sources, references = zip(*pairs, strict=True)
        self._scorer = metrics.get("bleu").against([[line] for line in references])

    def row(self, name: str, width: int, *systems: list[Path], published: float | None) -> dict:
        """Each system is one run or an ensemble. The first gives the row's score."""
        beam = decoding.Beam(width=width)
        outputs = [jaxgen.load(*runs).generate(self._sources, beam) for runs in systems]
        row = {"name": name, "width": width, "published": published, "outputs": outputs[0]}
        if len(systems) > 1:
            scores = list(map(self._scorer.corpus_score, outputs))
            row["seeds"] = f"{statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}"
        return row

    def table(self, rows: list[dict]) -> ResultTable:
        for before, after in itertools.pairwise(rows):
            both = [self._scorer.statistics(row["outputs"]) for row in (before, after)]
            estimates = compare(self._scorer.metric, both)
            for row, one in zip((before, after), estimates, strict=True):
                row |= {"bleu": one.score, "bleu_low": one.low, "bleu_high": one.high}
            p = estimates[1].p_value or 1
            verdict = "" if p < SIGNIFICANT else ": within chance"
            after["change"] = f"{after['bleu'] - before['bleu']:+.2f}, p = {p:.3f}{verdict}"
        return ResultTable(COLUMNS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs", "studies", "architectures"))
    out = parser.parse_args().out
    runs = {name: train(name, out) for name in MODELS}

    test = TestSet()
    alone = {
        name: test.row(name, WIDTH, *([run] for run in runs[name]), published=PUBLISHED.get(name))
        for name in MODELS
    }

    def ensemble(name: str, width: int) -> dict:
        published = PUBLISHED_ENSEMBLES.get((name, width))
        return test.row(f"5 {name}", width, runs[name], published=published)

    tables = [
        test.table([dict(row) for row in alone.values()]),
        test.table([alone["reversed"], *(ensemble("reversed", width) for width in (1, 2, WIDTH))]),
        test.table([alone["attention"], ensemble("attention", WIDTH)]),
    ]
    page = Path(__file__).with_suffix(".md")
    ensembles = ResultTable(COLUMNS, tables[1].rows[1:])
    charts = [
        Chart("", "BLEU", series_of(tables[0], "name", "bleu")),
        Chart("width, five reversed models", "BLEU", series_of(ensembles, "width", "bleu")),
    ]
    save_charts(charts, page.with_suffix(".png"))
    sections = [
        "# From the plain encoder-decoder to attention and ensembles",
        "Made by `python -m experiments.architectures`, on one "
        f"{jax.devices()[0].device_kind}. Each model is the `multi30k-de-en`\npreset with only its "
        "architecture changed, and its settings were tuned for attention. BLEU is cased\nsacreBLEU "
        "on the 2016 test set, for the first seed, with its 95% bootstrap interval; beside it are "
        "the\nmean and standard deviation of five seeds. p is a paired bootstrap test. The "
        "published figures are\nfrom Sutskever et al. (2014), on WMT14 English to French.",
        "![BLEU by architecture and by ensemble width](architectures.png)",
        "## One model",
        tables[0].markdown(),
        "## Ensembles of the five seeds",
        *(table.markdown() for table in tables[1:]),
    ]
    page.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    print(page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
