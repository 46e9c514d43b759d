"""What can be asked of an output's text. Each goes among a decoder's `processors`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import regex

from jaxgen.constraints.acceptors import Acceptor
from jaxgen.constraints.regexes import regex_acceptor
from jaxgen.constraints.spelling import Speller
from jaxgen.data.texts import clean_text, clean_texts
from jaxgen.data.vocabulary import tidy
from jaxgen.decoding.part import static
from jaxgen.decoding.processors.base import Example, Processor
from jaxgen.errors import InputError
from jaxgen.metrics.words import UNSPACED


class Constraint(Processor):
    """A generator compiles all of a decoder's constraints into one `decoding.Automaton`."""

    share_beam = False

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        """Automata that must all accept the output for this source."""
        raise NotImplementedError

    def extra_room(self, speller: Speller) -> int:
        """The tokens that a usual output needs beyond those of the shortest one."""
        return 0

    def check_vocabulary(self, speller: Speller, has_output: bool) -> None:
        """A chance to refuse. Otherwise a constraint that cannot be met leaves its lines blank."""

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
        regex_acceptor(pattern)  # A bad pattern is refused here, not in the middle of a file.

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        return [regex_acceptor(self.pattern)]


class Phrases(Constraint):
    """The output holds each phrase, in any order, and not as part of a longer word."""

    phrases: tuple[str, ...] = static()
    share_beam: bool = static()

    def __init__(self, phrases: Iterable[str], *, share_beam: bool = True) -> None:
        self.__dict__.update(phrases=_phrases(phrases), share_beam=share_beam)

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        phrases = map(speller.fit_spaces, self.phrases)
        return [regex_acceptor(_holding_any([phrase], re.escape)) for phrase in phrases]


class Banned(Constraint):
    """The output holds none of these phrases, except as part of a longer word."""

    phrases: tuple[str, ...] = static()

    def __init__(self, phrases: Iterable[str]) -> None:
        self._set("phrases", _phrases(phrases))

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        def with_any_spaces(phrase: str) -> str:
            return r"\s+".join(map(re.escape, phrase.split()))

        pattern = _holding_any(self.phrases, with_any_spaces)
        return [regex_acceptor(pattern, negated=True)] if self.phrases else []


class OneOf(Constraint):
    """The output is one of these texts. One that continues a prompt may open with a space."""

    texts: tuple[str, ...] = static()

    def __init__(self, texts: Iterable[str]) -> None:
        self._set("texts", _texts(texts, "texts"))
        if not self.texts:
            raise InputError("The list of allowed outputs is empty. Give at least one.")

    def acceptors(self, speller: Speller, source: str) -> list[Acceptor]:
        tree = Acceptor.of_texts(map(speller.fit_spaces, self.texts))
        if speller.may_add_space:  # Or the model is asked for the rest of its prompt's last word.
            spaced = tree.add_arc(0, " ")
            tree.arcs += [(spaced, *arc[1:]) for arc in tree.arcs if arc[0] == 0 and arc[1] != " "]
        return [tree]


class PerLine(Constraint):
    """A constraint, or None, for each line of the input. `name` is their name in messages."""

    lines: tuple[Constraint | None, ...] = static()
    name: str = static()
    share_beam: bool = static()

    def __init__(
        self, lines: Iterable[Regex | Phrases | Banned | OneOf | None], *, name: str = "PerLine"
    ) -> None:
        self.__dict__.update(lines=tuple(lines), name=name)
        if not all(
            isinstance(line, Regex | Phrases | Banned | OneOf | None) for line in self.lines
        ):
            raise InputError("PerLine takes a Regex, Phrases, Banned, OneOf or None for each line.")
        self._set("share_beam", any(line.share_beam for line in self.lines if line is not None))


def _texts(texts: Iterable[str], name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(tidy, clean_texts(texts, name))))


def _phrases(phrases: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str.strip, _texts(phrases, "phrases"))))


def _holding_any(phrases: Iterable[str], as_regex: Callable[[str], str]) -> str:
    by_edges = defaultdict(list)
    for phrase in phrases:
        before = r"(.*\W)?" if _needs_edge(phrase[0]) else ".*"
        after = r"(\W.*)?" if _needs_edge(phrase[-1]) else ".*"
        by_edges[before, after].append(as_regex(phrase))
    choices = (f"{left}({'|'.join(each)}){right}" for (left, right), each in by_edges.items())
    return "(?s)" + "|".join(choices)


def _needs_edge(character: str) -> bool:
    """Whether a letter next to this one would make a longer word of it."""
    return bool(re.match(r"\w", character)) and not regex.match(UNSPACED, character)
