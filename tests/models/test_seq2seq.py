import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import expit, log_softmax

from jaxgen.data.batches import PairBatch
from jaxgen.models import output_layer
from jaxgen.models.dropout import Dropout
from jaxgen.models.lstm.settings import LSTMSettings
from jaxgen.models.spec import ModelSpec
from jaxgen.training.forced import ForcedBatch

pytestmark = pytest.mark.usefixtures("quick_compiles")

VOCABULARY = 11
SOURCES = np.array([[4, 5, 4, 7, 2], [8, 2, 0, 0, 0]], np.int32)
TARGETS = np.array([[5, 4, 9, 2], [6, 2, 0, 0]], np.int32)
PLAIN = {"attention": "none", "tied_output": False}
VARIANTS = {
    "default": {},
    "plain": PLAIN | {"bidirectional": False, "reverse_source": True},
    "dot": {"attention": "dot", "layers": 2, "first_state": "embedding-sum"},
    "additive": {"attention": "additive", "input_feeding": True, "embeddings": "shared"},
    "copying": {"copy_source": True},
    "monotonic": {"attention": "monotonic", "copy_source": True},
}


def build(**settings):
    sizes = {"embedding_size": 6, "hidden_size": 8}
    spec = ModelSpec(LSTMSettings(**sizes | settings), VOCABULARY, VOCABULARY)
    random = np.random.default_rng(1)
    weights = {
        name: weight + 0.3 * random.standard_normal(weight.shape, np.float32)
        for name, weight in spec.initial_weights(0).items()
    }
    return spec, weights


def cross_entropy(model, sources, targets, smoothing=0.0):
    lengths = np.stack([(sources > 0).sum(1), (targets > 0).sum(1)], 1)
    batch = PairBatch(sources, targets, np.zeros(len(sources), np.uint32), lengths)
    return ForcedBatch(model, batch, 0.0, smoothing).cross_entropy()


def stepwise(model, source, target):
    """The log-probabilities of every token at each position, and the attention."""
    memory, state = model.init(source)

    def advance(state, token):
        logits, state = model.step(memory, state, token, 0)
        return state, (jax.nn.log_softmax(logits), model.attention(memory, state))

    return jax.lax.scan(advance, state, jnp.append(model.bos_id, target[:-1]))[1]


@pytest.mark.parametrize("variant", VARIANTS)
def test_steps_on_a_bare_source_equal_teacher_forcing_on_a_padded_batch(variant):
    spec, weights = build(**VARIANTS[variant])
    model = spec.assemble(weights)
    sources, targets = np.pad(SOURCES, [(0, 0), (0, 3)]), np.pad(TARGETS, [(0, 0), (0, 2)])

    losses = jax.jit(lambda model: cross_entropy(model, sources, targets))(model)
    forms = model, model.for_decoding()
    stepped = jax.jit(lambda forms: [stepwise(form, SOURCES[0], TARGETS[0]) for form in forms])

    for log_probs, _ in stepped(forms):
        np.testing.assert_allclose(-losses[0, :4], log_probs[np.arange(4), TARGETS[0]], atol=1e-5)


def test_padding_gets_no_attention():
    spec, weights = build()
    _, attention = jax.jit(stepwise)(spec.assemble(weights), SOURCES[1], TARGETS[0])
    np.testing.assert_allclose(attention[:, :2].sum(1), 1, atol=1e-6)
    assert not attention[:, 2:].any()


