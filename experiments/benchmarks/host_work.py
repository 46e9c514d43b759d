"""Python's work on a line, with the search left out, beside that of another checkout.

python -m experiments.benchmarks.host_work RUN SOURCES OTHER_CHECKOUT

Both must be able to load the run. They take turns on windows of the sources. Times are CPU time.
"""

import functools
import gc
import gzip
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WINDOW = 4096
TOKENS = 14  # in each made-up output


def tasks(run: str) -> dict[str, Callable[[list[str]], Callable[[], object]]]:
    """Each prepares the call that is timed."""
    import jax
    import numpy as np

    import jaxgen
    from jaxgen import decoding

    generator, beam = jaxgen.load(run), decoding.Beam(width=5)

    @functools.cache
    def made_up(size: int, length: int) -> decoding.Hypotheses:
        tokens = np.random.default_rng(0).integers(4, len(generator.target), (size, 1, length))
        ones = np.ones((size, 1), np.int32)
        found = tokens, TOKENS * ones, -1.0 * ones, -1.0 * ones, ones, ones[:, 0]
        return jax.device_put(decoding.Hypotheses(*found))

    def no_search(decoder: decoding.Decoder, batch: Any, *_: bool) -> decoding.Hypotheses:
        return made_up(len(batch.limits), decoder.max_length)

    decoding.api._decode = no_search
    if hasattr(decoding, "platforms"):
        decoding.platforms.using(decoding.platforms.ACCELERATOR).__enter__()
    else:
        jax.default_backend = lambda: "gpu"

    def token_lists(sources: list[list[int]], decoder: decoding.Decoder) -> list[list[int]]:
        found = generator.hypotheses(sources, decoder)
        if isinstance(found, list):
            return [one.tokens[0, : one.lengths[0]].tolist() for one in found]
        from jaxgen.generation.outputs import unpadded

        return found.convert(lambda stack, _: unpadded(stack.tokens, stack.lengths))

    def on_ids(method: Callable) -> Callable:
        return lambda lines: functools.partial(method, generator.source.encode(lines), beam)

    return {
        "Ids to ids": on_ids(token_lists),
        "Text to text": lambda lines: functools.partial(generator.generate, lines, beam),
        "Ids to outputs": on_ids(generator.search),
    }


def serve(run: str, sources: str) -> None:
    """For each line of input, prints each task's microseconds a line on the next window."""
    with (gzip.open if sources.endswith(".gz") else open)(sources, "rt") as file:
        lines, prepared = file.read().splitlines(), tasks(run)
    for _, first in zip(sys.stdin, range(0, len(lines) - WINDOW + 1, WINDOW), strict=False):
        for name, prepare in prepared.items():
            call = prepare(lines[first : first + WINDOW])
            gc.collect()  # A full collection would fall on whichever call came next.
            start = time.process_time()
            call()
            print(name, (time.process_time() - start) / WINDOW * 1e6, sep="\t", end="\t")
        print(flush=True)


def main(run: str, sources: str, other: str) -> None:
    def start(checkout: Path | str) -> subprocess.Popen:
        command = [sys.executable, "-P", __file__, run, sources]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(checkout)}, **pipes)

    def ask(worker: Any) -> dict[str, float]:
        print(file=worker.stdin, flush=True)
        cells = worker.stdout.readline().split("\t")[:-1]
        return dict(zip(cells[::2], map(float, cells[1::2]), strict=True))

    rounds = []
    with start(Path(__file__).parents[2]) as ours, start(other) as theirs:
        while all(both := (ask(ours), ask(theirs))):
            rounds.append(both)
    print(f"| Microseconds a line, median of {len(rounds)} windows | Here | Other | Ratio |")
    print("|---|--:|--:|--:|")
    for name in rounds[0][0]:
        here, there = (statistics.median(both[side][name] for both in rounds) for side in (0, 1))
        print(f"| {name} | {here:.1f} | {there:.1f} | {here / there:.2f} |")


if __name__ == "__main__":
    (serve if len(sys.argv) == 3 else main)(*sys.argv[1:])
