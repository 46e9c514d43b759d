"""Width-5 decoding of the 1,000 Multi30k test sentences, beside OpenNMT-py and CTranslate2.

python -m experiments.benchmarks.translation race/multi30k-de-en-1 [--peer race/peer-1]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.opennmt import OpenNMT, add_peer_python
from jaxgen import decoding, metrics
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines

REPEATS = 3
STOPS = {"finished": "stopping when 5 have finished", "unbeaten": "default rule"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    add_peer_python(parser)
    parser.add_argument("--peer", type=Path, help="the folder of OpenNMT-py's model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        export("multi30k", scratch, "test")
        peer = OpenNMT(arguments.peer_python, arguments.peer) if arguments.peer else None
        race(arguments.run, peer, Path(scratch))
        lines = list(read_lines(Path(scratch, "test.source")))
    time_ctranslate2(arguments.run, arguments.peer_python, lines)


def race(run: Path, peer: OpenNMT | None, scratch: Path) -> None:
    source = scratch / "test.source"
    lines = list(read_lines(source))
    references = [[line] for line in read_lines(scratch / "test.ref")]

    def report(name: str, texts: list[str], warm: float, whole: list[float]) -> None:
        bleu = metrics.corpus_score("bleu", texts, references)
        seconds = f"{whole[0]:.1f} | {min(whole[1:]):.1f}"
        print(f"| {name} | {len(lines) / warm:.0f} | {seconds} | {bleu:.2f} |", flush=True)

    def ours(precision: str, stop: str) -> list[str]:
        generator, beam = jaxgen.load(run, precision=precision), decoding.Beam(stop=stop)
        warm = process.median_seconds(lambda: generator.generate(lines, beam))
        command = "generate", run, "-i", source, "-o", scratch / "output"
        flags, cache = ("--precision", precision, "-s", f"stop={stop}"), scratch / precision / stop
        whole = [process.jaxgen(*command, *flags, cache=cache).seconds for _ in range(REPEATS)]
        texts = list(read_lines(scratch / "output"))
        report(f"jaxgen, {precision}, {STOPS[stop]}", texts, warm, whole)
        return texts

    print("| System | Sentences/s | Process, first use (s) | Later use (s) | BLEU |")
    print("|---|---|---|---|---|")
    if peer:
        theirs = [peer.translate(source) for _ in range(REPEATS)]
        warm = statistics.median(one.decoding_seconds for one in theirs)
        report("OpenNMT-py", theirs[0].texts, warm, [one.seconds for one in theirs])
    found = {(kind, stop): ours(kind, stop) for kind in ("float32", "int8") for stop in STOPS}

    exhaustive = jaxgen.load(run).generate(lines, decoding.Beam(stop="limit"))
    changed = sum(map(str.__ne__, found["float32", "unbeaten"], exhaustive))
    print(f"\nNever stopping early changes {changed} of the default rule's outputs.")


def time_ctranslate2(run: Path, python: str, lines: list[str]) -> None:
    """It takes as many steps as our mean output has tokens, which is fewer than a search takes."""
    generator = jaxgen.load(run)
    length = round(statistics.mean(len(found[0].tokens) for found in generator.stream(lines)))
    answer = process.ask(
        python,
        "ctranslate2_peer.py",
        sources=generator.source.encode(lines),
        sizes=[len(generator.source.pieces), len(generator.target.pieces)],
        length=length,
    )
    for precision, rate in answer["rates"].items():
        model = f"{answer['parameters']:,} parameters, {length} steps"
        print(f"CTranslate2, {precision}, {model}: {rate:.0f} sentences/s")


if __name__ == "__main__":
    main()
