"""The part of `gpu` that races transformers, on random weights in the shapes of published models.

Random weights have no sense of where to end, so both sides write a fixed number of tokens.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, models

import jaxgen
from experiments.benchmarks import process
from jaxgen import decoding
from jaxgen.generation.outputs import unpadded

_IDS = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2, "decoder_start_token_id": 0}


class Race(NamedTuple):
    name: str
    config: dict[str, Any]
    lines: int
    source_tokens: int
    output_tokens: int
    batch_sizes: tuple[int, ...]
    width: int = 1
    samples: int = 1

    def sources(self) -> list[list[int]]:
        shape = self.lines, self.source_tokens
        return np.random.default_rng(0).integers(3, self.config["vocab_size"], shape).tolist()

    def tiny(self) -> "Race":
        config = self.config | _TINY[self.config["model_type"]] | {"vocab_size": 50}
        return self._replace(config=config, lines=4, output_tokens=4, batch_sizes=(4,))


RACES = {
    "t5": Race(
        "t5-small's shape, beam of 5",
        {"model_type": "t5", "vocab_size": 32128, "d_model": 512, "d_ff": 2048, "d_kv": 64}
        | {"num_layers": 6, "num_heads": 8},
        lines=2048, source_tokens=24, output_tokens=24, batch_sizes=(256, 1024), width=5,
    ),
    "llama": Race(
        "Llama of 1.2B, 32 samples",
        {"model_type": "llama", "vocab_size": 128256, "hidden_size": 2048, "num_hidden_layers": 16}
        | {"intermediate_size": 8192, "num_attention_heads": 32, "num_key_value_heads": 8}
        | {"tie_word_embeddings": True},
        lines=32, source_tokens=256, output_tokens=32, batch_sizes=(8, 32), samples=32,
    ),
}  # fmt: skip
_TINY = {
    "t5": {"d_model": 16, "d_ff": 16, "d_kv": 2, "num_layers": 1},
    "llama": {"hidden_size": 64, "intermediate_size": 16, "num_hidden_layers": 1},
}


def run_peer(race: Race, folder: Path, python: str) -> dict[str, Any]:
    """It also leaves the model in the folder."""
    search = {"num_beams": race.width, "num_return_sequences": race.samples}
    search |= {"min_new_tokens": race.output_tokens, "max_new_tokens": race.output_tokens}
    search |= {"do_sample": True, "top_k": 0} if race.samples > 1 else {}
    sources = race.sources()
    job = {"folder": str(folder), "config": race.config | _IDS, "batch_sizes": race.batch_sizes}
    job |= {"sources": sources, "target": sources[1][:8], "search": search}
    found = process.ask(python, "random_transformers.py", **job)
    words = {f"w{n}": n for n in range(race.config["vocab_size"])}
    Tokenizer(models.WordLevel(words, unk_token="w2")).save(str(folder / "tokenizer.json"))
    return found


def our_seconds(race: Race, folder: Path, precision: Any, peer: dict[str, Any]) -> float:
    generator, sources = jaxgen.load(f"hf:{folder}", precision=precision), race.sources()
    (log_probs,) = generator.force(sources[:1], [sources[1][:8]])
    tolerance = 1e-3 if precision == "float32" else 0.2
    np.testing.assert_allclose(log_probs, peer["log_probs"], atol=tolerance)

    length = race.output_tokens
    fixed = {"max_length": length, "processors": (decoding.MinLength(length=length - 1),)}
    decoder: decoding.Decoder = decoding.Beam(width=race.width, rule="transformers", **fixed)
    if race.samples > 1:
        decoder = decoding.Sample(samples=race.samples, **fixed)

    def decode() -> None:
        for _, stack in generator.hypotheses(sources, decoder).stacks:
            assert set(map(len, unpadded(stack.tokens, stack.lengths))) == {length}

    return process.median_seconds(decode, 3)
