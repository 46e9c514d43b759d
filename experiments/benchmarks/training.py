"""Time to quality on Multi30k German to English, beside OpenNMT-py. Whole processes, cold caches.

python -m experiments.benchmarks.training --out race --peer race/peer
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.opennmt import OpenNMT, add_peer_arguments
from jaxgen import metrics
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines

PRESETS = ("multi30k-de-en", "multi30k-de-en-short")
SPLITS = ("validation", "test")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="a new folder for our runs")
    parser.add_argument("--seed", type=int, default=1)
    add_peer_arguments(parser)
    arguments = parser.parse_args()
    out = arguments.out
    out.mkdir(parents=True)
    for split in SPLITS:
        export("multi30k", out, split)

    def report(name: str, done: process.Finished, translate: Callable[[Path], list[str]]) -> None:
        scores = [
            metrics.corpus_score(
                "bleu",
                translate(out / f"{split}.source"),
                [[line] for line in read_lines(out / f"{split}.ref")],
            )
            for split in SPLITS
        ]
        figures = (
            f"{done.seconds:.0f} | {done.peak_gigabytes:.2f} | {scores[0]:.2f} | {scores[1]:.2f}"
        )
        print(f"| {name} | {figures} |", flush=True)

    print("| System | Seconds | Peak GB | Validation BLEU | Test BLEU |\n|---|---|---|---|---|")
    for preset in PRESETS:
        run = out / preset
        done = process.jaxgen(
            "train", preset, "--out", run, "--seed", arguments.seed, cache=out / f"{preset}.cache"
        )
        report(preset, done, lambda path, run=run: jaxgen.load(run).generate(read_lines(path)))

    peer = OpenNMT(arguments.peer_python, arguments.peer)
    pairs = list(read_pairs(CorpusSettings(dataset="multi30k"), "train") or ())
    report("OpenNMT-py", peer.train(pairs, arguments.seed), lambda path: peer.translate(path).texts)


if __name__ == "__main__":
    main()
