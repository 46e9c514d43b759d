"""The share of the computed rows that belong to a live search, on an accelerator's schedule.

python -m experiments.benchmarks.live_rows RUN SOURCES

It is a count, so a CPU gives the same figure as a GPU.
"""

import dataclasses
import itertools
import sys
from typing import Any

import jax

import jaxgen
from jaxgen import decoding
from jaxgen.data.lines import read_lines
from jaxgen.decoding import platforms

LINES = 4096
BEAM = decoding.Beam(width=5)


def main(run: str, sources: str) -> None:
    generator, computed = jaxgen.load(run), []

    def count(tokens: Any) -> Any:
        computed.append(tokens.size)
        return tokens

    def step(model: Any, memory: Any, state: Any, token: Any, position: Any) -> Any:
        token = jax.pure_callback(count, token, token, vmap_method="broadcast_all")
        return model.step(memory, state, token, position)

    model = generator.model
    counted = decoding.FunctionModel(
        model, init=type(model).init, step=step, bos_id=model.bos_id, eos_id=model.eos_id
    )
    lines = list(itertools.islice(read_lines(sources), LINES))
    with platforms.using(platforms.ACCELERATOR):
        found = [
            best for best, *_ in dataclasses.replace(generator, model=counted).stream(lines, BEAM)
        ]
    live = sum(one.model_calls for one in found)
    print(f"{live:,} of {sum(computed):,} rows were live: {live / sum(computed):.1%}.")
    print(f"They took {len(computed)} steps for {len(lines):,} lines.")
    same = sum(a.text == b for a, b in zip(found, generator.generate(lines, BEAM), strict=True))
    print(f"{same:,} outputs equal those of this machine's own schedule.")


if __name__ == "__main__":
    main(*sys.argv[1:])
