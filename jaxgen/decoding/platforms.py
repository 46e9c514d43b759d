"""Each choice that differs between a CPU and an accelerator, in one value.

A model's `step` has no argument for it, so it travels as `jax.default_device` does, and is part of
the key of every `jit`. Under `with using(ACCELERATOR)`, a CPU runs an accelerator's programs.
"""

import dataclasses
import functools
from contextlib import AbstractContextManager

import jax
from numpy._core._multiarray_umath import __cpu_features__


@dataclasses.dataclass(frozen=True, kw_only=True)
class Platform:
    """What the devices are good at.

    Attributes:
        is_host: Python and the programs share their cores and their memory.
        cheap_loops: One more iteration of a loop costs less than work on idle rows or padding.
        ordered_scatter: The gradient of a gather is summed in a fixed order.
        fast_bfloat16: Products of bfloat16 operands, summed in float32, beat those of float32.
        device_bytes: The memory of one device, if each has its own.
    """

    name: str
    is_host: bool
    cheap_loops: bool
    ordered_scatter: bool
    fast_bfloat16: bool
    device_bytes: int | None = None


CPU = Platform(
    name="cpu",
    is_host=True,
    cheap_loops=True,
    ordered_scatter=True,
    fast_bfloat16=__cpu_features__.get("AVX512BF16", False),  # Every CPU with AMX has this too.
)
ACCELERATOR = Platform(
    name="accelerator", is_host=False, cheap_loops=False, ordered_scatter=False, fast_bfloat16=True
)

_chosen = jax.make_user_context()


def current() -> Platform:
    """That of JAX's devices, unless this thread is `using` another."""
    return _chosen.value or _detected()


def using(platform: Platform) -> AbstractContextManager:
    """Chooses a platform for this thread. A thread that it starts must choose again."""
    return _chosen(None if platform == _detected() else platform)  # One key, so one program.


@functools.cache
def _detected() -> Platform:
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return CPU
    memory = (device.memory_stats() or {}).get("bytes_limit")
    return dataclasses.replace(ACCELERATOR, name=device.platform, device_bytes=memory)
