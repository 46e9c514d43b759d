"""Checks an accelerator against the CPU, then times it beside the same model in PyTorch.

python -m experiments.benchmarks.gpu

It needs no data and no network: the corpus is made up, with the sizes of Multi30k.
"""

import argparse
import dataclasses
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxgen
from experiments.benchmarks import process
from jaxgen import decoding
from jaxgen.data.batches import Batches
from jaxgen.data.tokens import TokenCache
from jaxgen.generation.generator import Generator, Ids
from jaxgen.generation.loading import read_weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.training.api import train_together
from jaxgen.training.configure import configure

BEAM = decoding.Beam(width=5, rule="fairseq")
REPEATS = 7


class Size(NamedTuple):
    pairs: int = 29_000
    source_words: int = 7000
    target_words: int = 3600
    embedding: int = 128
    hidden: int = 256
    batch_tokens: int = 1536
    shapes: int = 2
    pack: int = 16
    lines: tuple[int, ...] = (1000, 4096)


TINY = Size(300, 20, 12, 8, 16, 256, 1, 2, (40,))


def made_up_pairs(size: Size, count: int, seed: int) -> list[tuple[str, str]]:
    """Words follow Zipf's law, and each has one translation."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, size.source_words + 1)
    lengths = random.normal(13, 4, count).clip(4, 26).astype(int)
    words = random.choice(size.source_words, lengths.sum(), p=shares / shares.sum())
    return [
        (" ".join(f"s{w}" for w in line), " ".join(f"t{w % size.target_words}" for w in line))
        for line in np.split(words, lengths.cumsum()[:-1])
    ]


def make_config(size: Size, home: Path, seed: int) -> RunConfig:
    settings = {
        "seed": seed,
        "data": {"pairs": home / "pairs.tsv"},
        "vocabulary": {"source_kind": "word", "source_size": size.source_words + 4}
        | {"target_kind": "word", "target_size": size.target_words + 4},
        "model": {"embedding_size": size.embedding, "hidden_size": size.hidden},
        "training": {"epochs": 5, "batch_tokens": size.batch_tokens, "shapes": size.shapes}
        | {"optimizer": "adamw", "dropout": 0.1, "log_every": 50},
        "validation": {"every": 5},
    }
    return configure(None, settings)


def train(size: Size, home: Path, seeds: Sequence[int]) -> tuple[float, float]:
    """The whole call's seconds, and the target tokens a second of all its runs once compiled."""
    runs = [home / f"run-{seed}" for seed in seeds]
    configs = [make_config(size, home, seed) for seed in seeds]
    start = time.perf_counter()
    if any(errors := train_together(configs, runs, cache=home / "cache", progress=False)):
        sys.exit(f"Training failed: {errors}")
    seconds = time.perf_counter() - start
    speeds = [row["tokens_per_second"] for row in RunFolder(runs[0]).history()]
    return seconds, len(seeds) * statistics.median(speeds[1:] or speeds)


def search(generator: Generator, sources: Ids) -> list[list[int]]:
    found = generator.hypotheses(sources, BEAM)
    return [one.tokens[0, : one.lengths[0]].tolist() for one in found]


def check_same(name: str, ours: Ids, theirs: Ids) -> None:
    """Rounding may turn a near-tie."""
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    print(f"{same} of {len(ours)} outputs equal those of {name}.", flush=True)
    if same < 0.99 * len(ours):
        sys.exit("That is too few.")


def check_against_cpu(generator: Generator, sources: Ids, outputs: Ids) -> None:
    model = jax.device_put(generator.model, jax.devices("cpu")[0])
    on_cpu = dataclasses.replace(generator, model=model)
    check_same("the CPU", outputs, search(on_cpu, sources))
    ours, theirs = (np.concatenate(each.force(sources, outputs)) for each in (generator, on_cpu))
    print(
        f"Tokens' log-probabilities differ by at most {abs(ours - theirs).max():.1e}.", flush=True
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def run_peer(python: str, size: Size, home: Path, generator: Generator, sources: Ids) -> Any:
    [tokens] = (home / "cache").glob("*/ids.int32")
    batches = Batches(TokenCache(tokens.parent), size.batch_tokens, size.shapes)
    epoch = itertools.islice(batches.stream(0), batches.per_epoch)
    longest = max(map(len, sources))
    job = {
        "batches": [(batch.source.tolist(), batch.target.tolist()) for batch in epoch],
        "sources": [[*ids, *[0] * (longest - len(ids))] for ids in sources],
        "limits": [generator.length_limit(len(ids)) for ids in sources],
        "counts": size.lines,
        "width": BEAM.width,
        "repeats": REPEATS,
        "dropout": RunFolder(home / "run-0").config().training.dropout,
    }
    (home / "job.json").write_text(json.dumps(job))
    np.savez(home / "weights.npz", **read_weights(RunFolder(home / "run-0")))
    process.timed(python, Path(__file__).with_name("pytorch_lstm.py"), home)
    return json.loads((home / "figures.json").read_text())


def benchmark(size: Size, home: Path, peer_python: str) -> None:
    def row(name: str, ours: float, theirs: float) -> None:
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)

    print(f"jax {jax.__version__} on {jax.device_count()} {jax.devices()[0].device_kind}")
    lines = (f"{source}\t{target}\n" for source, target in made_up_pairs(size, size.pairs, 0))
    (home / "pairs.tsv").write_text("".join(lines))
    cold, _ = train(size, home, [0])
    generator = jaxgen.load(home / "run-0")
    sources = generator.source.encode([text for text, _ in made_up_pairs(size, size.lines[-1], 1)])
    outputs = search(generator, sources)
    check_against_cpu(generator, sources[: size.lines[0]], outputs[: size.lines[0]])
    peer = run_peer(peer_python, size, home, generator, sources)
    check_same(f"PyTorch {peer['version']} on {peer['device']}", outputs, peer["outputs"])

    print("| After compiling | jaxgen | PyTorch | Ratio |\n|---|--:|--:|--:|")
    warm, alone = train(size, home, [1])
    row("Training, target tokens/s", alone, peer["training"])
    for count in size.lines:
        seconds = process.median_seconds(lambda n=count: search(generator, sources[:n]), REPEATS)
        row(f"Beam of 5 on {count:,} lines, lines/s", count / seconds, peer["decoding"][str(count)])
    packed, together = train(size, home, range(2, 2 + size.pack))
    row(f"{size.pack} packed runs, target tokens/s", together, peer["training"])
    in_turn = cold + (size.pack - 1) * warm
    print(
        f"A pack's steps are {together / alone:.2f} times as fast as one run's after another.\n"
        f"Whole calls: the first run {cold:.1f} s and the second {warm:.1f} s, which makes "
        f"{in_turn:.0f} s for {size.pack}; the pack {packed:.1f} s. Ratio {in_turn / packed:.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tiny", action="store_true", help="only show that it all runs: its times mean nothing"
    )
    parser.add_argument(
        "--peer-python",
        default=os.environ.get("JAXGEN_PEER_PYTHON", sys.executable),
        help="an interpreter that has torch",
    )
    arguments = parser.parse_args()
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as home:
        benchmark(TINY if arguments.tiny else Size(), Path(home), arguments.peer_python)
    print(f"All of this took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
