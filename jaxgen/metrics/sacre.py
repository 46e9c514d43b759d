"""The bridge to sacreBLEU: its tokenizers, its per-segment statistics and its signatures."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import regex
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric as SacreMetric

from jaxgen.errors import InputError, unknown_name
from jaxgen.metrics.base import Options, Prepared, References
from jaxgen.metrics.words import UNSPACED

_BY_LANGUAGE = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}


def prepare(metric: SacreMetric, references: References) -> Prepared:
    # sacreBLEU has no public way to per-segment statistics; its own paired tests use these.
    prepared = metric._cache_references(list(zip_longest(*references)))

    def count(segments: Sequence[int], hypotheses: Sequence[str]) -> list[Any]:
        return [
            metric._compute_segment_statistics(metric._preprocess_segment(text), prepared[segment])
            for segment, text in zip(segments, hypotheses, strict=True)
        ]

    return Prepared(str(metric.get_signature()), count)


def unspaced_tokenizer(references: References) -> str | None:
    """The tokenizer for references whose letters are mostly of a script without spaces."""
    stride = len(references) // 200 + 1
    sample = " ".join(texts[0][:500] for texts in references[::stride])
    unspaced = "".join(regex.findall(UNSPACED, sample))
    # One such character says about as much as three letters.
    if 3 * len(unspaced) <= sum(map(str.isalpha, sample)) - len(unspaced) or not unspaced:
        return None
    return "zh" if len(regex.findall(r"\p{Han}", unspaced)) > 0.95 * len(unspaced) else "char"


def tokenizer_name(options: Options, references: References, default: str) -> str:
    """The tokenizer asked for, or else the one that fits the language or the script."""
    by_language = _BY_LANGUAGE.get(options.language or "")
    return options.tokenizer or by_language or unspaced_tokenizer(references) or default


def bleu(tokenizer: str, lowercase: bool, **settings: Any) -> BLEU:
    if tokenizer not in BLEU.TOKENIZERS:
        raise unknown_name("tokenizer", tokenizer, BLEU.TOKENIZERS)
    try:
        return BLEU(tokenize=tokenizer, lowercase=lowercase, **settings)
    except RuntimeError:
        if not tokenizer.endswith("-mecab"):
            raise
        raise InputError(
            f"The tokenizer {tokenizer} needs MeCab. Run pip install 'sacrebleu[{tokenizer[:2]}]', "
            "or pass --tokenizer char."
        ) from None


def splitter(metric: BLEU) -> Callable[[str], list[str]]:
    """From text to the tokens that this BLEU counts."""
    return lambda text: metric._preprocess_segment(text).split()
