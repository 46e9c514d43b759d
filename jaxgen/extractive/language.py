"""Stop words, and the language that a text is in."""

import functools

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
    hits = {language: len(sample & listed) for language, listed in _lists().items()}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] >= _ENOUGH_TO_TELL else "en"


def check_language(language: str) -> str:
    """`de`, from `de` or `de-AT`. A code without a list of stop words is allowed; a name is not."""
    code = language.lower().replace("_", "-").partition("-")[0]
    if not (len(code) == 2 and code.isalpha()):
        raise unknown_name("language code", language, _lists())
    return code


@functools.cache
def _lists() -> dict[str, set[str]]:
    languages = ["en", *sorted(stopwordsiso.langs())]  # English wins ties.
    return {language: stopwordsiso.stopwords(language) for language in languages}
