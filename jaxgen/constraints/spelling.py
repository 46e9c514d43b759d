"""From an automaton over characters to one over a vocabulary's pieces, in every possible split."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int

from jaxgen.constraints import limits
from jaxgen.constraints.acceptors import Machine
from jaxgen.constraints.tables import Rows, TokenAutomaton

_BLOCK_ENTRIES = 2**19  # of a block of states, so that its arrays stay in the processor's cache


class Speller:
    """A vocabulary as a tree of its pieces' prefixes, which can be walked from many states at once.

    Args:
        pieces: The text of each id, with `▁` or a space for a space.
        special_ids: Ids that stand for no text. No constrained output holds one.
    """

    def __init__(
        self, pieces: Sequence[str], eos_id: int, special_ids: Collection[int] = ()
    ) -> None:
        textless = {eos_id, *special_ids}
        texts = ["" if i in textless else piece.replace("▁", " ") for i, piece in enumerate(pieces)]
        self.eos_id, self.size = eos_id, len(texts)
        self.alphabet = "".join(sorted({" "}.union(*texts)))
        letters = {character: number for number, character in enumerate(self.alphabet)}
        prefixes = sorted({text[:n] for text in texts for n in range(len(text) + 1)}, key=len)
        nodes = {prefix: node for node, prefix in enumerate(prefixes)}
        self._nodes = len(nodes)
        self._node_of_piece = np.array([nodes[text] for text in texts])
        self._levels = [
            np.array([(nodes[p], nodes[p[:-1]], letters[p[-1]]) for p in level]).T
            for _, level in itertools.groupby(prefixes[1:], len)
        ]

    def spell(self, machine: Machine) -> TokenAutomaton:
        """An output may open with a space, which is neither printed nor shown to the machine."""
        states = len(machine.targets) + 1
        limits.check_size(states, limits.STATES_TIMES_PIECES // self.size, "states")
        opened = _with_opening_space(machine, machine.classes[self.alphabet.index(" ")])
        return TokenAutomaton.from_blocks(self._blocks(opened), states, opened.start, self.eos_id)

    def _blocks(self, machine: Machine) -> Iterator[Rows]:
        states = len(machine.targets)
        dead, accepts = states - 2, machine.final_costs < np.inf
        is_weighted = bool(machine.costs.any() or machine.final_costs[accepts].any())
        step = max(1, _BLOCK_ENTRIES // self._nodes)
        for first in range(0, states, step):
            block = np.arange(first, min(first + step, states), dtype=np.int32)
            targets, costs = self._walk(machine, block, is_weighted)
            targets[:, self._node_of_piece == 0] = dead
            targets[targets == dead] = -1
            targets[:, self.eos_id] = np.where(accepts[block], 0, -1)
            if costs is not None:
                costs[:, self.eos_id] = np.where(accepts[block], machine.final_costs[block], 0)
            yield targets, costs

    def _walk(
        self, machine: Machine, block: Int[np.ndarray, " states"], is_weighted: bool
    ) -> tuple[Int[np.ndarray, "states pieces"], Float[np.ndarray, "states pieces"] | None]:
        reached = np.empty((self._nodes, block.size), np.int32)
        reached[0] = block
        paid = np.zeros(reached.shape, np.float32)
        for nodes, parents, letters in self._levels:
            arcs = reached[parents] * machine.targets.shape[1] + machine.classes[letters, None]
            reached[nodes] = machine.targets.take(arcs)
            if is_weighted:
                paid[nodes] = paid[parents] + machine.costs.take(arcs)
        costs = paid[self._node_of_piece].T.copy() if is_weighted else None
        return reached[self._node_of_piece].T.copy(), costs


def _with_opening_space(machine: Machine, space: int) -> Machine:
    """Adds a last state, and starts there: it is the old start, but for a free space to that."""
    order = np.r_[: len(machine.targets), machine.start]
    targets, costs = machine.targets[order], machine.costs[order]
    targets[-1, space], costs[-1, space] = machine.start, 0
    return Machine(machine.classes, targets, costs, machine.final_costs[order], len(order) - 1)
