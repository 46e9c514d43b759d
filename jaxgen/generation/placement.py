"""Where a model's weights lie: whole on each device, or in shards over a mesh of them."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgen.console import log
from jaxgen.decoding import platforms
from jaxgen.decoding.model import first_step_shapes
from jaxgen.errors import InputError, argument

_SHARE_FOR_WEIGHTS = 0.8  # of a device's memory; searches need the rest
_AFTER_A_SPLIT = "attention/output/", "feedforward/down/"


def on_host() -> AbstractContextManager:
    """Arrays that are made under this stay in the host's memory, until they are `placed`."""
    try:
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
        return nullcontext()


def placed[Model](model: Model, shard: bool | None = None) -> Model:
    """The model on this host's devices. By default it is sharded only if one cannot hold it."""
    platform, devices = platforms.current(), jax.local_devices()
    size, room = _bytes(model), platform.device_bytes or sys.maxsize
    shard = len(devices) > 1 and (size > _SHARE_FOR_WEIGHTS * room if shard is None else shard)
    if size > (room := room * len(devices) if shard else room):
        raise InputError(
            f"The weights take {size / 1e9:.3g} GB, and there is room for {room / 1e9:.3g} GB on "
            f"{'the devices' if shard else 'a device'}. Use a lower {argument('precision')}, or "
            "shard the model over more devices."
        )
    if platform.is_host and not shard:
        return model
    if shard:
        log.info("Sharding %.3g GB of weights over %d devices.", size / 1e9, len(devices))
    mesh, moved = Mesh(np.array(devices), ["model"]), {}

    def move(path: tuple, weight: Any) -> Any:
        if isinstance(weight, jax.Array) and id(weight) not in moved:  # Tied weights stay one.
            sharding = NamedSharding(mesh, _split(path, weight.shape, mesh.size)) if shard else None
            moved[id(weight)] = jax.device_put(np.asarray(weight), sharding)
        return moved.get(id(weight), weight)

    return jax.tree.map_with_path(move, model)


def _split(path: tuple, shape: tuple[int, ...], count: int) -> PartitionSpec:
    """As in Megatron-LM, a block's first matrix splits by its outputs, and its last by its inputs.

    The compiler works out what the devices must then exchange.
    """
    name = jax.tree_util.keystr(path, simple=True, separator="/")
    axes = (0, 1) if any(part in name for part in _AFTER_A_SPLIT) else (1, 0)
    even = [axis for axis in axes if len(shape) == 2 and shape[axis] % count == 0]
    return PartitionSpec(*[None] * even[0], "model") if even else PartitionSpec()


class Placement:
    """Where a model's searches run. One that is sharded, or tied to a device, stays there."""

    def __init__(self, model: Any) -> None:
        fixed = [leaf for leaf in jax.tree.leaves(model) if getattr(leaf, "committed", False)]
        self._shards = max((len(leaf.devices()) for leaf in fixed), default=1)
        self.is_sharded = self._shards > 1
        self.devices = [None] if fixed or jax.local_device_count() == 1 else jax.local_devices()
        self._model, self._copies, self._lock = model, {None: model}, threading.Lock()

    def model_on(self, device: Any) -> Any:
        """Each device gets its copy once."""
        with self._lock:
            if device not in self._copies:
                self._copies[device] = jax.device_put(self._model, device)
        return self._copies[device]

    def fitting(self, rows: int, length: int, max_length: int) -> int:
        """A cautious estimate of how many searches fit beside the weights."""
        if not (room := platforms.current().device_bytes):
            return sys.maxsize
        memory, state, logits = map(_bytes, first_step_shapes(self._model, length, max_length))
        # Reading a source takes several times its memory, and a step several arrays of scores.
        search = 8 * memory + rows * (2 * state + 6 * logits)
        free = room - _bytes(self._model) // self._shards
        return max(1, free // (2 * search))  # Two chunks are under way at a time.


def _bytes(tree: Any) -> int:
    arrays = {id(leaf): leaf for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype")}
    return sum(leaf.size * leaf.dtype.itemsize for leaf in arrays.values())
