"""Each adapter around a model of the whole prefix, against that model in plain Python."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from tests.decoding.toys import BOS, EOS, NODES, PAD, Table, stepped_log_probs

LOGITS = Table().logits
TARGET = (3, 4, 4, 0, EOS)
IDS = {"params": LOGITS, "bos_id": BOS, "eos_id": EOS}


def mix(node, token, position):
    return (node * 47 + token + 5 * position + 1) % NODES


def plain_log_probs(seen, start=0):
    """Of TARGET, for a model that has been given the tokens `seen`."""
    found = []
    for place, token in enumerate(TARGET):
        pairs = enumerate((*seen, *TARGET[:place]))
        logits = LOGITS[functools.reduce(lambda n, pair: mix(n, pair[1], pair[0]), pairs, start)]
        found.append(logits[token] - np.logaddexp.reduce(logits))
    return found


def assert_follows(model, source, expected):
    found = stepped_log_probs(model.with_max_length(len(TARGET)), np.int32(source), TARGET)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def nodes_of(start, tokens):
    def advance(node, pair):
        return (mix(node, *pair),) * 2

    return jax.lax.scan(advance, jnp.int32(start), (tokens, jnp.arange(tokens.size)))[1]


def test_a_function_of_the_prefix():
    model = decoding.PrefixModel(
        encode=lambda params, source: source.sum(),
        logits=lambda params, memory, tokens: params[nodes_of(memory, tokens)],
        **IDS,
    )
    assert_follows(model, [3, 9], plain_log_probs([BOS], start=12))


def empty_cache(params, length):
    return jnp.zeros(length, jnp.int32)


def advance(params, cache, token, position):
    cache = cache.at[position].set(token)
    return params[nodes_of(0, cache)[position]], cache


@pytest.mark.parametrize("add_bos", [True, False])
@pytest.mark.parametrize("prompt", [[4, 3, 3], [4, 3, PAD], [PAD, PAD, 3], [PAD] * 3])
def test_a_language_model_sees_its_prompt_without_the_padding(prompt, add_bos):
    model = decoding.LanguageModel(
        start=empty_cache, advance=advance, pad_id=PAD, add_bos=add_bos, **IDS
    )
    seen = [BOS] * add_bos + [token for token in prompt if token != PAD]
    assert_follows(model, prompt, plain_log_probs(seen or [BOS]))


def prefill(params, tokens, length):
    return jnp.append(0, nodes_of(0, tokens))[length]


def no_node(params, length):
    return jnp.int32(-1)


def advance_from_memory(params, memory, node, token, position):
    node = mix(jnp.where(node < 0, memory, node), token, position)
    return params[node], node


@pytest.mark.parametrize("prompt", [[4, 3, 3], [PAD, 4, PAD], [PAD] * 3])
def test_a_prompt_that_is_read_in_one_pass_gives_the_same(prompt):
    model = decoding.LanguageModel(
        prefill=prefill, start=no_node, advance=advance_from_memory, pad_id=PAD, **IDS
    )
    seen = [BOS, *(token for token in prompt if token != PAD)]
    assert_follows(model, prompt, plain_log_probs(seen))


def test_a_batched_function_with_one_index_for_the_batch():
    def start(params, sources, max_length):
        return None, {"nodes": sources.sum(1), "index": jnp.int32(0)}

    def tokens_to_logits(params, memory, tokens, cache):
        nodes = mix(cache["nodes"], tokens[:, 0], cache["index"])
        return params[nodes][:, None], {"nodes": nodes, "index": cache["index"] + 1}

    model = decoding.BatchedModel(start=start, tokens_to_logits=tokens_to_logits, **IDS)
    assert_follows(model, [3, 9], plain_log_probs([BOS], start=12))


@pytest.mark.parametrize(
    "model",
    [
        decoding.PrefixModel(logits=lambda params, *_: params[0], **IDS),
        decoding.BatchedModel(
            start=lambda *_: (None, None), tokens_to_logits=lambda params, *_: (params, None), **IDS
        ),
    ],
)
def test_logits_of_the_wrong_shape_are_refused(model):
    with pytest.raises(ValueError, match="but it gave shape"):
        decoding.decode(decoding.Greedy(max_length=5), model, np.int32([[3]]))
