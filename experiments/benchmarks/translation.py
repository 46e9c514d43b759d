"""Width-5 decoding of the 1,000 Multi30k test sentences in float32, beside OpenNMT-py.

python -m experiments.benchmarks.translation race/multi30k-de-en --peer race/peer
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.opennmt import OpenNMT, add_peer_arguments
from jaxgen import decoding, metrics
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines

REPEATS = 3
STOPS = {"finished": "stop when 5 have finished", "bound": "default rule"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    add_peer_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        race(arguments.run, OpenNMT(arguments.peer_python, arguments.peer), Path(scratch))


def race(run: Path, peer: OpenNMT, scratch: Path) -> None:
    export("multi30k", scratch, "test")
    source = scratch / "test.source"
    lines = list(read_lines(source))
    references = [[line] for line in read_lines(scratch / "test.ref")]

    def report(name: str, texts: list[str], warm: list[float], whole: list[float]) -> None:
        rate = len(lines) / statistics.median(warm)
        bleu = metrics.corpus_score("bleu", texts, references)
        print(f"| {name} | {rate:.0f} | {whole[0]:.1f} | {min(whole[1:]):.1f} | {bleu:.2f} |")

    print("| System | Sentences/s | Process, first use (s) | Later use (s) | BLEU |")
    print("|---|---|---|---|---|")
    theirs = [peer.translate(source) for _ in range(REPEATS)]
    warm, whole = [one.decoding_seconds for one in theirs], [one.seconds for one in theirs]
    report("OpenNMT-py", theirs[0].texts, warm, whole)

    generator = jaxgen.load(run)
    for stop, name in STOPS.items():
        beam = decoding.Beam(width=5, stop=stop)
        texts, warm = generator.generate(lines, beam), []
        for _ in range(REPEATS):
            start = time.perf_counter()
            generator.generate(lines, beam)
            warm.append(time.perf_counter() - start)
        command = "generate", run, "-i", source, "-o", scratch / "output", "-s", f"stop={stop}"
        whole = [process.jaxgen(*command, cache=scratch / stop).seconds for _ in range(REPEATS)]
        report(f"jaxgen, {name}", texts, warm, whole)

    exhaustive = generator.generate(lines, decoding.Beam(width=5, stop="limit"))
    changed = sum(map(str.__ne__, texts, exhaustive))
    print(f"\nNever stopping early changes {changed} of the default rule's outputs.")


if __name__ == "__main__":
    main()
