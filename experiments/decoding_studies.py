"""What the decoding studies share: Multi30k, the command line, and how their pages are written."""

import argparse
import logging
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jaxgen
from jaxgen.ablation.comparison import Ablation
from jaxgen.ablation.grid import Grid, find_setting
from jaxgen.ablation.measures import SIGNIFICANT
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.metrics.significance import compare, holm
from jaxgen.reports.plots import Chart, save_charts
from jaxgen.reports.table import Column, ResultTable

T5 = "hf:google-t5/t5-small"
_T5_TEMPLATE = "translate English to German: {source}"


class Study:
    """With no `default` model, the command needs a run. `lines` is how many it decodes at most."""

    def __init__(
        self, script: str, description: str | None, default: str | None = None, lines: int = 1000
    ) -> None:
        self._page = Path(script).with_suffix(".md")
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument(
            "run",
            nargs="?" if default else None,
            default=default,
            help=f"a run of the multi30k-de-en preset, or {T5}",
        )
        parser.add_argument("--lines", type=int, default=lines, help="the most sentences to decode")
        parser.add_argument(
            "--out", type=Path, default=Path("runs", "studies"), help="gets the full reports"
        )
        arguments = parser.parse_args()
        show_progress()
        self.lines, self.is_t5 = arguments.lines, arguments.run == T5
        self._generator = jaxgen.load(arguments.run, template=_T5_TEMPLATE if self.is_t5 else None)
        self._out = arguments.out / self._page.stem
        self._command = f"python -m experiments.{self._page.stem}"
        self._command += "" if arguments.run == default else f" {T5}" if self.is_t5 else " RUN"
        self._command += "" if self.lines == lines else f" --lines {self.lines}"

    def ablate(
        self, grid: Grid, lines: int | None = None, split: str = "test", baseline: str | None = None
    ) -> Ablation:
        """On the first `lines` sentences of a split, or on all."""
        pairs = multi30k(split)[: self.lines][:lines]
        sources, references = zip(
            *(pair[::-1] if self.is_t5 else pair for pair in pairs), strict=True
        )
        out = self._out / f"{split}-{len(pairs)}"
        return jaxgen.ablate(
            self._generator, sources, references, out=out, grid=grid, baseline=baseline
        )

    def publish(self, title: str, charts: Sequence[Chart], *sections: str) -> None:
        """Prints the page, and saves it and its plot beside the script."""
        plot = self._page.with_suffix(".png")
        save_charts(charts, plot)
        model = "t5-small" if self.is_t5 else "one run of the `multi30k-de-en` preset"
        direction = "English to German" if self.is_t5 else "German to English"
        header = (
            f"Made by `{self._command}` with jaxgen {jaxgen.__version__}, on {model} and the "
            f"Multi30k 2016 test set, {direction}. BLEU is cased sacreBLEU, with 95% bootstrap "
            "intervals. p is a paired randomization test, with Holm's correction."
        )
        link = "[The ablation page](../docs/ablation.md#columns) defines the other columns."
        header = f"{wrap(header)}\n{link}"
        write_page(self._page, f"# {title}", header, f"![{title}]({plot.name})", *sections)


def show_progress() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxgen").setLevel(logging.INFO)


def multi30k(split: str) -> list[tuple[str, str]]:
    """Pairs of German and English."""
    return list(read_pairs(CorpusSettings(dataset="multi30k"), split) or ())


def wrap(text: str) -> str:
    return textwrap.fill(text, 105, break_long_words=False, break_on_hyphens=False)


def write_page(path: Path, *sections: str) -> None:
    page = "\n\n".join(sections) + "\n"
    path.write_text(page, encoding="utf-8")
    print(page)


class Effect(NamedTuple):
    """A change of BLEU between two settings, each described as for `--baseline`."""

    name: str
    ablation: Ablation
    before: str
    after: str
    published: tuple[float, float]


def effects_table(effects: Sequence[Effect]) -> str:
    """Each published effect beside ours, and whether it appears."""
    estimates = []
    for _, ablation, *described, _ in effects:
        scorer, decoded = ablation.test.scorers[0], ablation.test.decoded
        texts = [decoded[find_setting(ablation.settings, each)].text for each in described]
        estimates.append(
            compare(scorer.metric, list(map(scorer.statistics, texts)), resamples=10_000)
        )
    rows = []
    p_values = holm([after.p_value for _, after in estimates])
    for effect, (before, after), p in zip(effects, estimates, p_values, strict=True):
        agrees = (after.score > before.score) == (effect.published[1] > effect.published[0])
        verdict = "yes" if agrees else "no: the reverse"
        rows.append(
            {
                "Change": effect.name,
                "Published BLEU": "{:g} to {:g}".format(*effect.published),
                "Here": f"{before.score:.2f} to {after.score:.2f}",
                "Sentences": len(effect.ablation.test.real),
                "p": f"{p:.3f}" if p >= 0.001 else "under 0.001",
                "Appears": verdict if p < SIGNIFICANT else "no: within chance",
            }
        )
    return ResultTable([Column(key, key) for key in rows[0]], rows).markdown()


def named(ablation: Ablation, names: Sequence[str], keys: Sequence[str]) -> ResultTable:
    """The ablation's table with a name for each row, and with only those columns."""
    columns: Mapping[str, Column] = {column.key: column for column in ablation.table.columns}
    rows = [row | {"name": name} for row, name in zip(ablation.table.rows, names, strict=True)]
    return ResultTable([Column("name", "Search"), *(columns[key] for key in keys)], rows)
