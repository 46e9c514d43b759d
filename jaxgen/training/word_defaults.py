"""Defaults for a corpus of words, as in pronunciation and inflection. Tuned on validation data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxgen.data.profile import Profile


def word_defaults(profile: Profile, pairs: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """A small model with hard attention. There are none for a model that was asked to differ."""
    is_monotonic = given.get("model.attention", "monotonic") == "monotonic"
    if not is_monotonic or str(given.get("model.input_feeding")).lower() == "true":
        return {}
    length = profile.target.length + 1
    tokens = pairs * length
    epochs = given.get("training.epochs", round(np.clip(3400 * tokens**-0.45, 4, 100)))
    batch_tokens = 32 * round(np.clip(2 * math.sqrt(tokens), 192, 2048) / 32)
    steps = epochs * tokens / given.get("training.batch_tokens", batch_tokens)
    copies = given.get("model.copy_source", profile.copying_helps)
    is_large = tokens > 500_000
    defaults: dict[str, Any] = {
        "model.attention": "monotonic",
        "model.embedding_size": 96 if is_large else 64,
        "model.hidden_size": 256 if is_large else 128,
        "model.tied_output": False,
        "model.copy_source": copies,
        "model.embeddings": "shared" if copies else "separate",
        "training.epochs": epochs,
        "training.batch_tokens": batch_tokens,
        "training.shapes": 2 if tokens < 30_000 else 4,
        "training.weight_decay": round(min(250 / steps, 0.25), 3),
        "training.dropout": round(min(0.045 * math.sqrt(epochs), 0.35, max(5000 / tokens, 0.1)), 2),
        "training.label_smoothing": 0.05,
        "validation.every": max(1, epochs // 4),
    }
    if given.get("training.optimizer", "muon") == "muon":  # The only one that this was tuned for.
        defaults["training.learning_rate"] = 0.035
    if not any(key.startswith("decoding.") for key in given):
        # A word is right or wrong, so the most probable one is best, whatever its length.
        defaults["decoding.alpha"] = 0
        defaults["decoding.min_length"] = 1  # After an unknown letter, a blank could win.
    return defaults
