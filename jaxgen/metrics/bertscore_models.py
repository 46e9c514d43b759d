"""The choices of BERTScore's authors: a model for each language, and a layer for each model."""

import re
from pathlib import Path

BY_LANGUAGE = {"en": "FacebookAI/roberta-large", "zh": "google-bert/bert-base-chinese"}
MULTILINGUAL = "google-bert/bert-base-multilingual-cased"

# The hub has moved the oldest models under these owners, and serves them by either name.
_LATER_OWNERS = ("google-bert", "facebookai", "distilbert", "openai-community")
_SMALL_BERTS = {  # By depth, for widths of 128, 256, 512 and 768.
    2: (1, 1, 1, 2),
    4: (3, 3, 3, 3),
    6: (5, 5, 5, 5),
    8: (7, 7, 6, 7),
    10: (8, 8, 9, 8),
    12: (10, 11, 10, 9),
}
LAYERS = {
    "bert-base-cased-finetuned-mrpc": 9,
    "bert-base-chinese": 8,
    "bert-base-multilingual-cased": 9,
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "distilbert-base-multilingual-cased": 5,
    "distilbert-base-uncased": 5,
    "distilbert-base-uncased-distilled-squad": 4,
    "distilroberta-base": 5,
    "roberta-base": 10,
    "roberta-base-openai-detector": 7,
    "roberta-large": 17,
    "roberta-large-mnli": 19,
    "roberta-large-openai-detector": 15,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
    "allenai/scibert_scivocab_cased": 9,
    "allenai/scibert_scivocab_uncased": 8,
    "amazon/bort": 0,
    "dbmdz/bert-base-turkish-cased": 10,
    "dbmdz/distilbert-base-turkish-cased": 4,
    "nfliu/scibert_basevocab_uncased": 9,
    "princeton-nlp/sup-simcse-bert-base-uncased": 10,
    "princeton-nlp/sup-simcse-bert-large-uncased": 18,
    "princeton-nlp/sup-simcse-roberta-base": 10,
    "princeton-nlp/sup-simcse-roberta-large": 16,
    "princeton-nlp/unsup-simcse-bert-base-uncased": 10,
    "princeton-nlp/unsup-simcse-bert-large-uncased": 18,
    "princeton-nlp/unsup-simcse-roberta-base": 8,
    "princeton-nlp/unsup-simcse-roberta-large": 13,
    "prosusai/finbert": 10,
    "spanbert/spanbert-base-cased": 8,
    "spanbert/spanbert-large-cased": 17,
    "vinai/bertweet-base": 9,
} | {
    f"google/bert_uncased_l-{depth}_h-{width}_a-{width // 64}": layer
    for depth, layers in _SMALL_BERTS.items()
    for width, layer in zip((128, 256, 512, 768), layers, strict=True)
}


def known_layer(name: str) -> int | None:
    """By a hub name, or by the name of a folder that holds a copy.

    >>> [known_layer(name) for name in ("FacebookAI/roberta-base", "klue/roberta-base")]
    [10, None]
    """
    if not (folder := Path(name).expanduser()).is_dir():
        return LAYERS.get(re.sub(f"^({'|'.join(_LATER_OWNERS)})/", "", name.lower()))
    if cached := re.search(r"models--([^/]+)/snapshots/[^/]+$", folder.resolve().as_posix()):
        return known_layer(cached[1].replace("--", "/"))
    by_folder = {known.rpartition("/")[2]: layer for known, layer in LAYERS.items()}
    return by_folder.get(
        folder.absolute().name.lower(), by_folder.get(folder.resolve().name.lower())
    )
