"""Five workloads on published models, beside CTranslate2 and transformers.

python -m experiments.benchmarks.pretrained --converted FOLDER [PART ...]

The parts are the workloads A to E, `precision`, `grid`, `process` and `memory`.
"""

import argparse
import dataclasses
import functools
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

import jaxgen
from experiments.benchmarks import process
from experiments.benchmarks.arithmetic import product_limit
from experiments.extractive_corpora import find
from jaxgen import metrics
from jaxgen.data.lines import read_lines
from jaxgen.data.tables import Table
from jaxgen.generation.batching import usable_cores
from jaxgen.generation.decoders import make_decoder
from jaxgen.generation.generator import Generator

T5, BART = "google-t5/t5-small", "facebook/bart-large-cnn"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEERS = "ctranslate2", "transformers"
THIRTY_TWO = {"min_length": 31, "max_length": 32}
NEWS = {"width": 4, "alpha": 2.0, "min_length": 55, "max_length": 141, "no_repeated_ngrams": 3}


def captions(count: int = 200) -> list[str]:
    lines = read_lines(find("multi30k", "test_2016_flickr.en"))
    return [f"translate English to German: {line}" for line in itertools.islice(lines, count)]


def first_eight(folder: str, file: str, column: str) -> list[str]:
    rows = Table(find(folder, file)).select([column])
    return [row.cells[0] for row in itertools.islice(rows, 8)]


articles = functools.partial(first_eight, "cnndm", "test.cased.first500.jsonl", "article")
dialogues = functools.partial(first_eight, "dialogsum", "dialogsum.test.jsonl", "dialogue")


@dataclasses.dataclass(frozen=True)
class Work:
    """`batch_sizes` are those at which CTranslate2 is tried. transformers gets the last."""

    model: str
    lines: Callable[[], list[str]]
    decoder: str
    search: dict
    batch_sizes: tuple[int, ...]


WORKS = {
    "A": Work(T5, captions, "beam", {"width": 5, "max_length": 64}, (16, 32)),
    "B": Work(BART, articles, "beam", NEWS, (2, 4)),
    "C": Work(SMOL, dialogues, "sample", {"samples": 32, **THIRTY_TWO}, (1,)),
    "D": Work(SMOL, dialogues, "beam", {"width": 4, **THIRTY_TWO}, (1, 4)),
    "E": Work(SMOL, dialogues, "greedy", THIRTY_TWO, (1, 4)),
}


