"""What each decoder costs on Multi30k's test sentences, given a run trained on them.

python -m experiments.benchmarks.decoders RUN [--part speed|wide|mbr]... [--split validation]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jaxgen
from experiments.benchmarks import process
from jaxgen import decoding, metrics
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines
from jaxgen.generation.generator import Generator
from jaxgen.generation.mbr_utilities import TextUtility

REPEATS = 3
WIDE_LINES = 30
MBR_LINES = 200
DECODERS = {
    "greedy": decoding.Greedy(),
    "sample top_p=0.9": decoding.Sample(top_p=0.9),
    "beam stop=finished": decoding.Beam(stop="finished"),
    "beam": decoding.Beam(),
}


class Bench(NamedTuple):
    run: Path
    generator: Generator
    sources: list[str]
    references: list[str]

    def seconds(self, decoder: decoding.Decoder) -> float:
        start = time.perf_counter()
        self.generator.generate(self.sources, decoder)
        return time.perf_counter() - start

    def bleu(self, decoder: decoding.Decoder) -> float:
        outputs = self.generator.generate(self.sources, decoder)
        return metrics.corpus_score("bleu", outputs, [[line] for line in self.references])

    def first(self, lines: int) -> "Bench":
        return self._replace(sources=self.sources[:lines], references=self.references[:lines])


def speed(bench: Bench) -> None:
    """Text in to text out, once compiled. The decoders take turns, so that drift hits all alike."""
    bleu = {name: bench.bleu(decoder) for name, decoder in DECODERS.items()}
    rounds = [list(map(bench.seconds, DECODERS.values())) for _ in range(REPEATS)]
    medians = dict(zip(DECODERS, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for name, seconds in medians.items():
        print(
            f"{name}: {len(bench.sources) / seconds:.0f} sentences/s, "
            f"{seconds / medians['greedy']:.2f}x greedy's time, BLEU {bleu[name]:.1f}"
        )


def wide(bench: Bench) -> None:
    """The whole process, on the longest lines, which take the most memory."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        source.write_text("\n".join(sorted(bench.sources, key=len)[-WIDE_LINES:]), "utf-8")
        flags = "-i", source, "-s", "width=500"
        done = process.jaxgen("generate", bench.run, *flags, cache=Path(scratch, "cache"))
    print(f"Width 500, {WIDE_LINES} lines: {done.peak_gigabytes:.2f} GB, {done.seconds:.0f} s")


def mbr(bench: Bench) -> None:
    """What MBR takes beyond its sampler alone is the utility, its plumbing included."""
    bench, sampler = bench.first(MBR_LINES), decoding.Sample(samples=64, epsilon=0.02)
    sources = bench.generator.intake()(bench.sources)

    def seconds(decoder: decoding.Decoder) -> float:
        bench.generator.compile(sources, decoder)
        start = time.perf_counter()
        bench.generator.hypotheses(sources, decoder)
        return time.perf_counter() - start

    sampling = seconds(sampler)
    print(f"64 samples of {len(sources)} lines: {sampling:.1f} s")
    for name in ("chrf", "bleu"):
        utility = seconds(decoding.MBR(sampler=sampler, utility=TextUtility(name))) - sampling
        print(f"  MBR's {name} adds {utility:.1f} s, {utility / sampling:.2f}x the sampling")


PARTS = {"speed": speed, "wide": wide, "mbr": mbr}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export("multi30k", Path(scratch), arguments.split)
        sides = [list(read_lines(f"{scratch}/{arguments.split}.{s}")) for s in ("source", "ref")]
    bench = Bench(arguments.run, jaxgen.load(arguments.run), *sides)
    for part in arguments.part or PARTS:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
