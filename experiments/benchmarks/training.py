"""Time to quality, German to English, beside OpenNMT-py. Whole processes, cold caches.

python -m experiments.benchmarks.training multi30k --out race
python -m experiments.benchmarks.training deu-eng.tsv --out race-tatoeba --pairs 29000
"""

import argparse
import functools
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import jaxgen
from experiments.benchmarks import corpora, process
from experiments.benchmarks.opennmt import OpenNMT, add_peer_python
from jaxgen import metrics
from jaxgen.data.lines import read_lines

Figures = tuple[float, float, float, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="multi30k, or Tatoeba's English-German TSV")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the runs")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--peer-seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--pairs", type=int, help="train on so many of Tatoeba's; by default all")
    add_peer_python(parser)
    arguments = parser.parse_args()
    out = arguments.out.absolute()
    out.mkdir(parents=True)
    if arguments.corpus == "multi30k":
        corpora.write_multi30k(out)
        ours = {preset: [preset] for preset in ("multi30k-de-en-short", "multi30k-de-en")}
    else:
        corpora.write_tatoeba(Path(arguments.corpus), out, arguments.pairs)
        ours = {"jaxgen": corpora.training_flags(out)}

    def theirs(seed: int) -> Figures:
        peer = OpenNMT(arguments.peer_python, out / f"peer-{seed}")
        sources, targets = (list(read_lines(out / f"train.{side}")) for side in ("source", "ref"))
        done = peer.train(sources, targets, seed)
        return figures(done, lambda path: peer.translate(path).texts, out)

    def mine(name: str, seed: int) -> Figures:
        run = out / f"{name}-{seed}"
        command = "train", *ours[name], "--out", run, "--seed", seed
        done = process.jaxgen(*command, cache=out / "programs" / run.name)
        return figures(done, lambda path: jaxgen.load(run).generate(read_lines(path)), out)

    print("| System | Seed | Seconds | Peak GB | Validation BLEU | Test BLEU |")
    print("|---|---|---|---|---|---|")
    report("OpenNMT-py", theirs, arguments.peer_seeds)
    for name in ours:
        report(name, functools.partial(mine, name), arguments.seeds)


def figures(done: process.Finished, translate: Callable[[Path], list[str]], out: Path) -> Figures:
    def bleu(split: str) -> float:
        references = [[line] for line in read_lines(out / f"{split}.ref")]
        return metrics.corpus_score("bleu", translate(out / f"{split}.source"), references)

    return done.seconds, done.peak_gigabytes, bleu("validation"), bleu("test")


def report(name: str, train: Callable[[int], Figures], seeds: Sequence[int]) -> None:
    row = "| {} | {} | {:.0f} | {:.2f} | {:.2f} | {:.2f} |".format
    runs = []
    for seed in seeds:
        runs.append(train(seed))
        print(row(name, seed, *runs[-1]), flush=True)
    if len(runs) > 1:
        print(row(name, "mean", *map(statistics.mean, zip(*runs, strict=True))), flush=True)


if __name__ == "__main__":
    main()
