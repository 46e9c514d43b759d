"""Width-5 decoding with t5-small, beside transformers and CTranslate2.

python -m experiments.benchmarks.t5 [jaxgen] [int8] [process] [transformers] [ctranslate2] [profile]
"""

import argparse
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import jax

import jaxgen
from experiments.benchmarks import process
from jaxgen import decoding, metrics
from jaxgen.data.corpus import CorpusSettings, read_pairs
from jaxgen.generation.batching import plan
from jaxgen.models.pretrained.files import Pretrained

MODEL = "google-t5/t5-small"
WIDTH, MAX_LENGTH = 5, 64
BEAM = decoding.Beam(width=WIDTH, rule="transformers", max_length=MAX_LENGTH)
PARTS = ("jaxgen", "int8", "process", "transformers", "ctranslate2", "profile")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--peer-python", default=os.environ.get("JAXGEN_PEER_PYTHON"))
    parser.add_argument("--sentences", type=int, default=200)
    arguments = parser.parse_args()
    lines = prompts(arguments.sentences)
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts or PARTS:
            if part in ("transformers", "ctranslate2"):
                time_peer(part, arguments.peer_python, lines, Path(scratch))
            elif part == "process":
                time_process(lines, Path(scratch))
            elif part == "profile":
                profile(lines)
            else:
                time_jaxgen(lines, {"jaxgen": "float32", "int8": "int8"}[part])


def prompts(count: int) -> list[str]:
    """The first English sentences of Multi30k's test set, each after T5's instruction."""
    pairs = read_pairs(CorpusSettings(dataset="multi30k"), "test")
    return [f"translate English to German: {english}" for _, english in pairs or ()][:count]


def ask_peer(python: str, **request: object) -> dict:
    return process.ask(python, "t5_peers.py", **request)


def time_peer(peer: str, python: str, lines: list[str], scratch: Path) -> None:
    model = MODEL if peer == "transformers" else convert(python, scratch / "converted")
    start = time.perf_counter()
    answer = ask_peer(
        python, peer=peer, lines=lines, model=model, width=WIDTH, max_length=MAX_LENGTH
    )
    whole = time.perf_counter() - start
    print(f"{peer}: {len(lines) / answer['seconds']:.1f} sentences/s, whole process {whole:.1f} s")


def convert(python: str, folder: Path) -> str:
    converter = "ctranslate2.converters.transformers"
    process.timed(python, "-m", converter, "--model", MODEL, "--output_dir", folder)
    shutil.copy(Pretrained(MODEL).file("tokenizer.json"), folder)
    return str(folder)


def time_jaxgen(lines: list[str], precision: str) -> None:
    generator = jaxgen.load(f"hf:{MODEL}", precision=precision)
    generator.compile(generator.source.encode(lines), BEAM)
    start = time.perf_counter()
    texts = generator.generate(lines, BEAM)
    rate = len(lines) / (time.perf_counter() - start)
    pairs = list(read_pairs(CorpusSettings(dataset="multi30k"), "test") or ())[: len(lines)]
    bleu = metrics.corpus_score("bleu", texts, [[german] for german, _ in pairs])
    print(f"jaxgen, {precision}: {rate:.1f} sentences/s, {bleu:.2f} BLEU")


def time_process(lines: list[str], scratch: Path) -> None:
    (scratch / "source").write_text("\n".join(lines), encoding="utf-8")
    command = ["generate", f"hf:{MODEL}", "-i", scratch / "source", "-o", scratch / "output"]
    command += ["-s", f"rule={BEAM.rule}", "-s", f"max_length={MAX_LENGTH}"]
    for use in "first", "later":
        seconds, gigabytes, _ = process.jaxgen(*command, cache=scratch / "programs")
        print(f"jaxgen, {use} use: whole process {seconds:.1f} s, {gigabytes:.1f} GB")


def profile(lines: list[str]) -> None:
    """Where the time of the largest chunk goes, by the names of the compiled operations."""
    generator = jaxgen.load(f"hf:{MODEL}")
    sources = generator.source.encode(lines)
    chunk = max(plan(list(map(len, sources)), WIDTH), key=lambda chunk: len(chunk.places))
    arguments = generator.arguments(chunk, sources, BEAM, 0, 1)
    program = jax.jit(decoding.decode, static_argnames="slots").lower(**arguments).compile()
    names = dict(re.findall(r'%(\S+) = .*op_name="([^"]*)"', program.as_text() or ""))
    del arguments["slots"]
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            jax.block_until_ready(program(**arguments))
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    spent: Counter[str] = Counter()
    for line in (line for plane in trace.planes for line in plane.lines):
        for event in line.events:
            if "fusion" in event.name or event.name.startswith(("copy", "wrapped")):
                spent[_kind(names.get(event.name, ""))] += event.duration_ns
    for kind, nanoseconds in spent.most_common():
        print(f"{kind}: {nanoseconds / spent.total():.0%}")


def _kind(operation: str) -> str:
    kinds = {
        "reorder_cache": "reordering the cache",
        "_encode": "the encoder",
        "dot_general": "the decoder's matrix products",
    }
    return next((kind for mark, kind in kinds.items() if mark in operation), "the rest")


if __name__ == "__main__":
    main()
