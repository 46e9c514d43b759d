"""States inside characters, for vocabularies whose pieces hold part of one."""

from collections.abc import Iterator

import numpy as np
import scipy
from jaxtyping import Int

from jaxgen.constraints import limits
from jaxgen.constraints.machines import Machine

FIRST_STRAY = 0xDC80
"""Python's `surrogateescape` reads a byte from 0x80 up that makes no character as a code point
from here up."""

_STRAYS = 128
_FOLLOWERS = 64  # The bytes from 0x80 continue a character, and the next ones start one.
# For characters of two, three and four bytes: their code points, and how many bytes start one.
_WIDTHS = (range(0x80, 0x800), 32), (range(0x800, 0x10000), 16), (range(0x10000, 0x110000), 5)


def with_stray_bytes(machine: Machine) -> Machine:
    """The machine, which now also reads any character a byte at a time, if that is valid UTF-8."""
    states, width = machine.targets.shape
    # States that treat all characters past ASCII alike share their states inside those.
    wide = np.unique(machine.columns[machine.edges[1:] > 0x80])
    examples, group = _distinct(machine.targets[:, wide], machine.costs[:, wide])
    targets, costs = machine.targets[examples], machine.costs[examples]
    targets, costs = np.pad(targets, ((0, 0), (0, 1)), constant_values=-1), np.pad(costs, (0, 1))

    # Each round goes one byte further back from the end of a character.
    inner, first_bytes, count = [], [], states
    for children, roots in _byte_tree(machine):
        has_child = np.zeros((targets.shape[1], len(children)), bool)
        has_child[children, np.arange(len(children))[:, None]] = True
        rows, nodes = (scipy.sparse.csr_array(targets >= 0) @ has_child).nonzero()
        limits.check_size(rows.size * _FOLLOWERS, limits.TABLE_ENTRIES // 4, "table entries")
        arcs = rows[:, None], children[nodes]
        onward, paid = targets[arcs], costs[arcs]
        least = paid.min(axis=1, where=onward >= 0, initial=np.inf)  # Costs come early here too.
        paid = np.where(onward >= 0, paid - least[:, None], 0)
        kept, numbers = _distinct(onward, paid)
        inner.append((onward[kept], paid[kept]))
        targets = np.full((len(examples), len(children)), -1, np.int32)
        costs = np.zeros(targets.shape, np.float32)
        targets[rows, nodes], costs[rows, nodes] = count + numbers, least
        first_bytes.append((targets[:, roots], costs[:, roots]))
        count += len(kept)
    limits.check_size(count * (width + _STRAYS), limits.TABLE_ENTRIES, "table entries")

    tables = []
    for side, (old, none) in enumerate([(machine.targets, -1), (machine.costs, 0)]):
        table = np.full((count, width + _STRAYS), none, old.dtype)
        starting = np.hstack([each[side] for each in first_bytes])[group]
        table[:states, :width] = old
        table[:states, width + _FOLLOWERS :][:, : starting.shape[1]] = starting
        table[states:, width : width + _FOLLOWERS] = np.vstack([each[side] for each in inner])
        tables.append(table)

    edges = np.union1d(machine.edges, FIRST_STRAY + np.arange(_STRAYS + 1))
    columns = machine.column_of(edges[:-1])
    columns[np.searchsorted(edges, FIRST_STRAY) :][:_STRAYS] = width + np.arange(_STRAYS)
    final_costs = np.pad(machine.final_costs, (0, count - states), constant_values=np.inf)
    return Machine(edges, columns, tables[0], tables[1], final_costs, machine.start)


def _byte_tree(
    machine: Machine,
) -> Iterator[tuple[Int[np.ndarray, "nodes 64"], Int[np.ndarray, " first_bytes"]]]:
    """UTF-8's tree from the leaves up, with equal branches merged.

    Each level gives its nodes' children, and the node that each first byte of that width leads to.
    A leaf is a column of the machine, or one past the last where the bytes make no character.
    """
    invalid = machine.targets.shape[1]
    leaves = np.repeat(machine.columns, np.diff(machine.edges))
    leaves[0xD800:0xE000] = invalid
    spans = []
    for depth, (span, roots) in enumerate(_WIDTHS, 1):
        outside = span.start, roots * _FOLLOWERS**depth - span.stop
        spans.append(np.pad(leaves[span.start : span.stop], outside, constant_values=invalid))
    below = np.concatenate(spans)
    for _, roots in _WIDTHS:
        children = below.reshape(-1, _FOLLOWERS)
        kept, nodes = _distinct(children)
        yield children[kept], nodes[:roots]
        below = nodes[roots:]


def _distinct(*tables: np.ndarray) -> tuple[Int[np.ndarray, " kinds"], Int[np.ndarray, " rows"]]:
    """A row of each kind, and the kind of each row. `np.unique` sorts, and is far slower."""
    found: dict[tuple, int] = {}
    rows = zip(*(map(np.ndarray.tobytes, table) for table in tables), strict=True)
    kinds = np.array([found.setdefault(row, len(found)) for row in rows], np.int32)
    return np.unique(kinds, return_index=True)[1], kinds