@dataclasses.dataclass(frozen=True)
class Peers:
    python: str
    converted: Path
    best: dict = dataclasses.field(default_factory=dict)

    def ask(self, lines: list[str], searches: Sequence[dict], **setup: object) -> dict:
        request = {"lines": lines, "searches": searches, "warm_up": True} | setup
        return process.ask(self.python, "pretrained_peers.py", **request)

    def transformers(self, work: Work) -> dict:
        setup = {"peer": "transformers", "model": work.model, "batch_size": work.batch_sizes[-1]}
        return self.ask(work.lines(), [work.search], **setup) | {"setup": setup}

    def ctranslate2(self, work: Work, precision: str = "float32") -> dict:
        """Its run at the best batch size, with a worker for each core."""
        if (key := (repr(work), precision)) not in self.best:
            setups = [self.setup(work, precision, size) for size in work.batch_sizes]
            runs = [self.ask(work.lines(), [work.search], **one) | {"setup": one} for one in setups]
            self.best[key] = min(runs, key=lambda run: run["seconds"])
        return self.best[key]

    def setup(self, work: Work, precision: str, batch_size: int) -> dict:
        folder = self.converted / Path(work.model).name
        if not folder.exists():
            options = "--model", work.model, "--output_dir", folder, "--quantization", "float32"
            converter = "ctranslate2.converters.transformers"
            process.timed(self.python, "-m", converter, *options, "--copy_files", "tokenizer.json")
        return {
            "peer": "ctranslate2",
            "model": str(folder),
            "has_encoder": work.model != SMOL,
            "precision": precision,
            "workers": usable_cores(),
            "batch_size": batch_size,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--converted", type=Path, required=True, help="for CTranslate2's models")
    parser.add_argument("--peer-python", default=os.environ.get("JAXGEN_PEER_PYTHON"))
    parser.add_argument("--peer", action="append", choices=PEERS, help="for A to E; default: both")
    arguments = parser.parse_args()
    peers = Peers(arguments.peer_python, arguments.converted)
    others = {"precision": precision, "grid": grid, "process": whole_process, "memory": memory}
    # Memory goes first, since a child's peak is never less than what this process holds.
    for part in sorted(arguments.parts or [*WORKS, *others], key="memory".__ne__):
        if part in WORKS:
            race(part, peers, arguments.peer or PEERS)
        else:
            others[part](peers)


def race(name: str, peers: Peers, rivals: Sequence[str]) -> None:
    work = WORKS[name]
    generator = jaxgen.load(f"hf:{work.model}")
    seconds, found = ours(work, generator)
    share = operations(generator, work.lines(), found) / seconds / product_limit()
    print(f"{name}: jaxgen {seconds:.2f} s, {share:.0%} of the product limit", flush=True)
    for peer in rivals:
        run = getattr(peers, peer)(work)
        theirs, size = run["seconds"], run["setup"]["batch_size"]
        print(
            f"{name}: {peer} {theirs:.2f} s in batches of {size}, {theirs / seconds:.2f}x",
            flush=True,
        )


def ours(work: Work, generator: Generator) -> tuple[float, list]:
    """The time once compiled, and each line's outputs."""
    lines, decoder, found = work.lines(), make_decoder(work.decoder, work.search, generator), []
    seconds = process.median_seconds(lambda: found.append([*generator.stream(lines, decoder)]), 1)
    return seconds, found[-1]


def operations(generator: Generator, lines: list[str], found: list) -> float:
    """In products with weights, for real tokens and live hypotheses."""
    of_source = of_step = 0
    for path, weight in jax.tree.leaves_with_path(generator.model):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        if "/kernel" in name:
            reads_source = name.startswith("encoder") or "cross_attention/key_value" in name
            reads_prompt = generator.model.is_language_model and name.startswith("decoder")
            of_source += np.size(weight) * (reads_source or reads_prompt)
            of_step += np.size(weight) * (not reads_source)
    tokens = sum(map(len, generator.source.encode(lines)))
    return 2 * (of_source * tokens + of_step * sum(outputs[0].model_calls for outputs in found))


def precision(peers: Peers) -> None:
    """Workload A's speed, and BLEU on all 1,000 sentences."""
    work = WORKS["A"]
    references = [[line] for line in read_lines(find("multi30k", "test_2016_flickr.de"))]
    for name in "float32", "bfloat16", "int8":
        generator = jaxgen.load(f"hf:{work.model}", precision=name)
        seconds, _ = ours(work, generator)
        texts = generator.generate(captions(1000), make_decoder("beam", work.search, generator))
        bleu = metrics.corpus_score("bleu", texts, references)
        print(f"A: jaxgen in {name} {seconds:.2f} s, {bleu:.2f} BLEU", flush=True)
    print(f"A: CTranslate2 in int8 {peers.ctranslate2(work, 'int8')['seconds']:.2f} s")


def grid(peers: Peers) -> None:
    """Ours is the whole `ablate` process on second use, with its scores and report."""
    work, widths, alphas = WORKS["B"], (1, 2, 4), (0.5, 1.0, 1.5, 2.0)
    with tempfile.TemporaryDirectory() as scratch:
        summaries = first_eight("cnndm", "test.cased.first500.jsonl", "highlights")
        source, reference = (
            write(Path(scratch, f"{n}"), one) for n, one in enumerate([articles(), summaries])
        )
        command = ["ablate", f"hf:{work.model}", "--source", source, "--ref", reference]
        command += ["-s", f"width={','.join(map(str, widths))}"]
        command += ["-s", f"alpha={','.join(map(str, alphas))}"]
        for use in "first", "second":
            out, cache = Path(scratch, use), Path(scratch, "programs")
            seconds = process.jaxgen(*command, "--out", out, cache=cache).seconds
            print(f"Twelve settings: jaxgen, {use} use {seconds:.1f} s", flush=True)
    searches = [NEWS | {"width": width, "alpha": alpha} for width in widths for alpha in alphas]
    theirs = peers.ask(articles(), searches, **peers.ctranslate2(work)["setup"])
    print(f"Twelve settings: CTranslate2, once loaded {theirs['seconds']:.1f} s")


def whole_process(peers: Peers) -> None:
    work = WORKS["A"]
    with tempfile.TemporaryDirectory() as scratch:
        command = ["generate", f"hf:{work.model}", "-i", write(Path(scratch, "in"), captions())]
        command += [f"-s{key}={value}" for key, value in work.search.items()]
        for use in "first", "second", "third":
            seconds = process.jaxgen(*command, cache=Path(scratch, "programs")).seconds
            print(f"A, whole process: jaxgen, {use} use {seconds:.1f} s")
    setup, start = peers.ctranslate2(work)["setup"], time.perf_counter()
    peers.ask(captions(), [work.search], **setup, warm_up=False)
    print(f"A, whole process: CTranslate2 {time.perf_counter() - start:.1f} s")


def memory(_: Peers) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prompt = write(Path(scratch, "in"), [" ".join(dialogues() * 2)])
        command = ["generate", f"hf:{SMOL}", "-i", prompt, "--truncate", "--max-tokens", 2000]
        command += ["--decoder", "sample", "-s", "samples=64"]
        seconds, gigabytes, _ = process.jaxgen(*command, cache=Path(scratch, "programs"))
    print(f"64 samples from a prompt of 2,000 tokens: {gigabytes:.2f} GB, {seconds:.0f} s")


def write(path: Path, texts: list[str]) -> Path:
    path.write_text("".join(" ".join(text.split()) + "\n" for text in texts), encoding="utf-8")
    return path


if __name__ == "__main__":
    main()
