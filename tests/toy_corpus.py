"""A toy language pair that a tiny model learns in seconds: word for word, with no reordering."""

import random
from pathlib import Path
from typing import NamedTuple

WORDS = {
    "der": "the", "Hund": "dog", "Mädchen": "girl", "läuft": "runs", "über": "over",
    "grüne": "green", "Wiese": "meadow", "Tür": "door", "öffnet": "opens", "zwei": "two",
    "Straße": "street", "spielt": "plays",
}  # fmt: skip

TINY = {
    "vocabulary.source_kind": "word",
    "vocabulary.target_kind": "word",
    "model.embedding_size": 16,
    "model.hidden_size": 32,
    "training.precision": "float32",
    "training.weight_decay": 0.05,
    "training.epochs": 12,
    "training.batch_tokens": 128,
    "training.shapes": 1,
    "training.optimizer": "adamw",
    "training.learning_rate": 0.03,
    "training.dropout": 0.05,
    "training.log_every": 10,
    "validation.every": 4,
}


class ToyCorpus(NamedTuple):
    source: Path
    target: Path
    valid_source: Path
    valid_target: Path

    @property
    def settings(self):
        """For `jaxgen.train`: these files and a tiny model."""
        return {f"data.{name}": str(path) for name, path in self._asdict().items()} | TINY


def toy_pairs(count, seed):
    rng = random.Random(seed)
    sentences = [rng.sample(sorted(WORDS), rng.randint(1, 6)) for _ in range(count)]
    return [(" ".join(words), " ".join(WORDS[word] for word in words)) for words in sentences]


def unseen_pairs():
    """The validation pairs that are no training pairs."""
    trained = set(toy_pairs(600, 0))
    return [pair for pair in toy_pairs(40, 1) if pair not in trained]


def write_toy_corpus(folder):
    corpus = ToyCorpus(*(folder / name for name in ("train.de", "train.en", "val.de", "val.en")))
    sides = *zip(*toy_pairs(600, 0), strict=True), *zip(*toy_pairs(40, 1), strict=True)
    for path, lines in zip(corpus, sides, strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return corpus


def as_flags(settings):
    return [part for key, value in settings.items() for part in ("-s", f"{key}={value}")]
