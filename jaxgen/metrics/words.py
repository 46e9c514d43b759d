"""Words in any script, for ROUGE and for extractive summaries."""

import functools
import unicodedata

import regex
from rouge_score_rs.tokenizers import DefaultTokenizer

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""The scripts that put no spaces between words."""

_WORD = regex.compile(
    rf"[[\p{{L}}\p{{N}}]&&{UNSPACED}]\p{{M}}*"
    rf"|[\p{{L}}\p{{N}}][[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]*",
    regex.VERSION1,
)
_ascii_words = DefaultTokenizer(use_stemmer=False).tokenize
_ascii_stems = DefaultTokenizer(use_stemmer=True).tokenize


def words(text: str, *, stem: bool = False) -> list[str]:
    """Lower-case runs of letters and digits; single characters in scripts without spaces.

    On ASCII text these are rouge-score's tokens. `stem` applies Porter's English stemmer to
    ASCII words of more than three letters.

    >>> words("Dogs running für 北京", stem=True)
    ['dog', 'run', 'für', '北', '京']
    """
    if text.isascii():
        found = _ascii_words(text)
    else:
        found = _WORD.findall(unicodedata.normalize("NFKC", text).lower())
    return list(map(_stem, found)) if stem else found


@functools.lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    return _ascii_stems(word)[0] if word.isascii() else word
