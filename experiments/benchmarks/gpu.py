"""Checks an accelerator against the CPU, then times it beside PyTorch and transformers.

python -m experiments.benchmarks.gpu --peer-python PYTHON

It needs no data and no network: the corpus is made up, with the sizes of Multi30k, and the
Transformers have random weights.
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
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxgen
from experiments.benchmarks import gpu_transformers, process
from jaxgen import decoding
from jaxgen.data.batches import Batches
from jaxgen.data.tokens import TokenCache
from jaxgen.decoding import platforms
from jaxgen.generation.generator import Generator
from jaxgen.generation.outputs import unpadded
from jaxgen.generation.searcher import Ids
from jaxgen.runs.checkpoints import read_weights
from jaxgen.runs.config import RunConfig
from jaxgen.runs.folder import RunFolder
from jaxgen.training.api import train_together
from jaxgen.training.configure import configure

BEAM = decoding.Beam(width=5, rule="fairseq")
REPEATS = 7
_ON_CPU = "from jaxgen.decoding import platforms; print(platforms.current().is_host)"
PARTS = "lstm", *gpu_transformers.RACES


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
SIMULATED = dataclasses.replace(platforms.ACCELERATOR, device_bytes=1 << 32)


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
    return found.convert(lambda stack, _: unpadded(stack.tokens, stack.lengths))


def check_same(name: str, ours: Ids, theirs: Ids) -> None:
    """Rounding may turn a near-tie."""
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    print(f"{same} of {len(ours)} outputs equal those of {name}.", flush=True)
    if same < 0.99 * len(ours):
        sys.exit("That is too few.")


def check_against_cpu(generator: Generator, sources: Ids, outputs: Ids) -> None:
    model = jax.device_put(generator.model, jax.devices("cpu")[0])
    on_cpu = dataclasses.replace(generator, model=model)
    ours = np.concatenate(generator.force(sources, outputs))
    with platforms.using(platforms.CPU):
        check_same("the CPU", outputs, search(on_cpu, sources))
        theirs = np.concatenate(on_cpu.force(sources, outputs))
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


def row(name: str, ours: float, theirs: float, target: float | None = None) -> str:
    line = f"| {name} | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.2f} | {target or ''} |"
    print(line, flush=True)  # A run that is cut short still shows it.
    return line


def race_lstm(size: Size, home: Path, peer_python: str) -> Iterator[str]:
    lines = (f"{source}\t{target}\n" for source, target in made_up_pairs(size, size.pairs, 0))
    (home / "pairs.tsv").write_text("".join(lines))
    cold, _ = train(size, home, [0])
    generator = jaxgen.load(home / "run-0")
    sources = generator.source.encode([text for text, _ in made_up_pairs(size, size.lines[-1], 1)])
    outputs = search(generator, sources)
    check_against_cpu(generator, sources[: size.lines[0]], outputs[: size.lines[0]])
    peer = run_peer(peer_python, size, home, generator, sources)
    check_same(f"PyTorch {peer['version']} on {peer['device']}", outputs, peer["outputs"])

    warm, alone = train(size, home, [1])
    yield row("Training, target tokens/s", alone, peer["training"], 2.9)
    for count in size.lines:
        seconds = process.median_seconds(lambda n=count: search(generator, sources[:n]), REPEATS)
        speeds = count / seconds, peer["decoding"][str(count)]
        yield row(f"Beam of 5 on {count:,} lines, lines/s", *speeds, 3 if count == 4096 else None)
    packed, together = train(size, home, range(2, 2 + size.pack))
    in_turn, name = cold + (size.pack - 1) * warm, f"{size.pack} packed runs against one at a time"
    print(
        f"Whole calls: the first run {cold:.1f} s, the next {warm:.1f} s, the pack {packed:.1f} s."
    )
    yield row(f"{name}, target tokens/s", together, alone)
    yield row(f"{name}, whole runs an hour", *(3600 * size.pack / s for s in (packed, in_turn)), 6)


def benchmark(parts: Sequence[str], tiny: bool, home: Path, peer_python: str) -> Iterator[str]:
    races = {name: race for name, race in gpu_transformers.RACES.items() if name in parts}
    races = {name: race.tiny() if tiny else race for name, race in races.items()}
    if not tiny and process.timed(sys.executable, "-c", _ON_CPU).output.endswith("True\n"):
        sys.exit("JAX sees no accelerator. To try the benchmark on a CPU, add --tiny.")
    # These go first, since JAX takes most of a GPU's memory as it starts.
    peers = {
        name: gpu_transformers.run_peer(races[name], home / name, peer_python) for name in races
    }
    print(f"jax {jax.__version__} on {jax.device_count()} {jax.devices()[0].device_kind}")
    with platforms.using(SIMULATED if platforms.current().is_host else platforms.current()):
        if "lstm" in parts:
            yield from race_lstm(TINY if tiny else Size(), home, peer_python)
        for (name, race), peer in zip(races.items(), peers.values(), strict=True):
            print(f"transformers {peer['version']} on {peer['device']}")
            for precision in ("float32", "bfloat16"):
                ours = gpu_transformers.our_seconds(race, home / name, precision, peer)
                speeds = race.lines / ours, race.lines / peer[precision]
                yield row(f"{race.name}, {precision}, lines/s", *speeds, 4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument(
        "--tiny", action="store_true", help="only show that it all runs: its times mean nothing"
    )
    parser.add_argument(
        "--peer-python",
        default=os.environ.get("JAXGEN_PEER_PYTHON", sys.executable),
        help="an interpreter that has torch and transformers",
    )
    arguments = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as home:
        rows = list(benchmark(arguments.only, arguments.tiny, Path(home), arguments.peer_python))
    print("\n| Work | jaxgen | Peer | Ratio | Target |\n|---|--:|--:|--:|--:|", *rows, sep="\n")
    if arguments.tiny:
        print("These were toy models and sizes, so the figures mean nothing.")
    print(f"All of this took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
