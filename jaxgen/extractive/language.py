"""Stop words, and the language that a text is in."""

import functools
from collections import Counter
from itertools import chain

import stopwordsiso

from jaxgen.errors import unknown_name
from jaxgen.metrics.words import words

_SAMPLE_CHARACTERS = 1000
_ENOUGH_TO_TELL = 2


@functools.cache
def stop_words(language: str) -> frozenset[str]:
    """A language's stop words, cut up as `words` cuts text: "don't" gives "don" and "t"."""
    found = [(entry, words(entry)) for entry in stopwordsiso.stopwords(language)]
    return frozenset(
        word for entry, parts in found if len(parts) == 1 or "'" in entry for word in parts
    )


def guess_language(text: str) -> str:
    """The language with the most distinct stop words at the start of the text; else English."""
    sample = set(words(text[:_SAMPLE_CHARACTERS]))
    hits = Counter(chain.from_iterable(filter(None, map(_languages_by_word().get, sample))))
    best = max(["en", *sorted(hits)], key=hits.__getitem__)  # English wins ties.
    return best if hits[best] >= _ENOUGH_TO_TELL else "en"


def check_language(language: str) -> str:
    """`de`, from `de` or `de-AT`. A code without a list of stop words is allowed; a name is not."""
    code = language.lower().replace("_", "-").partition("-")[0]
    if not (len(code) == 2 and code.isalpha()):
        raise unknown_name("language code", language, sorted(stopwordsiso.langs()))
    return code


@functools.cache
def _languages_by_word() -> dict[str, list[str]]:
    languages: dict[str, list[str]] = {}
    for language in stopwordsiso.langs():
        for word in stopwordsiso.stopwords(language):
            languages.setdefault(word, []).append(language)
    return languages
