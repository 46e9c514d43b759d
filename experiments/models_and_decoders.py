"""Three seeds of the LSTM and of the Transformer, under four decoders. A rerun resumes."""

import argparse
import shlex
import shutil
import sys
from pathlib import Path

import jax

import jaxgen
from experiments.decoding_studies import multi30k, show_progress, wrap, write_page
from jaxgen.cli.process import keep_freed_memory
from jaxgen.generation.batching import usable_cores
from jaxgen.sweeps.plan import read_flags

HERE = Path(__file__)
SHOWN = ["bleu", "bleu_p_holm", "chrf", "chrf_p_holm", "length_ratio", "model_calls"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs", "studies", HERE.stem))
    parser.add_argument("--lines", type=int, default=1000, help="the most sentences to decode")
    parser.add_argument(
        "-s", action="append", default=[], metavar="KEY=VALUE", help="change a key of the sweep"
    )
    arguments = parser.parse_args()
    show_progress()
    keep_freed_memory()

    models, report = arguments.out / "models", arguments.out / "ablation"
    plan, grid = HERE.with_suffix(".sweep.yaml"), HERE.with_suffix(".grid.yaml")
    sweep = jaxgen.sweep(plan, out=models, settings=read_flags(arguments.s))
    if sweep.errors:
        sys.exit(sweep.text())
    sources, references = zip(*multi30k("test")[: arguments.lines], strict=True)
    ablation = jaxgen.ablate(models, sources, references, out=report, grid=grid)

    for suffix in (".pdf", ".svg"):
        shutil.copy(report / "figures" / f"bleu-by-decoder{suffix}", HERE.with_suffix(suffix))
    shutil.copy(report / "results.tex", HERE.with_suffix(".tex"))
    flags = [part for each in arguments.s for part in ("-s", each)]
    command = shlex.join(["python", "-m", f"experiments.{HERE.stem}", *flags])
    device = jax.devices()[0].device_kind
    write_page(
        HERE.with_suffix(".md"),
        "# The LSTM and the Transformer under four decoders",
        wrap(
            f"Made by `{command}` with jaxgen {jaxgen.__version__}, on {len(sources):,} sentences "
            "of the Multi30k 2016 test set, German to English. It runs "
            f"[a sweep]({plan.name}), and then [a grid of decoders]({grid.name}) on its trials. "
            f"[The figure]({HERE.stem}.pdf) and [the LaTeX table]({HERE.stem}.tex) are as `ablate` "
            "wrote them."
        ),
        f"![BLEU of each model under each decoder]({HERE.stem}.svg)",
        ablation.summary.select(["seeds", *SHOWN]).markdown(),
        wrap(
            "Scores are means over seeds, with their standard deviations. BLEU is cased sacreBLEU. "
            "p is [min F′](../docs/ablation.md#seeds) against the first row, with Holm's "
            "correction. MBR's utility is chrF."
        ),
        "## The budget",
        wrap(
            "By default training is cut short, so that the study fits a laptop, and the recipe was "
            "tuned for the LSTM alone. The table compares the models at the budget below. It does "
            "not say which is the better architecture."
        ),
        sweep.trials.select(["model.kind", "seed", "epochs", "valid_bleu", "seconds"]).markdown(),
        wrap(
            "Validation is by greedy search. The seeds of a model train as one program, and each "
            "shows the time of them all, on "
            + (f"{usable_cores()} of the CPU's cores." if device == "cpu" else f"one {device}.")
        ),
    )


if __name__ == "__main__":
    main()
