"""Finds where a step model breaks the contract that decoders rely on, and says so plainly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxgen.decoding.arrays import take
from jaxgen.decoding.model import StepModel, eos_ids_of, sized

_MOST_SOURCES = 8
_MORE_PADDING = 3
_TOLERANCE = 1e-3  # of a log-probability: far above float32's rounding, and below any real leak


class ContractError(AssertionError):
    """A model would decode wrongly, or not at all."""


def check_model(
    model: StepModel,
    sources: Any,
    *,
    max_length: int,
    pad_id: int | None = None,
    repadded: Any = None,
    tolerance: float = _TOLERANCE,
) -> None:
    """Runs the model on random tokens, and raises `ContractError` at the first fault.

    Args:
        sources: As for `decode`. The first 8 are used.
        max_length: The longest output that you mean to decode.
        pad_id: What pads sources that are one array of ids; by default the model's own `pad_id`.
            More of it must change nothing.
        repadded: For sources of any other form, the same sources with other padding.
        tolerance: How far padding may move a log-probability. Raise it for 16-bit arithmetic.
    """
    rows = {np.shape(leaf)[:1] for leaf in jax.tree.leaves(sources)}
    if len(rows) != 1 or rows & {(), (0,)} or max_length < 1:
        raise ValueError("Give sources that share a non-empty batch axis, and a max_length from 1.")
    if repadded is None:
        repadded = _with_more_padding(sources, pad_id, getattr(model, "pad_id", None))
    _check_members(model)
    model = sized(model, max_length)
    vocab = _check_shapes(model, take(sources, 0))
    words = np.setdiff1d(np.arange(vocab), eos_ids_of(model)) if vocab > 1 else [model.eos_id]
    tokens = np.random.default_rng(0).choice(words, max_length).astype(np.int32)
    tokens[0] = model.bos_id

    for row in range(min(*rows.pop(), _MOST_SOURCES)):
        log_probs = _run(model, take(sources, row), tokens, row)
        if repadded is not None:
            other = _run(model, take(repadded, row), tokens, row)
            _check_same(log_probs, other, tolerance, row)


def _with_more_padding(sources: Any, pad_id: int | None, models_own: int | None) -> Any:
    is_matrix = getattr(sources, "ndim", None) == 2
    if pad_id is not None and not is_matrix:
        raise ValueError("pad_id needs sources that are one [batch, length] array. Give repadded.")
    pad_id = models_own if pad_id is None else pad_id
    if pad_id is None or not is_matrix:
        return None
    return np.pad(sources, ((0, 0), (0, _MORE_PADDING)), constant_values=pad_id)


def _check_members(model: Any) -> None:
    for name in ("init", "step", "bos_id", "eos_id"):
        if not hasattr(model, name):
            raise ContractError(f"The model has no `{name}`. Wrap it in decoding.FunctionModel.")
    for path, leaf in jax.tree.leaves_with_path(model):
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
            raise ContractError(
                f"model{jax.tree_util.keystr(path)} is a {type(leaf).__name__}, but a model must "
                "be a pytree of arrays. Keep the weights in decoding.FunctionModel's params, and "
                "all else in its functions."
            )


def _check_shapes(model: StepModel, source: Any) -> int:
    """Gives the size of the vocabulary."""
    with _tracing("init"):
        memory, state = _pair(_init.eval_shape(model, source), "init", "(memory, state)")
    with _tracing("step"):
        stepped = _step.eval_shape(model, memory, state, np.int32(0), np.int32(0))
    logits, after = _pair(stepped, "step", "(logits, state)")
    shape = getattr(logits, "shape", None)
    if shape is None or len(shape) != 1:
        raise ContractError(
            f"step must give logits of shape (vocab,), with no batch axis, but it gave {shape}. "
            "For a batched function, use decoding.BatchedModel."
        )
    if (eos_id := max(eos_ids_of(model))) >= logits.size:
        raise ContractError(f"eos_id is {eos_id}, but step gives only {logits.size} logits.")
    structures = jax.tree.structure(state), jax.tree.structure(after)
    if len(set(structures)) > 1:
        raise ContractError(
            f"The state changes structure: init gives {structures[0]}, and step {structures[1]}. "
            "Have init give every part, if only as zeros."
        )
    for (name, old), new in zip(_named(state), jax.tree.leaves(after), strict=True):
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            raise ContractError(
                f"{name} changes from {old.dtype}{list(old.shape)} to {new.dtype}{list(new.shape)} "
                "in a step, but state must keep its shape and dtype. Have init give its full size "
                "and final dtype, and write into it with .at[position].set(...)."
            )
    return logits.size


def _run(model: StepModel, source: Any, tokens: np.ndarray, row: int) -> Float[np.ndarray, "n v"]:
    """The log-probabilities of each step."""
    memory, state = _init(model, source)
    logits, changes = [], []
    for position, token in enumerate(tokens):
        last, after = _step(model, memory, state, token, np.int32(position))
        logits.append(np.asarray(last, np.float32))
        changes.append(jax.device_get(_changes(state, after)))
        state = after
    for (name, _), steps in zip(_named(state), zip(*changes, strict=True), strict=True):
        for axis, changed in enumerate(zip(*steps, strict=True)):
            _check_room(np.array(changed), f"{name}, along axis {axis},")
    for position, last in enumerate(logits):
        if not np.isfinite(last.max()):
            raise ContractError(
                f"The largest logit is {last.max()} at position {position} of source {row}. Look "
                "for a softmax with everything masked, or a table of positions that is too short."
            )
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _check_room(changed: np.ndarray, name: str) -> None:
    """A cache fills one place a step. JAX drops or clamps a write past its end, with no error."""
    steps, size = changed.shape
    if not size or not changed[:, -1].any():
        return
    full = int(changed[:, -1].argmax())
    places = np.minimum(np.arange(steps) + size - 1 - full, size - 1)
    on_course = places[:, None] == np.arange(size)
    # A value may happen to equal the one that it replaces, so a few places may seem untouched.
    fills = not (changed & ~on_course).any() and changed[: full + 1].sum() > max(2, full // 2)
    if fills and full + 1 < steps:
        raise ContractError(
            f"{name} is a cache that is full after {full + 1} steps, but max_length is {steps}. "
            "JAX ignores writes past its end, so longer outputs would be silently wrong. Give it "
            "room for max_length steps: the with_max_length hook tells a model how many."
        )


def _check_same(log_probs: np.ndarray, other: np.ndarray, tolerance: float, row: int) -> None:
    differs = ~np.isclose(log_probs, other, rtol=0, atol=tolerance)
    if differs.any():
        position, token = np.argwhere(differs)[0]
        raise ContractError(
            f"Padding leaks: with other padding on source {row}, the log-probability of token "
            f"{token} at position {position} moves from {log_probs[position, token]:.4f} to "
            f"{other[position, token]:.4f}. Outputs would depend on their batch mates. Mask the "
            "padding wherever the source is attended to, averaged or scanned."
        )


@contextmanager
def _tracing(method: str) -> Iterator[None]:
    try:
        yield
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise ContractError(
            f"{method} needs the value of an array in Python, so it cannot be compiled. Use "
            "jnp.where for `if`, a mask for a slice of varying length, and jnp for numpy."
        ) from error


def _pair(result: Any, method: str, form: str) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ContractError(f"{method} must return a pair, {form}. Use None for a part it lacks.")
    return result[0], result[1]


def _named(state: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree.leaves_with_path(state)
    return [(f"state{jax.tree_util.keystr(path)}", leaf) for path, leaf in leaves]


_init = jax.jit(lambda model, source: model.init(source))
_step = jax.jit(lambda model, *arguments: model.step(*arguments))


@jax.jit
def _changes(before: Any, after: Any) -> list[list[jax.Array]]:
    """For each leaf and each of its axes, the places along it where anything differs."""

    def along_axes(differs: jax.Array) -> list[jax.Array]:
        axes = set(range(differs.ndim))
        return [differs.any(axis=tuple(axes - {axis})) for axis in sorted(axes)]

    pairs = zip(jax.tree.leaves(before), jax.tree.leaves(after), strict=True)
    return [along_axes(old != new) for old, new in pairs]
