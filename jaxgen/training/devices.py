"""Data parallelism: every device holds all the weights, and takes a share of each batch's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxgen.data.batches import PairBatch

_WHOLE = PartitionSpec()
_BY_ROWS = PartitionSpec(None, "rows")  # The first axis is the pack's.


@dataclass(frozen=True)
class Devices:
    """With no mesh, the default device alone."""

    mesh: Mesh | None = None

    @classmethod
    def all(cls) -> "Devices":
        """Those of every host."""
        # `jax.make_mesh` would refuse the devices of several machines.
        devices = np.array(jax.devices())
        return cls(Mesh(devices, ("rows",), (AxisType.Auto,)) if devices.size > 1 else None)

    def replicate(self, arrays: Any) -> Any:
        return self._place(arrays, _WHOLE) if self.mesh else jax.device_put(arrays)

    def split(self, batch: PairBatch) -> PairBatch:
        """Every host passes the whole batch. Filler rows, which have no loss, make it divide."""
        if not self.mesh:
            return batch
        filler = (0, 0), (0, -batch.source.shape[1] % self.mesh.size), (0, 0)
        return self._place(
            PairBatch(*(np.pad(part, filler[: part.ndim]) for part in batch)), _BY_ROWS
        )

    def summed(self, function: Callable[[Any, PairBatch, Any], Any]) -> Callable[..., Any]:
        """A function of weights, a batch and rates, summed over the devices' shares of the batch.

        The one sum comes at the end. Left to the compiler, it may land inside an LSTM's scan.
        """
        if not self.mesh:
            return function
        return jax.shard_map(
            lambda *arguments: jax.lax.psum(function(*arguments), "rows"),
            mesh=self.mesh,
            in_specs=(_WHOLE, _BY_ROWS, _WHOLE),
            out_specs=_WHOLE,
            check_vma=False,
        )

    def _place(self, arrays: Any, layout: PartitionSpec) -> Any:
        assert self.mesh
        sharding = NamedSharding(self.mesh, layout)
        return jax.tree.map(
            lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__),
            arrays,
        )
