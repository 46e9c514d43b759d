"""What must hold for every trainable model with every loss."""

import functools
import itertools
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgen
from jaxgen.data.batches import PairBatch
from jaxgen.models.seeded import seeded
from jaxgen.runs.config import RunConfig
from jaxgen.runs.trained import model_spec
from jaxgen.training.api import train_together
from jaxgen.training.configure import configure
from jaxgen.training.forced import ForcedBatch, scan_steps
from jaxgen.training.optimizer import Hyperparameters
from jaxgen.training.pack import stack
from jaxgen.training.step import Step
from tests.training.runs import assert_same_run
from tests.training.spread import assert_close_run, forget_last_checkpoint

EXAMPLES, OWN = Path(__file__).parents[2] / "examples", Path(__file__).with_name("own_parts.py")
TRANSFORMER = {"kind": "transformer", "width": 8, "heads": 2, "decoder_layers": 1}
MODELS = {
    "lstm": {"embedding_size": 8, "hidden_size": 8},
    "copying": {"embedding_size": 8, "hidden_size": 8, "copy_source": True},
    "transformer": TRANSFORMER | {"encoder_layers": 1},
    "decoder-only": TRANSFORMER | {"encoder_layers": 0},
    "gru": {"kind": f"{EXAMPLES}/gru.py:GRU", "size": 8},
    "mixed": {"kind": f"{OWN}:Mixed"},
}
# Each loss, and a float in which a pack's second run differs.
LOSSES = {
    "cross-entropy": ("cross-entropy", "training.label_smoothing"),
    "r-drop": ("r-drop", "loss.weight"),
    "distillation": ("distillation", "loss.temperature"),
    "minimum-risk": (f"{EXAMPLES}/minimum_risk.py:MinimumRisk", "loss.sharpness"),
    "noisy": (f"{OWN}:Noisy", "loss.weight"),
}
# Each case compiles for ten seconds or more, so only these are `contract`, and the rest are `slow`.
EACH_PART_ONCE = [
    ("lstm", "minimum-risk"),
    ("copying", "noisy"),
    ("transformer", "r-drop"),
    ("decoder-only", "distillation"),
    ("gru", "cross-entropy"),
    ("mixed", "r-drop"),
]
WHOLE_RUNS = [("transformer", "cross-entropy"), ("gru", "distillation"), ("mixed", "noisy")]
VOCABULARY = range(11)
PAIRS = [([4, 5, 4, 7, 2], [5, 4, 9, 2]), ([8, 2], [6, 2]), ([9, 3, 2], [2])]


def every_model_and_loss(in_ci):
    cases = [
        pytest.param(*case, marks=pytest.mark.contract if case in in_ci else pytest.mark.slow)
        for case in itertools.product(MODELS, LOSSES)
    ]
    return pytest.mark.parametrize(("model", "loss"), cases)


@pytest.fixture
def quick_compiler():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def settings_of(model, loss):
    teacher = {"loss.teacher": "any"} if loss == "distillation" else {}
    return {"model": MODELS[model], "training.loss": LOSSES[loss][0]} | teacher


@functools.cache
def build(model, seed=0):
    spec = model_spec(RunConfig.parse({"model": MODELS[model]}), (VOCABULARY, VOCABULARY))
    return spec, jax.device_put(spec.initial_weights(seed))


def batch_of(pairs, seeds, room, rows):
    """Its padding is a real token, as 0 is for some tokenizers."""
    sources, targets = (np.full((rows, side), 6, np.int32) for side in room)
    lengths = np.zeros((rows, 2), np.int32)
    for row, (source, target) in enumerate(pairs):
        sources[row, : len(source)], targets[row, : len(target)] = source, target
        lengths[row] = len(source), len(target)
    return PairBatch(sources, targets, np.resize(np.uint32(seeds), rows), lengths)


@pytest.mark.contract
@pytest.mark.parametrize("model", MODELS)
def test_teacher_forcing_and_its_gradient_equal_steps_on_a_bare_source(model, quick_compiler):
    spec, weights = build(model)
    source, target = map(np.int32, PAIRS[0])

    def forced(trained):
        model = spec.assemble(weights | trained)
        batch = ForcedBatch(model, batch_of(PAIRS, [0], room=(7, 7), rows=4), training=False)
        return batch.cross_entropy()[0, :4].sum(), jax.nn.log_softmax(batch.logits()[0, :4])

    def stepped(trained):
        model = seeded(spec.assemble(weights | trained))
        log_probs = jax.nn.log_softmax(scan_steps(model, source, np.int32([1, *target[:-1]])))
        return -log_probs[np.arange(4), target].sum(), log_probs

    trained = {name: weights[name] for name in spec.parameters()}
    both = (jax.jit(jax.value_and_grad(one, has_aux=True))(trained) for one in (forced, stepped))
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-4), *both)


@every_model_and_loss(in_ci=EACH_PART_ONCE)
def test_padding_batch_mates_and_pack_mates_change_no_gradient(model, loss, quick_compiler):
    (spec, first), (_, second) = build(model), build(model, 1)
    step, teacher, settings = (
        Step(spec, "muon", "float32"),
        spec.assemble(first),
        settings_of(model, loss),
    )
    values = [
        Hyperparameters.of(RunConfig.parse(settings | changes))
        for changes in ({}, {LOSSES[loss][1]: 0.4, "training.dropout": 0.3})
    ]
    # The targets' room limits the samples of minimum risk, so there it stays the same.
    roomy = batch_of(PAIRS, [7, 8, 9], room=(9, 5 if loss == "minimum-risk" else 8), rows=4)
    packed = step.gradients(stack([first, second]), stack([roomy] * 2), stack(values), teacher)

    def alone(pair, seed):
        batch = batch_of([pair], [seed], room=(5, 5), rows=1)
        return step.gradients(stack([second]), stack([batch]), stack(values[1:]), teacher)

    summed = jax.tree.map(lambda *parts: np.sum(parts, 0)[0], *map(alone, PAIRS, [7, 8, 9]))
    found = jax.tree.map(lambda leaf: np.asarray(leaf)[1], packed)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-4), found, summed)


@every_model_and_loss(in_ci=WHOLE_RUNS)
def test_a_packed_run_equals_a_lone_one_and_a_resumed_run_an_unbroken_one(
    model, loss, toy_corpus, tmp_path, quick_compiler
):
    common = {key: value for key, value in toy_corpus.settings.items() if "model." not in key}
    common |= {"training.epochs": 0.4, "validation.every": 0.2, "training.optimizer": "muon"}
    common |= {"training.learning_rate": 0.003}
    own = settings_of(model, loss)
    if loss == "distillation":
        teacher = common | {"model": MODELS[model]}
        own["loss.teacher"] = str(jaxgen.train(out=tmp_path / "teacher", settings=teacher))
    first = configure(None, common | own)
    second = configure(None, common | own | {"seed": 1, LOSSES[loss][1]: 0.4})

    packed = tmp_path / "first", tmp_path / "second"
    assert train_together([first, second], packed, trust_code=True) == [None, None]
    alone = jaxgen.train(second, out=tmp_path / "alone", trust_code=True)
    assert_close_run(packed[1], alone)

    forget_last_checkpoint(broken := shutil.copytree(alone, tmp_path / "broken"))
    assert_same_run(jaxgen.train(out=broken, trust_code=True), alone)
