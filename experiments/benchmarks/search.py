"""Exact search, hill-climbing and constraints on the 1,000 Multi30k test sentences.

python -m experiments.benchmarks.search RUN [--part exact|hill-climb|regex|phrases]...
"""

import argparse
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jaxgen
from jaxgen import decoding, metrics
from jaxgen.constraints import PerLine, Phrases, Regex
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines
from jaxgen.generation.generator import Generator
from jaxgen.generation.outputs import Output

PATTERN = r"[A-Z][a-z ,]*\."
STEPS = 24
REPEATS = 5
ROUNDING = 1e-4


class Bench(NamedTuple):
    generator: Generator
    sources: list[str]
    references: list[str]
    budget: int | None

    def run(self, decoder: decoding.Decoder) -> tuple[list[Output], float]:
        """The best outputs, and the seconds taken, with whatever had to be compiled."""
        start = time.perf_counter()
        best = [outputs[0] for outputs in self.generator.stream(self.sources, decoder)]
        return best, time.perf_counter() - start

    def bleu(self, outputs: list[Output]) -> float:
        references = [[line] for line in self.references]
        return metrics.corpus_score("bleu", [output.text for output in outputs], references)


def exact(bench: Bench) -> None:
    _against_beam(bench, decoding.AStar(alpha=0, budget=bench.budget))


def hill_climb(bench: Bench) -> None:
    _against_beam(bench, decoding.HillClimb(alpha=0))


def _against_beam(bench: Bench, decoder: decoding.Decoder) -> None:
    found, seconds = bench.run(decoder)
    beam, _ = bench.run(decoding.Beam(alpha=0))
    gains = [ours.score - theirs.score for ours, theirs in zip(found, beam, strict=True)]
    calls = statistics.quantiles([output.model_calls or 0 for output in found], n=10)
    print(f"{type(decoder).__name__}, raw log-probability: {seconds:.1f} s for {len(found)} lines")
    if found[0].certified is not None:
        print(f"  certified: {sum(bool(output.certified) for output in found)}")
    print(f"  better than width 5: {sum(gain > ROUNDING for gain in gains)}")
    print(f"  worse: {sum(gain < -ROUNDING for gain in gains)}")
    print(f"  blank: {sum(not output.text for output in found)}")
    print(f"  model calls, seeds included: median {calls[4]:.0f}, 90th percentile {calls[8]:.0f}")
    print(f"  BLEU: {bench.bleu(found):.2f}; width 5: {bench.bleu(beam):.2f}")


def regex(bench: Bench) -> None:
    """Every search takes the same number of steps, so times compare the cost of one."""
    choices = {
        "plain": (),
        "regex": (Regex(PATTERN),),
        "regex, beam not shared": (Regex(PATTERN, share_beam=False),),
    }
    bench = bench._replace(sources=bench.sources[:500])
    times: dict[str, list[float]] = {name: [] for name in choices}
    for _ in range(1 + REPEATS):
        for name, processors in choices.items():
            beam = decoding.Beam(max_length=STEPS, stop="limit", processors=processors)
            found, seconds = bench.run(beam)
            assert not processors or all(re.fullmatch(PATTERN, output.text) for output in found)
            times[name].append(seconds)
    medians = {name: statistics.median(each[1:]) for name, each in times.items()}
    for name, seconds in medians.items():
        print(f"Width 5, {name}: {seconds:.2f} s, {seconds / medians['plain']:.2f}x plain")


def phrases(bench: Bench) -> None:
    """Each line must hold two words drawn from its reference."""
    rng = random.Random(0)
    wanted = [rng.sample(re.findall(r"\w+", line), 2) for line in bench.references]
    print(f"No phrases: BLEU {bench.bleu(bench.run(decoding.Beam())[0]):.2f}")
    for share_beam in True, False:
        lines = PerLine(Phrases(words, share_beam=share_beam) for words in wanted)
        found, seconds = bench.run(decoding.Beam(processors=(lines,)))
        pairs = zip(wanted, found, strict=True)
        met = sum(set(words) <= set(re.findall(r"\w+", output.text)) for words, output in pairs)
        length = statistics.mean(len(output.tokens) for output in found)
        print(
            f"Two words a line, share_beam={share_beam}: {seconds:.1f} s, met on {met} lines, "
            f"BLEU {bench.bleu(found):.2f}, {length:.1f} tokens a line"
        )


PARTS: dict[str, Callable[[Bench], None]] = {
    "exact": exact,
    "hill-climb": hill_climb,
    "regex": regex,
    "phrases": phrases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    parser.add_argument("--budget", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export("multi30k", Path(scratch), arguments.split)
        sources = list(read_lines(f"{scratch}/{arguments.split}.source"))
        references = list(read_lines(f"{scratch}/{arguments.split}.ref"))
    bench = Bench(jaxgen.load(arguments.run), sources, references, arguments.budget)
    for part in arguments.part or PARTS:
        PARTS[part](bench)


if __name__ == "__main__":
    main()
