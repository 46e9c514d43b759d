import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgen import decoding
from jaxgen.testing import ContractError, check_model

TABLE = np.random.default_rng(0).standard_normal((6, 6)).astype(np.float32)
SOURCES = np.int32([[3, 4, 5], [5, 0, 0]])


def init(table, source):
    return table[source].mean(0, where=source[:, None] > 0), {"keys": jnp.zeros((2, 8, 6))}


def stepping(write):
    def step(table, memory, state, token, position):
        keys = write(state["keys"], jnp.tile(table[token], (2, 1, 1)), position)
        return memory + keys.sum((0, 1)), {"keys": keys}

    return step


dropping = stepping(lambda keys, new, at: keys.at[:, at].set(new[:, 0]))
clamping = stepping(lambda keys, new, at: jax.lax.dynamic_update_slice(keys, new, (0, at, 0)))
one_hot = stepping(lambda keys, new, at: keys + new * jax.nn.one_hot(at, 8)[:, None])
ring = stepping(lambda keys, new, at: keys.at[:, at % 8].set(new[:, 0]))


def check(init=init, step=dropping, params=TABLE, max_length=8, **options):
    model = decoding.FunctionModel(params, init=init, step=step, bos_id=1, eos_id=2)
    check_model(model, SOURCES, max_length=max_length, **options)


def test_a_sound_model_passes_and_so_does_a_sliding_window():
    check(pad_id=0)
    check(step=ring, max_length=20)


@pytest.mark.parametrize("step", [dropping, clamping, one_hot])
def test_a_short_cache_is_found_however_it_is_written(step):
    with pytest.raises(ContractError, match=r"\['keys'\], along axis 1, .* 8 steps, .* is 9"):
        check(step=step, max_length=9)


@pytest.mark.parametrize("how", [{"pad_id": 0}, {"repadded": np.pad(SOURCES, ((0, 0), (3, 0)))}])
def test_padding_that_leaks_is_found(how):
    with pytest.raises(ContractError, match="Padding leaks: with other padding on source 0"):
        check(init=lambda table, source: (table[source].mean(0), init(table, source)[1]), **how)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (stepping(lambda keys, new, _: jnp.hstack([keys, new])), r"\[2, 8, 6\] to .*\[2, 9, 6\]"),
        (stepping(lambda keys, *_: keys.astype("float16")), "from float32.* to float16"),
        (stepping(lambda keys, _, at: keys if at else keys + 1), "step needs the value of an"),
        (lambda table, *_: (table[0], None), "The state changes structure"),
        (lambda table, *_: table[0], "step must return a pair"),
        (lambda table, *_: (table[:1], None), r"no batch axis, but it gave \(1, 6\)"),
        (lambda table, *_: (table[0, :2], None), "eos_id is 2, but step gives only 2"),
        (lambda table, _, state, token, at: (table[0] * jnp.sqrt(2 - at), state), "nan at .* 3 "),
    ],
)
def test_a_broken_step_is_explained(step, message):
    with pytest.raises(ContractError, match=message):
        check(step=step)


def test_a_model_that_is_no_pytree_of_arrays_is_explained():
    with pytest.raises(ContractError, match=r"model.params\['activation'\] is a str"):
        check(params={"activation": "relu"})
    with pytest.raises(ContractError, match="has no `init`"):
        check_model(object(), SOURCES, max_length=3)
