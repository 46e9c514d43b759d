"""4 widths by 6 length penalties on 1,000 sentences, beside the 24 OpenNMT-py runs it replaces.

python -m experiments.benchmarks.ablation race/multi30k-de-en-1 --peer race/peer-1
"""

import argparse
import csv
import itertools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.opennmt import OpenNMT, add_peer_arguments
from jaxgen import decoding
from jaxgen.data.export import export
from jaxgen.data.lines import read_lines

TARGET = 5
STOPS = {"finished": "stop when `width` have finished", "unbeaten": "default rule"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 2, 5, 10])
    parser.add_argument("--alphas", type=float, nargs="+", default=[0, 0.2, 0.4, 0.6, 0.8, 1])
    parser.add_argument("--stops", choices=STOPS, nargs="+", default=list(STOPS))
    add_peer_arguments(parser)
    arguments = parser.parse_args()
    peer = OpenNMT(arguments.peer_python, arguments.peer)
    with tempfile.TemporaryDirectory() as scratch:
        race(
            arguments.run, peer, Path(scratch), arguments.widths, arguments.alphas, arguments.stops
        )


def race(
    run: Path,
    peer: OpenNMT,
    scratch: Path,
    widths: Sequence[int],
    alphas: Sequence[float],
    stops: Sequence[str],
) -> None:
    export("multi30k", scratch, "test")
    source = scratch / "test.source"
    grid = list(itertools.product(widths, alphas))
    print(f"| {len(grid)} settings | Seconds | Times faster (target: {TARGET}) |\n|---|---|---|")
    # The peer is charged for its decoding processes alone, with no scoring or report.
    theirs = sum(
        peer.translate(
            source, "-beam_size", width, "-length_penalty", "avg", "-alpha", alpha
        ).seconds
        for width, alpha in grid
    )
    print(f"| OpenNMT-py, a process for each | {theirs:.1f} | |", flush=True)

    flags = ["--source", source, "--ref", scratch / "test.ref"]
    for key, values in ("width", widths), ("alpha", alphas):
        flags += ["-s", f"{key}={','.join(map(str, values))}"]
    for stop, use in itertools.product(stops, ("first use", "later use")):
        out = scratch / f"{stop}, {use}"
        command = "ablate", run, *flags, "-s", f"stop={stop}", "--out", out
        ours = process.jaxgen(*command, cache=scratch / stop).seconds
        print(f"| jaxgen, {STOPS[stop]}, {use} | {ours:.1f} | {theirs / ours:.1f} |", flush=True)
    check_outputs(run, source, out)


def check_outputs(run: Path, source: Path, out: Path) -> None:
    generator, lines = jaxgen.load(run), list(read_lines(source))
    rows = list(csv.DictReader(read_lines(out / "results.csv")))
    differing = 0
    for row in rows:
        beam = decoding.Beam(width=int(row["width"]), alpha=float(row["alpha"]), stop=row["stop"])
        pairs = zip(generator.generate(lines, beam), read_lines(out / row["outputs"]), strict=True)
        differing += sum(separate != shared for separate, shared in pairs)
    print(f"\n{differing} outputs differ from those of {len(rows)} separate calls of generate.")
    if differing:
        sys.exit(1)


if __name__ == "__main__":
    main()
