"""Regexes as acceptors, which mean what they mean to `re.fullmatch`.

Lark finds a pattern's structure. `re` checks its syntax, and says what each class of characters
holds. The libraries that build automata from regexes lack `\\b`, or read `\\w` in another way.
"""

import functools
import re
import sys

import lark
import numpy as np

from jaxgen.constraints import limits
from jaxgen.constraints.acceptors import Acceptor, Anchor, Characters
from jaxgen.errors import InputError

# What an automaton cannot do, such as lookaround, is left out and so fails to parse.
_GRAMMAR = r"""
choice: sequence ("|" sequence)*
sequence: (_atom | repeat)*
repeat: _atom COUNT
_atom: CHARACTER | ANCHOR | group
group: OPENING choice ")"

COUNT.1: /([*+?]|\{([0-9]+|[0-9]*,[0-9]*)\})\??/
ANCHOR.1: /[$^]|\\[AbBZz]/
OPENING: /\((\?P<[^>]+>|\?[aimsu-]*:)?/
CHARACTER: /\[\^?+\]?+(\\.|[^\]\\])*\]/s
         | /\\(x..|u.{4}|U.{8}|N\{[^}]*\}|[0-7]{3}|0[0-7]?|[^0-9xuUN])/
         | /[^()|*+?\[\\]/
FLAGS_OR_COMMENT.2: /\(\?([aimsux]+|#(\\.|[^)\\])*)\)/s
%ignore FLAGS_OR_COMMENT
"""
_VERBOSE = r"""
LAYOUT.2: /[ \t-\r]|#(\\.|[^\n\\])*/s
%ignore LAYOUT
"""
_COUNTS = {"*": "0,", "+": "1,", "?": "0,1"}
# What each anchor means, a flag that changes that, and what it means then.
_ANCHORS = {
    "^": (Anchor.START, re.MULTILINE, Anchor.LINE_START),
    "$": (Anchor.LAST_LINE_END, re.MULTILINE, Anchor.LINE_END),
    r"\A": (Anchor.START, 0, None),
    r"\Z": (Anchor.END, 0, None),
    r"\z": (Anchor.END, 0, None),
    r"\b": (Anchor.WORD_EDGE, re.ASCII, Anchor.ASCII_WORD_EDGE),
    r"\B": (Anchor.NO_WORD_EDGE, re.ASCII, Anchor.NO_ASCII_WORD_EDGE),
}


def regex_acceptor(
    pattern: str, flags: int = 0, *, anywhere: bool = False, negated: bool = False
) -> Acceptor:
    """With `anywhere` the pattern may match any part of the text, as for `re.search`."""
    refusal = f"The regex {pattern[:60]!r} cannot be used"
    acceptor = Acceptor()
    acceptor.is_negated = negated
    try:
        flags |= re.compile(pattern).flags & ~re.UNICODE
        tree = _parser(is_verbose=bool(flags & re.VERBOSE)).parse(pattern)
        end = _add(acceptor, 0, tree, flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{refusal}: {error}.") from None
    except lark.UnexpectedInput as error:
        raise InputError(
            f"{refusal}: at position {error.pos_in_stream} it holds lookaround, a backreference, "
            "a conditional, atomic or verbose group, or a possessive repeat. Write it without."
        ) from None
    acceptor.finals[end] = 0.0
    for state in (0, end) if anywhere else ():
        acceptor.add_arc(state, characters_matching(".", re.DOTALL), state)
    return acceptor


@functools.lru_cache(maxsize=4096)
def characters_matching(pattern: str, flags: int = 0) -> Characters:
    """`pattern` is one class of characters, such as `\\w`. Surrogates are no characters."""
    runs, text = re.compile(f"(?:{pattern})(?:{pattern})*", flags), _unicode()
    matches = *runs.finditer(text, 0, 0xD800), *runs.finditer(text, 0xE000)
    return frozenset(range(*match.span()) for match in matches)


def _add(acceptor: Acceptor, state: int, node: lark.Tree | lark.Token, flags: int) -> int:
    """Thompson's construction: adds arcs from `state`, and gives the state where they end."""
    limits.check_size(acceptor.states, limits.REGEX_STATES, "states")
    skip = functools.partial(acceptor.add_arc, label=None)
    match node:
        case lark.Token("ANCHOR", text):
            plain, flag, flagged = _ANCHORS[text]
            return acceptor.add_arc(state, flagged if flags & flag else plain)
        case lark.Token("CHARACTER", text):
            is_literal = re.fullmatch(r"[^.]|\\\W", text) and not flags & re.IGNORECASE
            label = text[-1] if is_literal else characters_matching(text, flags)
            return acceptor.add_arc(state, label)
        case lark.Tree("sequence", items):
            for item in items:
                state = _add(acceptor, state, item, flags)
            return state
        case lark.Tree("group", [opening, choice]):
            return _add(acceptor, state, choice, _flags_inside(str(opening), flags))
        case lark.Tree("repeat", [item, count]):
            least, most = _bounds(str(count))
            for _ in range(least):
                state = _add(acceptor, state, item, flags)
            end = acceptor.add_state()
            if most is None:
                state = skip(state)  # A loop on the state itself would also repeat its other arcs.
                skip(_add(acceptor, state, item, flags), target=state)
            for _ in range(least, most or 0):
                skip(state, target=end)
                state = _add(acceptor, state, item, flags)
            return skip(state, target=end)
    end = acceptor.add_state()
    for sequence in node.children:  # type: ignore[union-attr]
        skip(_add(acceptor, state, sequence, flags), target=end)
    return end


def _bounds(count: str) -> tuple[int, int | None]:
    """
    >>> _bounds("+?"), _bounds("{3}"), _bounds("{,5}")
    ((1, None), (3, 3), (0, 5))
    """
    numbers = _COUNTS.get(count[0], count.strip("{}?")).split(",")
    return int(numbers[0] or 0), int(numbers[-1]) if numbers[-1] else None


def _flags_inside(opening: str, flags: int) -> int:
    """For a group such as `(?i-s:`."""
    added, _, removed = opening[2:-1].upper().partition("-") if ":" in opening else ("", "", "")
    for letter in added.replace("U", ""):
        flags |= re.RegexFlag[letter]
    for letter in removed + "A" * ("U" in added):
        flags &= ~re.RegexFlag[letter].value
    return flags


@functools.cache
def _parser(*, is_verbose: bool) -> lark.Lark:
    grammar = _GRAMMAR + _VERBOSE * is_verbose
    return lark.Lark(grammar, start="choice", parser="lalr", lexer="basic")


@functools.cache
def _unicode() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "replace")
