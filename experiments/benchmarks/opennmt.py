"""OpenNMT-py, the peer, run from its own environment. docs/benchmarks.md says how to install it."""

import argparse
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import sentencepiece
import yaml

from experiments.benchmarks.corpora import write_lines
from experiments.benchmarks.process import Finished, timed
from jaxgen.data.lines import read_lines

# The best of three recipes tried for Multi30k on 2 cores: a bi-LSTM of 3.4M parameters.
RECIPE = {
    "data": {"corpus_1": {"path_src": "train.de", "path_tgt": "train.en"}},
    "src_vocab": "vocab",
    "share_vocab": True,
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "encoder_type": "brnn",
    "enc_layers": 1,
    "dec_layers": 1,
    "word_vec_size": 256,
    "hidden_size": 256,
    "dropout": [0.2],
    "label_smoothing": 0.1,
    "optim": "adam",
    "adam_beta2": 0.98,
    "learning_rate": 0.003,
    "decay_method": "none",
    "start_decay_steps": 2000,
    "decay_steps": 300,
    "learning_rate_decay": 0.5,
    "batch_type": "tokens",
    "batch_size": 1024,
    "normalization": "tokens",
    "bucket_size": 29000,
    "num_workers": 0,
    "train_steps": 3000,
    "save_checkpoint_steps": 3000,
    "save_model": "model",
}
_DECODING = ("-beam_size", 5, "-batch_size", 64, "-max_length", 100, "-max_length_ratio", 0)


class Translation(NamedTuple):
    texts: list[str]
    seconds: float
    decoding_seconds: float


def add_peer_python(parser: argparse.ArgumentParser) -> None:
    python = os.environ.get("JAXGEN_PEER_PYTHON")
    parser.add_argument(
        "--peer-python", default=python, required=python is None, help="has OpenNMT-py installed"
    )


def add_peer_arguments(parser: argparse.ArgumentParser) -> None:
    add_peer_python(parser)
    parser.add_argument("--peer", type=Path, required=True, help="the folder of the peer's model")


class OpenNMT:
    """Splitting text into pieces and joining them are done here, and are not in its times."""

    def __init__(self, python: str, folder: Path) -> None:
        self._python, self._folder = python, folder.absolute()

    def train(self, sources: list[str], targets: list[str], seed: int) -> Finished:
        self._folder.mkdir(parents=True)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sources + targets),
            model_prefix=str(self._folder / "bpe"),
            model_type="bpe",
            vocab_size=8000,
            character_coverage=1.0,
            minloglevel=2,
        )
        counts = self._write_pieces("train.de", sources) + self._write_pieces("train.en", targets)
        self._write("vocab", (f"{piece}\t{count}" for piece, count in counts.most_common()))
        self._write("recipe.yaml", [yaml.safe_dump(RECIPE | {"seed": seed})])
        return self._run("train", "-config", "recipe.yaml")

    def translate(self, source_file: Path, *flags: object) -> Translation:
        """At width 5, unless `flags` say otherwise."""
        self._write_pieces("input", list(read_lines(source_file)))
        (model,) = self._folder.glob("model_step_*.pt")
        files = "-model", model, "-src", "input", "-output", "output"
        done = self._run("translate", *files, *_DECODING, "-report_time", *flags)
        pieces = [line.split(" ") for line in read_lines(self._folder / "output")]
        (decoding_seconds,) = re.findall(r"Total translation time \(s\): ([\d.]+)", done.output)
        return Translation(self._tokenizer().decode(pieces), done.seconds, float(decoding_seconds))

    def _run(self, program: str, *arguments: object) -> Finished:
        return timed(
            *(self._python, "-m", f"onmt.bin.{program}", *arguments),
            cwd=self._folder,
            environment={"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"},
        )

    def _tokenizer(self) -> sentencepiece.SentencePieceProcessor:
        return sentencepiece.SentencePieceProcessor(str(self._folder / "bpe.model"))

    def _write_pieces(self, name: str, texts: Sequence[str]) -> Counter[str]:
        rows = self._tokenizer().encode(list(texts), out_type=str)
        self._write(name, map(" ".join, rows))
        return Counter(piece for row in rows for piece in row)

    def _write(self, name: str, lines: Iterable[str]) -> None:
        write_lines(self._folder / name, lines)
