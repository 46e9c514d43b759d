"""sacreBLEU's tokenizers and signatures, and the choice of a tokenizer that fits the text."""

import functools
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import regex
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric as SacreMetric
from sacrebleu.tokenizers import tokenizer_spm

from jaxgen.console import log
from jaxgen.data.output import replacing
from jaxgen.errors import InputError, argument, unknown_name
from jaxgen.metrics.base import reference_count
from jaxgen.metrics.options import Options
from jaxgen.metrics.segments import References
from jaxgen.metrics.words import UNSPACED

_BY_LANGUAGE = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}


def signature(metric: SacreMetric, references: References) -> str:
    # A metric otherwise learns the number of references only by scoring.
    metric.num_refs = reference_count(references)  # type: ignore[assignment]
    return str(metric.get_signature())


def unspaced_tokenizer(references: References) -> str | None:
    """The tokenizer for references that are mostly in a script without spaces."""
    stride = len(references) // 200 + 1
    sample = " ".join(texts[0][:500] for texts in references[::stride])
    unspaced = "" if sample.isascii() else "".join(regex.findall(UNSPACED, sample))
    # One such character says about as much as three letters.
    if not unspaced or 3 * len(unspaced) <= sum(map(str.isalpha, sample)) - len(unspaced):
        return None
    return "zh" if len(regex.findall(r"\p{Han}", unspaced)) > 0.95 * len(unspaced) else "char"


def tokenizer_name(options: Options, references: References, default: str) -> str:
    """The tokenizer asked for, or else the one that fits the language or the script."""
    by_language = _BY_LANGUAGE.get(options.language or "")
    return options.tokenizer or by_language or unspaced_tokenizer(references) or default


def bleu(tokenizer: str, lowercase: bool = False, smoothing: str = "exp") -> BLEU:
    if tokenizer not in BLEU.TOKENIZERS:
        raise unknown_name("tokenizer", tokenizer, BLEU.TOKENIZERS)
    if tokenizer in tokenizer_spm.SPM_MODELS:
        _fetch_model(tokenizer)
    try:
        return BLEU(tokenize=tokenizer, lowercase=lowercase, smooth_method=smoothing)
    except RuntimeError:
        if not tokenizer.endswith("-mecab"):
            raise
        raise InputError(
            f"The tokenizer {tokenizer} needs MeCab. Run pip install 'sacrebleu[{tokenizer[:2]}]', "
            f"or set {argument('tokenizer')} to char."
        ) from None


def _fetch_model(tokenizer: str) -> None:
    """sacreBLEU would download it unannounced, and keep a broken download for good."""
    url = tokenizer_spm.SPM_MODELS[tokenizer]["url"]
    path = Path(tokenizer_spm.SACREBLEU_DIR, "models", url.rpartition("/")[2])
    if path.is_file() and path.stat().st_size:
        return
    from urllib.request import urlretrieve

    log.info(f"Downloading the {tokenizer} tokenizer from {url} to {path}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            urlretrieve(url, draft)
    except OSError as error:
        raise InputError(
            f"Could not download the {tokenizer} tokenizer from {url}: {error}.\n"
            f"Check the connection, or put a copy at {path}."
        ) from None


@functools.cache
def splitter(tokenizer: str, lowercase: bool) -> Callable[[str], list[str]]:
    """From a text to the tokens that sacreBLEU would count."""
    tokenize = bleu(tokenizer).tokenizer

    @functools.lru_cache(maxsize=2**16)
    def split_word(word: str) -> list[str]:
        return tokenize(word).split()

    def split(text: str) -> list[str]:
        text = (text.lower() if lowercase else text).rstrip()
        if tokenizer == "13a":  # None of its rules sees past a space, and words recur.
            return list(chain.from_iterable(map(split_word, text.split(" "))))
        return tokenize(text).split()

    return split
