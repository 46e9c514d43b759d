"""Each beam rule stated on its own in plain Python, to hold the one kernel against.

`next_scores(prefix)` gives the log-probability of each token. Each search returns pairs of tokens
and score, best first.
"""

import math

from tests.decoding.toys import EOS


def extensions(next_scores, live, count, must_end=False):
    every = [
        ((*prefix, token), total + score)
        for prefix, total in live
        for token, score in enumerate(next_scores(prefix))
        if score > -math.inf and (token == EOS or not must_end)
    ]
    return best_first(every)[:count]


def best_first(pairs):
    return sorted(pairs, key=lambda pair: -pair[1])


def ended(pairs):
    return [pair for pair in pairs if pair[0][-1] == EOS]


def unended(pairs):
    return [pair for pair in pairs if pair[0][-1] != EOS]


def normalised(pairs, alpha):
    return best_first((tokens, total / len(tokens) ** alpha) for tokens, total in pairs)


def is_unbeaten(finished, live, k, alpha):
    best = [normalised(pairs, alpha)[0][1] if pairs else -math.inf for pairs in (finished, live)]
    return len(finished) >= k and best[0] >= best[1]


def default(next_scores, k, limit, alpha, stops=True):
    """With `stops=False` it runs to the limit, which `stop=bound` must never differ from."""
    live, finished = [((), 0.0)], []
    for n in range(1, limit + 1):
        top = extensions(next_scores, live, 2 * k, n == limit)
        finished += ended(top[:k])
        live = unended(top)[:k]
        if stops and is_unbeaten(finished, live, k, alpha):
            break
    return normalised(finished, alpha)


def shrinking(next_scores, k, limit, alpha):
    live, finished = [((), 0.0)], []
    for n in range(1, limit + 1):
        top = extensions(next_scores, live, k, n == limit)
        finished += ended(top)
        live = unended(top)
        k -= len(ended(top))
    return normalised(finished, alpha)


def t5x(next_scores, k, limit, alpha):
    def penalty(n):
        return ((5 + n) / 6) ** alpha

    live, pool = [((), 0.0)], []
    for n in range(1, limit + 1):
        top = extensions(next_scores, live, 2 * k)
        pool = best_first(pool + [(tokens, s / penalty(n)) for tokens, s in ended(top)])[:k]
        live = unended(top)[:k]
        if len(pool) == k and pool[-1][1] > live[0][1] / penalty(limit):
            break
    return pool or live


def transformers(next_scores, k, limit, alpha, early_stopping=False):
    live, pool = [((), 0.0)], []
    for n in range(1, limit + 1):
        top = extensions(next_scores, live, 2 * k)
        pool = best_first(pool + normalised(top[:k] if n == limit else ended(top[:k]), alpha))[:k]
        live = unended(top)[:k]
        reach = live[0][1] / (limit if early_stopping == "never" else n) ** alpha
        if len(pool) == k and (early_stopping is True or reach <= pool[-1][1]):
            break
    return pool


def not_empty(next_scores, limit):
    """The end token may come first only where it must."""

    def scores(prefix):
        too_soon = not prefix and limit > 1
        return [
            -math.inf if too_soon and n == EOS else s for n, s in enumerate(next_scores(prefix))
        ]

    return scores


def fairseq(next_scores, k, limit, alpha):
    live, finished = [((), 0.0)], []
    for n in range(1, limit + 1):
        top = extensions(not_empty(next_scores, limit), live, 2 * k, n == limit)
        finished = (finished + ended(top[:k]))[:k]
        live = unended(top)[:k]
        if len(finished) == k:
            break
    return normalised(finished, alpha)


def ctranslate2(next_scores, k, limit, alpha, patience=1.0, n_best=3):
    def renormalised(prefix):
        scores = not_empty(next_scores, limit)(prefix)
        total = math.log(sum(map(math.exp, scores)))
        return [score - total for score in scores]

    live, finished, leader_ended = [((), 0.0)], [], False
    for n in range(1, limit + 1):
        top = extensions(renormalised, live, 2 * k)
        finished += top[:k] if n == limit else ended(top[:k])
        live = unended(top)[:k]
        leader_ended |= bool(ended(top[:1]))
        wanted = int(k * patience + 0.5) if alpha else n_best if leader_ended else math.inf
        if len(finished) >= wanted:
            break
    return normalised(finished, alpha)


def diverse(next_scores, k, limit, alpha, groups, diversity):
    """The finished hypotheses of each group."""
    beams, finished = [[((), 0.0)]] * groups, [[] for _ in range(groups)]
    for n in range(1, limit + 1):
        used = []
        for group in range(groups):
            every = extensions(next_scores, beams[group], None, n == limit)
            top = sorted(every, key=lambda p: diversity * used.count(p[0][-1]) - p[1])
            finished[group] += ended(top[:k])
            beams[group] = unended(top)[:k]
            used += [tokens[-1] for tokens, _ in beams[group]]
            if is_unbeaten(finished[group], beams[group], k, alpha):
                beams[group] = []
    return [normalised(pairs, alpha) for pairs in finished]
