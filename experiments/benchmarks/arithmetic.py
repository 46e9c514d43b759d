"""The machine's float32 matrix-product limit, and the share of it that a Multi30k run reaches.

python -m experiments.benchmarks.arithmetic race/multi30k-de-en-1

Only products with weights count, and only on real tokens: no padding, idle slots or optimiser.
"""

import argparse
import functools
import math
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp

import jaxgen
from experiments.benchmarks.process import median_seconds
from jaxgen.data.corpus import read_pairs
from jaxgen.models.spec import ModelSpec
from jaxgen.runs.folder import RunFolder

SIZES = 256, 512, 1024, 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    folder, generator = RunFolder(run), jaxgen.load(run)
    config = folder.config()
    spec = ModelSpec(config.model, *map(len, folder.vocabularies()))
    of_source, of_target = operations_per_token(spec)

    def tokens(split: str) -> tuple[list[str], int, int]:
        sources, targets = map(list, zip(*read_pairs(config.data, split) or (), strict=True))
        ids = generator.source.encode(sources), generator.target.encode(targets)
        return sources, *(sum(map(len, side)) for side in ids)

    _, read, written = tokens("train")
    speed = statistics.median(row["tokens_per_second"] for row in folder.history())
    # The backward pass takes two products for each one of the forward pass.
    training = 3 * (of_source * read / written + of_target) * speed

    lines, read, _ = tokens("test")
    calls = sum(outputs[0].model_calls for outputs in generator.stream(lines))
    seconds = median_seconds(lambda: generator.generate(lines))
    searching = (of_source * read + of_target * calls) / seconds

    limit = product_limit()
    print(f"{spec.size:,} parameters\n\n| Work | GFLOP/s | Share |\n|---|--:|--:|")
    rows = {"Square products": limit, "Training steps": training, "Beam search": searching}
    for name, rate in rows.items():
        print(f"| {name} | {rate / 1e9:.0f} | {rate / limit:.0%} |")


def operations_per_token(spec: ModelSpec) -> tuple[int, int]:
    """For a source token, and for a target token."""
    shapes = spec.shapes()
    kernels = {name: math.prod(shape) for name, shape in shapes.items() if name.endswith("kernel")}
    source = sum(size for name, size in kernels.items() if name.startswith(("encoder", "attend")))
    output = math.prod(shapes["target_embedding/embedding"])
    return 2 * source, 2 * (sum(kernels.values()) - source + output)


@functools.cache
def product_limit() -> float:
    return max(map(product_speed, SIZES))


def product_speed(size: int) -> float:
    """Operations a second, with a chain of products for each core."""
    cores, count = os.cpu_count() or 1, 4 * (2048 // size) ** 3
    chain = jax.jit(lambda x: jax.lax.fori_loop(0, count, lambda _, y: y @ x, x))
    matrix = jax.block_until_ready(chain(jnp.full((size, size), 1 / size)))
    with ThreadPoolExecutor(cores) as pool:
        start = time.perf_counter()
        list(pool.map(lambda _: jax.block_until_ready(chain(matrix)), range(cores)))
        return 2 * size**3 * count * cores / (time.perf_counter() - start)


if __name__ == "__main__":
    main()
