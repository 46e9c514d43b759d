"""Weighted automata over characters, as constraints build them: not yet deterministic."""

import enum
from collections.abc import Iterable

from jaxgen.constraints import limits

Characters = frozenset[range]
"""A set of characters, as ranges of code points."""

KINDS = "aunlo$"
"""What may stand to one side of an anchor: `a` an ASCII letter, digit or `_`, `u` any other
character of a word, `n` a line break, `l` one that ends the text, `o` the rest, and `$` nothing."""


class Anchor(enum.Enum):
    """A condition between two characters: the pairs of `KINDS` that may stand before and after."""

    START = (("$", KINDS),)
    LINE_START = (("n$", KINDS),)
    END = ((KINDS, "$"),)
    LAST_LINE_END = ((KINDS, "l$"),)
    LINE_END = ((KINDS, "nl$"),)
    WORD_EDGE = ("au", "nlo$"), ("no$", "au")
    NO_WORD_EDGE = ("au", "au"), ("no", "nlo$"), ("$", "nlo")
    ASCII_WORD_EDGE = ("a", "unlo$"), ("uno$", "a")
    NO_ASCII_WORD_EDGE = ("a", "a"), ("uno", "unlo$"), ("$", "unlo")

    def allowed_after(self, before: str) -> set[str]:
        return {kind for left, right in self.value if before in left for kind in right}


Label = str | Characters | Anchor | None
"""One character, any of a set of them, an anchor, or None to read nothing."""


class Acceptor:
    """State 0 is the start."""

    def __init__(self) -> None:
        self.states = 1
        self.arcs: list[tuple[int, Label, float, int]] = []
        self.finals: dict[int, float] = {}
        self.is_negated = False

    @classmethod
    def of_texts(cls, texts: Iterable[str]) -> "Acceptor":
        tree = cls()
        children: dict[tuple[int, str], int] = {}
        for text in texts:
            state = 0
            for character in text:
                if (state, character) not in children:
                    children[state, character] = tree.add_arc(state, character)
                state = children[state, character]
            tree.finals[state] = 0.0
        return tree

    def add_state(self) -> int:
        limits.check_size(self.states + 1, limits.STATES, "states")
        self.states += 1
        return self.states - 1

    def add_arc(
        self, source: int, label: Label, target: int | None = None, cost: float = 0.0
    ) -> int:
        """Gives the target, which is a new state unless one is named."""
        target = self.add_state() if target is None else target
        self.arcs.append((source, label, cost, target))
        return target

    def add_copy(self, other: "Acceptor", target: int) -> int:
        """Gives a new state, from which the texts of `other` lead to `target`."""
        first = self.states
        self.states += other.states
        limits.check_size(self.states, limits.STATES, "states")
        self.arcs += [(first + a, label, cost, first + b) for a, label, cost, b in other.arcs]
        self.arcs += [(first + state, None, cost, target) for state, cost in other.finals.items()]
        return first