@pytest.mark.parametrize(
    "options",
    [{}, {"bidirectional": False, "reverse_source": True, "first_state": "embedding-sum"}],
)
def test_the_plain_form_equals_the_textbook(options):
    spec, w = build(**PLAIN, **options, embedding_size=8)

    def lstm(name, inputs, hidden, cell):
        for x in inputs:
            gates = x @ w[f"{name}/project/kernel"] + w[f"{name}/project/bias"]
            i, f, o, g = np.split(gates + hidden @ w[f"{name}/recur/kernel"], 4)
            cell = expit(f + 1) * cell + expit(i) * np.tanh(g)
            hidden = expit(o) * np.tanh(cell)
        return hidden, cell

    words = w["source_embedding/embedding"][SOURCES[1, :2]] * 8**0.5
    if options:
        state = lstm("encoder/layers/0/0", words[::-1], words.sum(0), np.zeros(8))
    else:
        forward = lstm("encoder/layers/0/0", words, np.zeros(4), np.zeros(4))
        backward = lstm("encoder/layers/0/1", words[::-1], np.zeros(4), np.zeros(4))
        state = np.concatenate([forward, backward], 1)
    expected = []
    for token in [1, *TARGETS[0, :-1]]:
        state = lstm("decoder/0", [w["target_embedding/embedding"][token] * 8**0.5], *state)
        features = state[0] @ w["readout/kernel"] + w["readout/bias"]
        expected.append(log_softmax(w["output_embedding/embedding"] @ features + w["output/bias"]))

    found, _ = jax.jit(stepwise)(spec.assemble(w), SOURCES[1], TARGETS[0])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("variant", "smoothing"), [("default", 0.2), ("copying", 0.0)])
def test_the_loss_and_its_gradient_equal_plain_cross_entropy(variant, smoothing):
    spec, weights = build(**VARIANTS[variant])

    def ours(weights):
        return cross_entropy(spec.assemble(weights), SOURCES[:1], TARGETS[:1], smoothing).sum()

    def plain(weights):
        log_probs, _ = stepwise(spec.assemble(weights), SOURCES[0], TARGETS[0])
        labels = optax.smooth_labels(jax.nn.one_hot(TARGETS[0], VOCABULARY), smoothing)
        return -(labels * log_probs).sum()

    found, expected = (jax.jit(jax.value_and_grad(loss))(weights) for loss in (ours, plain))
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=1e-4), found, expected)


def test_the_loss_and_its_gradient_are_the_same_in_blocks_of_the_vocabulary(monkeypatch):
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in [(11, 4), (11,), (5, 4)]]

    def ours(table, bias, features):
        return output_layer.OutputLayer(table, bias).log_probs(features, jnp.arange(5))[0].sum()

    def plain(table, bias, features):
        return jnp.trace(jax.nn.log_softmax(features @ table.T + bias))

    monkeypatch.setattr(output_layer, "_MOST_LOGITS", 30)
    found, expected = (jax.jit(jax.value_and_grad(f, (0, 1, 2)))(*arrays) for f in (ours, plain))
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, atol=1e-5), found, expected)


def test_monotonic_attention_sums_over_every_alignment():
    spec, weights = build(**VARIANTS["monotonic"])
    model, source, target = spec.assemble(weights), SOURCES[0], TARGETS[0, :3]

    @jax.jit
    def tables(model):
        memory, state = model.init(source)
        for token in [1, *target[:-1]]:
            embedded = model.target_embedding.embedding[token] * 6**0.5
            state, hidden = model._recur(state, model.decoder[0].project(embedded), Dropout())
            found.append(model._score(memory, model.query_norm(hidden), embedded, token))
        return found

    found = []
    steps, total = jax.device_get(tables(model)), 0
    for path in itertools.product(range(5), repeat=3):
        chance = 1
        for (emissions, moves), i, j, token in zip(steps, (0, *path), path, target, strict=False):
            near = dict(zip((0, 1, 2, 3, -1), moves.near[:, i], strict=True)).get(j - i, 0)
            chance *= (near + moves.far[i]) * moves.content[j] * emissions[j, token]
        total += chance

    log_probs, attention = jax.jit(stepwise)(model, source, target)
    assert log_probs[np.arange(3), target].sum() == pytest.approx(np.log(total), abs=1e-4)
    np.testing.assert_allclose(attention.sum(1), 1, atol=1e-5)


def test_monotonic_gradients_stay_finite_when_the_model_is_sure_and_wrong():
    spec, weights = build(**VARIANTS["monotonic"])
    loss = jax.grad(lambda w: cross_entropy(spec.assemble(w), SOURCES, TARGETS).sum())
    gradients = jax.jit(loss)(jax.tree.map(lambda weight: 30 * weight, weights))
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_dropout_drops_its_share_keeps_the_mean_and_is_independent_between_sites():
    drop = Dropout(jnp.uint32(7), 0.3)
    first, second = (np.asarray(drop.fork(site)(jnp.ones(50_000))) for site in (0, 1))
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.02
