import numpy as np

from jaxgen import decoding
from jaxgen.ablation.search_errors import split_errors
from jaxgen.ablation.searches import Decoded

REFERENCES = [["right"]] * 4


def decoded(texts, log_probs, lengths=(2, 2, 2, 2), certified=(None,) * 4):
    status, calls = ["finished"] * 4, [1] * 4
    return Decoded(texts.split(), log_probs, log_probs, status, lengths, calls, certified, 0, 1)


def test_each_line_is_blamed_on_the_search_the_model_or_neither():
    # The lines: right; a lucky miss; wrong and proved best; wrong and not proved.
    beam = decoded("right right wrong wrong", [-1, -3, -2.00001, -4])
    exact = decoded("right wrong wrong wrong", [-1, -2, -2, -4], certified=[True] * 3 + [False])
    decoders = [decoding.Beam(alpha=0, length_penalty="gnmt"), decoding.AStar(alpha=0)]
    quality = np.array([[1, 1, 0, 0], [1, 0, 0, 0]])
    found = split_errors(decoders, [beam, exact], REFERENCES, quality)
    assert [
        {key: np.flatnonzero(lines).tolist() for key, lines in one.items()} for one in found
    ] == [
        {"search_errors": [1], "lucky_errors": [1], "model_errors": [2]},
        {"search_errors": [], "lucky_errors": [], "model_errors": [1, 2], "certified": [0, 1, 2]},
    ]


def test_only_a_search_for_the_same_thing_is_judged():
    others = decoded("a b c d", [-4, -4, -4, -4], lengths=[1, 2, 4, 8])
    exact = decoded("a b c d", [-1, -1, -1, -1], certified=[True] * 4)
    decoders = [
        decoding.AStar(alpha=1),
        decoding.Greedy(),
        decoding.Beam(alpha=0),
        decoding.Beam(alpha=1, processors=(decoding.MinLength(length=3),)),
    ]
    _, greedy, *rest = split_errors(decoders, [exact, *[others] * 3], REFERENCES, np.zeros((4, 4)))
    assert greedy["search_errors"].tolist() == [True, True, False, False]
    assert rest == [{}, {}]
