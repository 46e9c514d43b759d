"""Flags that list values, such as `-s width=1,5`. Ablations and sweeps read them alike."""

import csv
import re
import shlex
from collections.abc import Iterable

from jaxgen.errors import InputError
from jaxgen.settings import parse_overrides

_FREE_TEXT = ("prefix", "regex", "phrases", "banned", "banned_tokens", "template")
_TOKEN = re.compile(r'"[^"]*"|.', re.DOTALL)


def parse_lists(flags: Iterable[str]) -> dict[str, list[str | None]]:
    """Each key's values, from all the flags that name it.

    >>> parse_lists(["width=1,5", "width=null", "regex=[a-z ]{1,40}", 'prefix="Yes, a",A'])
    {'width': ['1', '5', None], 'regex': ['[a-z ]{1,40}'], 'prefix': ['Yes, a', 'A']}
    """
    lists: dict[str, list[str | None]] = {}
    for flag in flags:
        ((key, text),) = parse_overrides([flag]).items()
        values = ["null"] if text is None else _values(key, text)
        if "" in values:
            raise InputError(f"'{key}={text}' has an empty value. Write it as key=1,2,3.")
        lists.setdefault(key, []).extend(None if value == "null" else value for value in values)
    return lists


def _values(key: str, text: str) -> list[str]:
    """A comma parts numbers, names and quoted texts. In other text it could mean either."""
    if text.startswith('"'):
        try:
            return next(csv.reader([text], skipinitialspace=True, strict=True))
        except csv.Error:
            raise _ambiguous(key, text) from None
    first, *others = parts = _outside_brackets(text)
    if not others:
        return [first]
    is_prose = any(re.search(r'["\s]', part.strip()) for part in parts if "(" not in part)
    if is_prose or key.rpartition(".")[2] in _FREE_TEXT:
        raise _ambiguous(key, text)
    return [part.strip() for part in parts]


def _outside_brackets(text: str) -> list[str]:
    """The text, cut at each comma that no brackets enclose. Quoted brackets do not count."""
    depth, cuts = 0, [-1]
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "," and depth <= 0:
            cuts.append(token.start())
    return [text[start + 1 : end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _ambiguous(key: str, text: str) -> InputError:
    quoted = shlex.quote('{}="{}"'.format(key, text.replace('"', '""')))
    return InputError(
        f"{key}={text!r:.200} could be one value or several.\n"
        f"For one, quote it: -s {quoted:.240}. For several, give each its own -s."
    )
