"""The outputs, references and sources of a test set, as Python's callers give them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, NoReturn

from jaxgen.data.nbest import is_real
from jaxgen.data.texts import Source, check_sources, clean_text, clean_texts, items
from jaxgen.errors import InputError

References = Sequence[Sequence[str]]
"""`references[i]` holds the references of segment i. Their number may vary."""
NBest = Sequence[Sequence[str]]
"""The outputs of each segment, best first."""
Outputs = Iterable[Any]
"""For each segment a text, or a list of them, best first, as `stream` and `rerank` give too."""


class Missing(Sequence[str]):
    """Stands for texts that were not given. It is false, and refuses a metric that reads it."""

    def __init__(self, message: str) -> None:
        self.message = message

    def _refuse(self, *_: object) -> NoReturn:
        raise InputError(self.message)

    __getitem__ = __len__ = _refuse

    def __bool__(self) -> bool:
        return False


def clean_hypotheses(hypotheses: Iterable[str], name: str = "hypotheses") -> list[str]:
    """Not yet in NFC, like the references: a scorer must see whether that changes them."""
    _refuse_dictionary(hypotheses, name)
    return list(clean_texts(hypotheses, name, nfc=False))


def clean_sources(sources: Iterable[Source]) -> list[str]:
    _refuse_dictionary(sources, "sources")
    return clean_hypotheses(check_sources(sources, "sources"), "sources")


def clean_lists(outputs: Outputs, name: str = "hypotheses") -> list[list[str]]:
    """Each segment's outputs. One with none gets an empty text."""

    def clean(given: Any, name: str) -> list[str]:
        if not isinstance(given, list | tuple):
            return [clean_text(given, name, nfc=False)]
        rows = (vars(one) if is_dataclass(one) else one for one in given)
        rows = (row if isinstance(row, dict) else {"text": row} for row in rows)
        texts: list[Any] = [row.get("text") for row in rows if is_real(row)]
        return clean_hypotheses(texts, name) or [""]

    _refuse_dictionary(outputs, name)
    return [clean(given, f"{name}[{place}]") for place, given in enumerate(items(outputs, name))]


def clean_references(references: Iterable[Any]) -> list[list[str]]:
    """Each segment's references, from one text or several. A segment of blanks keeps one."""
    _refuse_dictionary(references, "references")
    return [_present(texts, i) for i, texts in enumerate(items(references, "references"))]


def like_references(outputs: list[str], references: References) -> list[str]:
    """Generated texts keep their line breaks only if the references could have some too.

    >>> like_references(["a\\nb"], [["a b"]]), like_references(["a\\nb"], [["a\\nc"]])
    (['a b'], ['a\\nb'])
    """
    has_breaks = any("\n" in text for texts in references for text in texts)
    return outputs if has_breaks else list(map(as_line, outputs))


def as_line(text: str) -> str:
    return " ".join(text.splitlines())


def _present(references: Any, segment: int) -> list[str]:
    """A blank, None or NaN is a missing reference."""
    name = f"references[{segment}]"
    _refuse_dictionary(references, name)
    if isinstance(references, str | bytes) or not isinstance(references, Iterable):
        given = [clean_text(references, name, nfc=False)]
    elif not (given := list(items(references, name))):
        raise InputError(f"Segment {segment + 1} has no reference. Give it one, or leave it out.")
    known = (text for text in given if not (text is None or _is_nan(text)))
    return [text for text in clean_hypotheses(known, name) if text.strip()] or [""]


def _refuse_dictionary(texts: object, name: str) -> None:
    """Other tools take texts by their ids, and here the ids would be scored."""
    if isinstance(texts, Mapping):
        raise InputError(f"Give {name} as a list, not a dict, whose keys would be scored.")


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value
