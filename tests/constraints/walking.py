"""A tiny vocabulary, and a plain-Python walk over compiled tables."""

import numpy as np

PIECES = ["<pad>", "<s>", "</s>", "▁", "a", "b", "ü", ".", "▁a", "▁b", "ab", "▁ab", "b.", "a▁b"]
EOS = 2
WORDS = range(3, len(PIECES))


def spelt(tokens):
    return "".join(PIECES[token] for token in tokens).replace("▁", " ").removeprefix(" ")


def arcs(tables, state, table, automaton=0):
    row = np.pad(table.full[tables.full_rows[state]], (0, 1))
    row[tables.listed_classes[state]] = table.listed[state]
    return row[tables.token_classes[automaton]]


def accepted(tables, most, start=0):
    """The cost of every sequence of up to `most` tokens that the tables accept."""
    found, waiting = {}, [((), tables.starts[start], 0.0)]
    while waiting:
        tokens, state, cost = waiting.pop()
        targets = arcs(tables, state, tables.targets, start)
        costs = 0 * targets if tables.costs is None else arcs(tables, state, tables.costs, start)
        for token in np.flatnonzero(tables.distances[targets] <= most - len(tokens)).tolist():
            if token == EOS:
                found[tokens] = cost + costs[token]
            else:
                waiting.append(((*tokens, token), targets[token], cost + costs[token]))
    return found
