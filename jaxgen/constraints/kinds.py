"""What can be asked of an output's text. Each goes among a decoder's `processors`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import regex

from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.data.texts import clean_text, clean_texts
from jaxgen.data.vocabulary import tidy
from jaxgen.decoding.part import static
from jaxgen.decoding.processors.base import Example, Processor
from jaxgen.errors import InputError
from jaxgen.metrics.words import UNSPACED


class Constraint(Processor):
    """A generator compiles all of a decoder's constraints into one `decoding.Automaton`."""

    @property
    def shares_beam(self) -> bool:
        return False

    def acceptors(self, alphabet: str, source: str) -> list[Acceptor]:
        """Automata that must all accept the output for this source."""
        raise NotImplementedError

    def start(self, example: Example) -> tuple[Any, Any]:
        raise ValueError(
            f"{type(self).__name__} is about text, which decode never sees. "
            "Turn it into an Automaton with jaxgen.constraints.compile_constraints."
        )


class Regex(Constraint):
    """The whole output matches, as for `re.fullmatch`."""

    pattern: str = static()
    share_beam: bool = static()

    def __init__(self, pattern: str, *, share_beam: bool = True) -> None:
        pattern = clean_text(pattern, "the pattern")
        self.__dict__.update(pattern=pattern, share_beam=share_beam)
        regex_acceptor(pattern, "")  # A bad pattern is refused here, not in the middle of a file.

    @property
    def shares_beam(self) -> bool:
        return self.share_beam

    def acceptors(self, alphabet: str, source: str) -> list[Acceptor]:
        return [regex_acceptor(self.pattern, alphabet)]


class Phrases(Constraint):
    """The output holds each phrase, in any order, and not as part of a longer word."""

    phrases: tuple[str, ...] = static()
    share_beam: bool = static()

    def __init__(self, phrases: Iterable[str], *, share_beam: bool = True) -> None:
        self.__dict__.update(phrases=_texts(phrases, "phrases"), share_beam=share_beam)

    @property
    def shares_beam(self) -> bool:
        return self.share_beam

    def acceptors(self, alphabet: str, source: str) -> list[Acceptor]:
        return [regex_acceptor(_holding_any([phrase]), alphabet) for phrase in self.phrases]


class Banned(Constraint):
    """The output holds none of these phrases, except as part of a longer word."""

    phrases: tuple[str, ...] = static()

    def __init__(self, phrases: Iterable[str]) -> None:
        self._set("phrases", _texts(phrases, "phrases"))

    def acceptors(self, alphabet: str, source: str) -> list[Acceptor]:
        if not self.phrases:
            return []
        acceptor = regex_acceptor(_holding_any(self.phrases), alphabet)
        acceptor.is_negated = True
        return [acceptor]


class OneOf(Constraint):
    """The output is one of these texts."""

    texts: tuple[str, ...] = static()

    def __init__(self, texts: Iterable[str]) -> None:
        self._set("texts", _texts(texts, "texts"))
        if not self.texts:
            raise InputError("The list of allowed outputs is empty. Give at least one.")

    def acceptors(self, alphabet: str, source: str) -> list[Acceptor]:
        tree = Acceptor()
        children: dict[tuple[int, str], int] = {}
        for text in self.texts:
            state = 0
            for character in text:
                if (state, character) not in children:
                    children[state, character] = tree.add_arc(state, character)
                state = children[state, character]
            tree.finals[state] = 0.0
        return [tree]


class PerLine(Constraint):
    """A constraint, or None, for each line of the input. `name` is their name in messages."""

    lines: tuple[Constraint | None, ...] = static()
    name: str = static()

    def __init__(
        self, lines: Iterable[Regex | Phrases | Banned | OneOf | None], *, name: str = "PerLine"
    ) -> None:
        self.__dict__.update(lines=tuple(lines), name=name)
        if not all(
            isinstance(line, Regex | Phrases | Banned | OneOf | None) for line in self.lines
        ):
            raise InputError("PerLine takes a Regex, Phrases, Banned, OneOf or None for each line.")

    @property
    def shares_beam(self) -> bool:
        return any(line.shares_beam for line in self.lines if line is not None)


def _texts(texts: Iterable[str], name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(tidy, clean_texts(texts, name)))))


def _holding_any(phrases: Iterable[str]) -> str:
    by_edges = defaultdict(list)
    for phrase in phrases:
        before = r"(.*\W)?" if _needs_edge(phrase[0]) else ".*"
        after = r"(\W.*)?" if _needs_edge(phrase[-1]) else ".*"
        by_edges[before, after].append(re.escape(phrase))
    return "|".join(f"{left}({'|'.join(each)}){right}" for (left, right), each in by_edges.items())


def _needs_edge(character: str) -> bool:
    """Whether a letter next to this one would make a longer word of it."""
    return bool(re.match(r"\w", character)) and not regex.match(UNSPACED, character)
