"""From an automaton over characters to one over a vocabulary's pieces, in every possible split."""

from collections.abc import Collection, Sequence

import numpy as np

from jaxgen.constraints import limits
from jaxgen.constraints.machines import Machine
from jaxgen.constraints.tables import Moves, TokenAutomaton
from jaxgen.constraints.utf8 import with_stray_bytes
from jaxgen.data.pretrained_tokenizers import printed
from jaxgen.data.vocabulary import tidy


class Speller:
    """A vocabulary's pieces, laid out to be walked through a machine all at once.

    Args:
        pieces: For each id, the bytes that it prints, which may be part of a character. Or its
            text, with `▁` or a space for a space, and `<0xC3>` for a byte.
        eos_id: The end token, or several.
        special_ids: Ids that stand for no text. No constrained output holds one.
        drops_opening_space: One space at the start of an output is not printed, as in
            SentencePiece. Otherwise it is part of the text.
        opening_ids: Ids without text that every output starts with, such as BART's `<s>`.
        opening_is_optional: An output may also start without them.
        continues_text: An output goes on from a prompt, so a listed text may follow a space.
    """

    def __init__(
        self,
        pieces: Sequence[str | bytes],
        eos_id: int | Sequence[int],
        special_ids: Collection[int] = (),
        *,
        drops_opening_space: bool = True,
        opening_ids: Sequence[int] = (),
        opening_is_optional: bool = False,
        continues_text: bool = False,
    ) -> None:
        self.eos_ids = np.atleast_1d(eos_id).tolist()
        textless = {*self.eos_ids, *special_ids, *opening_ids}
        texts = ["" if n in textless else _letters(piece) for n, piece in enumerate(pieces)]
        self.size = len(texts)
        self.drops_opening_space, self.opening_ids = drops_opening_space, tuple(opening_ids)
        self.may_add_space = continues_text and not drops_opening_space
        self._may_skip_opening = opening_is_optional and bool(self.opening_ids)
        # SentencePiece merges white space, unless it has pieces for more kinds than its `▁`.
        spaces = sum(map(texts.count, " \t\n"))
        self.keeps_spaces = spaces > 1 or not drops_opening_space
        lengths = np.array(list(map(len, texts)))
        self.mean_length = int(lengths.sum()) / max(int(np.count_nonzero(lengths)), 1)
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        self._codes, letters = np.unique(codes, return_inverse=True)
        self._alphabet = set(map(chr, self._codes))
        self._is_textless = lengths == 0
        # For each place in a piece: the pieces that are so long, and their letters there.
        self._places = []
        offsets, tokens = np.cumsum(lengths) - lengths, np.arange(self.size)
        for place in range(lengths.max()):
            tokens = tokens[lengths[tokens] > place]
            self._places.append((tokens, letters[offsets[tokens] + place]))

    def has(self, character: str) -> bool:
        """Whether the pieces hold the character, whole or in bytes."""
        in_bytes = character.encode().decode("ascii", "surrogateescape")
        return character in self._alphabet or self._alphabet.issuperset(in_bytes)

    def fit_spaces(self, text: str) -> str:
        return text if self.keeps_spaces else tidy(text)

    def spell(self, machine: Machine) -> TokenAutomaton:
        """The machine must have a column for the space alone."""
        if any("\ud800" <= letter <= "\udfff" for letter in self._alphabet):
            machine = with_stray_bytes(machine)
        if self.drops_opening_space:
            machine = _with_opening_space(machine)
        start, first = machine.start, len(machine.targets)
        if self._may_skip_opening:  # The opening's first state then also reads text.
            machine = _with_new_start(machine)
        walk, columns = _Walk(machine), machine.column_of(self._codes).astype(np.int64)
        width = machine.targets.shape[1]
        found = np.where(self._is_textless, walk.NOWHERE, walk.IN_PLACE)
        for tokens, letters in self._places:
            steps, taken = np.unique(found[tokens] * width + columns[letters], return_inverse=True)
            found[tokens] = np.array([walk.step(*divmod(n, width)) for n in steps.tolist()])[taken]
        used, token_classes = np.unique(found, return_inverse=True)
        classes = [walk.moves[number] for number in used]

        # The opening tokens and the end token have states and classes of their own.
        states = first + len(self.opening_ids)
        chain = np.r_[first:states, start]
        for token in set(self.opening_ids):
            places = np.flatnonzero(np.equal(self.opening_ids, token))
            token_classes[token] = len(classes)
            classes.append(Moves(chain[places], chain[places + 1]))
        accepting = np.flatnonzero(machine.final_costs < np.inf)
        costs = machine.final_costs[accepting] if walk.is_weighted else None
        token_classes[self.eos_ids] = len(classes)
        classes.append(Moves(accepting, np.full(accepting.size, states), costs))
        return TokenAutomaton.from_moves(classes, token_classes, states, int(chain[0]))


class _Walk:
    """What texts do to a machine's states. Texts that do the same share a number.

    Most pieces die in the same states, so the work grows with these numbers, not with the pieces.
    """

    NOWHERE, IN_PLACE = 0, 1

    def __init__(self, machine: Machine) -> None:
        final_costs = machine.final_costs[machine.final_costs < np.inf]
        self.is_weighted = bool(machine.costs.any() or final_costs.any())
        self.machine = machine
        self.moves: list[Moves] = []
        self._numbers: dict[tuple[bytes, ...], int] = {}
        self._steps: dict[tuple[int, int], int] = {}
        self._tried = self._held = 0
        for count in 0, len(machine.targets):
            states = np.arange(count, dtype=np.int32)
            self._number(states, states, *[np.zeros(count, np.float32)] * self.is_weighted)

    def step(self, number: int, column: int) -> int:
        """The number for the texts of `number` with a character of `column` after them."""
        if (number, column) not in self._steps:
            sources, targets, costs = self.moves[number]
            self._tried += sources.size
            limits.check_size(self._tried, limits.STATES_TIMES_PIECES, "tries of a piece")
            reached = self.machine.targets[:, column][targets]
            is_live = reached >= 0
            arrays = [sources, reached]
            if costs is not None:
                arrays.append(costs + self.machine.costs[:, column][targets])
            self._steps[number, column] = self._number(*(array[is_live] for array in arrays))
        return self._steps[number, column]

    def _number(self, *arrays: np.ndarray) -> int:
        key = tuple(array.tobytes() for array in arrays)
        number = self._numbers.setdefault(key, len(self.moves))
        if number == len(self.moves):
            self._held += sum(array.size for array in arrays)
            limits.check_size(self._held, limits.TABLE_ENTRIES, "table entries")
            self.moves.append(Moves(*map(np.frombuffer, key, "iif")))  # in the key's own memory
        return number


def _letters(piece: str | bytes) -> str:
    """The piece's whole characters, and a stand-in for each of its other bytes."""
    spelt = piece if isinstance(piece, bytes) else printed(piece)
    return spelt.decode("utf-8", "surrogateescape")


def _with_new_start(machine: Machine) -> Machine:
    """Adds a copy of the start as the last state, and starts there."""
    order = np.r_[: len(machine.targets), machine.start]
    return machine._replace(
        targets=machine.targets[order],
        costs=machine.costs[order],
        final_costs=machine.final_costs[order],
        start=len(order) - 1,
    )


def _with_opening_space(machine: Machine) -> Machine:
    """A text may open with one space, which costs nothing and leads to the old start."""
    opened, space = _with_new_start(machine), machine.column_of(ord(" "))
    opened.targets[-1, space], opened.costs[-1, space] = machine.start, 0
    return opened
