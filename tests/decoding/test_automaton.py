import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.constraints import OneOf, PerLine, Phrases, Regex, Speller, compile_constraints

PIECES = ["<s>", "</s>", "▁a", "▁dog", "▁runs", "▁home", "▁red", "▁big", "▁far"]
SPELLER = Speller(PIECES, eos_id=1, special_ids=[0])
LIKELY = {"<s>": "▁a", "▁a": "▁dog", "▁dog": "▁runs", "▁runs": "▁home", "▁home": "</s>"}


def bigram_model():
    """Says "a dog runs home". An adjective fits only before "dog", and rambling is cheap."""
    table = np.full((len(PIECES),) * 2, -14.0, "f")
    at = PIECES.index
    for last, likely in LIKELY.items():
        table[at(last), at(likely)] = 0
    for adjective in at("▁red"), at("▁big"):
        table[at("▁a"), adjective], table[adjective, at("▁dog")] = -6, 0
    for last, word in np.ndindex(2, 3):
        table[at(("▁a", "▁dog")[last]), at(("▁runs", "▁home", "▁far")[word])] = -1 - word
    table[at("▁dog"), at("▁runs")] = 0
    return decoding.FunctionModel(
        jnp.asarray(table),
        init=lambda table, source: (None, None),
        step=lambda table, memory, state, token, position: (table[token], None),
        bos_id=0,
        eos_id=1,
    )


MODEL = bigram_model()


def texts(decoder, constraint, limits, **settings):
    automaton = compile_constraints([constraint], SPELLER, [""] * len(limits))
    search = decoder(max_length=8, processors=(automaton,), **settings)
    found = jax.device_get(decoding.decode(search, MODEL, np.zeros(len(limits)), limits=limits))
    assert not np.isnan(found.scores).any()
    return [
        [
            "".join(PIECES[token] for token in tokens[: length - 1]).replace("▁", " ").strip()
            for tokens, length in zip(*row, strict=True)
            if length
        ]
        for row in zip(found.tokens, found.lengths, strict=True)
    ]


def test_a_requirement_is_met_within_each_limit_or_the_line_is_empty():
    found = texts(decoding.Greedy, Phrases(["red", "big far"]), [3, 4, 5, 8])
    assert found[0] == []
    for (text,), limit in zip(found[1:], [4, 5, 8], strict=True):
        assert "red" in text
        assert "big far" in text
        assert len(text.split()) < limit


@pytest.mark.slow
def test_a_shared_beam_puts_a_phrase_where_it_fits():
    shared = texts(decoding.Beam, Phrases(["red"]), [8], width=2, alpha=0)
    plain = texts(decoding.Beam, Phrases(["red"], share_beam=False), [8], width=2, alpha=0)
    assert shared == [["a red dog runs home"]] != plain


def test_a_wide_beam_holds_each_allowed_output_once():
    """The long text makes enough states for their arcs to be listed."""
    allowed = OneOf(["a dog", "far home", "red", "a cat", " ".join(["far"] * 30)])
    lines = PerLine([allowed, Regex("(big|red) dog"), Regex("cat")])
    found = texts(decoding.Beam, lines, [8, 8, 8], width=12, n_best=12)
    assert list(map(sorted, found)) == [["a dog", "far home", "red"], ["big dog", "red dog"], []]


def test_mistakes_of_use_are_named():
    with pytest.raises(ValueError, match="compile_constraints"):
        decoding.decode(decoding.Greedy(max_length=4, processors=(Regex("a"),)), MODEL, np.zeros(1))
    other = compile_constraints([Regex("a")], Speller(PIECES[:4], eos_id=1))
    with pytest.raises(ValueError, match="built for 4 tokens, but the model has 9"):
        decoding.decode(decoding.Greedy(max_length=4, processors=(other,)), MODEL, np.zeros(1))
