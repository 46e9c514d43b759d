"""Regexes as acceptors. Python's own parser reads them and its engine decides what each character
class holds, so they mean what they mean to `re.fullmatch`.

The parser is private, but the libraries that build automata from regexes differ from Python on
word edges and Unicode classes. The tests compare with `re` on random patterns.
"""

import functools
import re
import unicodedata
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from jaxgen.constraints import limits
from jaxgen.constraints.acceptors import Acceptor, Anchor
from jaxgen.errors import InputError

_ANCHORS = {
    "AT_BEGINNING": Anchor.START,
    "AT_BEGINNING_STRING": Anchor.START,
    "AT_END": Anchor.END,
    "AT_END_STRING": Anchor.END,
    "AT_BOUNDARY": Anchor.WORD_EDGE,
    "AT_NON_BOUNDARY": Anchor.NO_WORD_EDGE,
}
_UNSUPPORTED = {
    "ASSERT": "lookahead or lookbehind",
    "ASSERT_NOT": "lookahead or lookbehind",
    "FAILURE": "lookahead or lookbehind",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
}


def regex_acceptor(pattern: str, alphabet: str) -> Acceptor:
    builder = _Builder(alphabet)
    try:
        parsed = _parser.parse(unicodedata.normalize("NFC", pattern))
        builder.acceptor.finals[builder.sequence(0, parsed, parsed.state.flags)] = 0.0
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"The regex {pattern[:60]!r} cannot be used: {error}.") from None
    return builder.acceptor


class _Builder:
    """Thompson's construction. Each method starts at a state, and gives the one where it ends."""

    def __init__(self, alphabet: str) -> None:
        self.alphabet = alphabet
        self.acceptor = Acceptor()

    def sequence(self, state: int, items: Any, flags: int) -> int:
        limits.check_size(self.acceptor.states, limits.REGEX_STATES, "states")
        for kind, value in items:
            state = self.item(state, kind, value, flags)
        return state

    def item(self, state: int, kind: Any, value: Any, flags: int) -> int:
        match kind.name:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                value = tuple(value) if isinstance(value, list) else value
                return self.acceptor.add_arc(state, _matching(kind, value, flags, self.alphabet))
            case "SUBPATTERN":
                _, added, removed, items = value
                return self.sequence(state, items, _compiler._combine_flags(flags, added, removed))
            case "BRANCH":
                end = self.acceptor.add_state()
                for items in value[1]:
                    self.acceptor.add_arc(self.sequence(state, items, flags), None, end)
                return end
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self.repeat(state, *value, flags=flags)
            case "AT":
                if flags & re.ASCII and "BOUNDARY" in value.name:
                    raise re.error("word edges follow Unicode, so drop the ASCII flag")
                return self.acceptor.add_arc(state, _ANCHORS[value.name])
        raise re.error(f"it holds {_UNSUPPORTED.get(kind.name, kind.name)}. Write it without")

    def repeat(self, state: int, least: int, most: int, items: Any, *, flags: int) -> int:
        skip = functools.partial(self.acceptor.add_arc, label=None)
        for _ in range(least):
            state = self.sequence(skip(state), items, flags)
        end = self.acceptor.add_state()
        if most == _parser.MAXREPEAT:
            state = skip(state)  # A loop on the state itself would also repeat its other arcs.
            skip(self.sequence(state, items, flags), target=state)
        else:
            for _ in range(most - least):
                skip(state, target=end)
                state = self.sequence(skip(state), items, flags)
        return skip(state, target=end)


@functools.lru_cache(maxsize=4096)
def _matching(kind: Any, value: Any, flags: int, alphabet: str) -> str:
    state = _parser.State()
    state.flags = flags
    return "".join(_compiler.compile(_parser.SubPattern(state, [(kind, value)])).findall(alphabet))
