"""What hosts say to each other under `jax.distributed`. On one host, all of it is a plain call.

Every host runs the same program. The first one leads: it alone reads the clock and writes files,
so hosts cannot disagree, and need no shared disk. What travels is data and never code: arrays,
bytes and JSON's kinds of value, with lists in place of tuples.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxgen.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_others_wait = contextvars.ContextVar("others_wait", default=False)


def is_leader() -> bool:
    return jax.process_index() == 0


def on_leader(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Runs on the first host alone. Every host gets its result, or the error that it raised."""

    @functools.wraps(function)
    def led(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if _is_alone():
            return function(*arguments, **options)
        outcome: Any = None
        if is_leader():
            token = _others_wait.set(True)
            try:
                outcome = {"result": function(*arguments, **options)}
            except InputError as error:
                outcome = {"refusal": str(error)}
            except OSError as error:
                file = error.filename and str(error.filename)
                outcome = {"failure": [error.errno, error.strerror or str(error), file]}
            finally:
                _others_wait.reset(token)
        outcome = _unpack(multihost_utils.broadcast_one_to_all(_pack(outcome)))
        if "refusal" in outcome:
            raise InputError(outcome["refusal"])
        if "failure" in outcome:
            raise OSError(*outcome["failure"])
        return outcome["result"]

    return led


def own_share(count: int) -> range:
    """Which of so many items are this host's to work on.

    With too few to go round it repeats the first, because `merge` needs a tree from each host.
    """
    if _is_alone():
        return range(count)
    return range(jax.process_index(), count, jax.process_count()) or range(count)[:1]


def merge(own: dict[int, Result]) -> dict[int, Result]:
    """The pytrees of every host, by item. They are all of one structure, so only leaves travel."""
    if _is_alone() or not own:
        return own
    structure: Any = jax.tree.structure(next(iter(own.values())))
    shares: list[Any] = gather([[item, jax.tree.leaves(tree)] for item, tree in own.items()])
    return {item: structure.unflatten(leaves) for share in shares for item, leaves in share}


def gather(value: Result) -> list[Result]:
    """Every host's value, on every host."""
    if _is_alone():
        return [value]
    return list(map(_unpack, multihost_utils.process_allgather(_pack(value))))


def _is_alone() -> bool:
    return jax.process_count() == 1 or _others_wait.get()


def _pack(value: Any) -> np.ndarray:
    """The same size on every host, and a power of two, because each size is compiled."""
    from flax import serialization  # Slow to import, and one host has no use for it.

    data = serialization.msgpack_serialize(value)
    data = len(data).to_bytes(8) + data
    words = int(multihost_utils.process_allgather(np.int32(len(data) // 4 + 1)).max())
    return np.frombuffer(data.ljust(4 << max(8, words.bit_length()), b"\0"), np.int32)


def _unpack(words: np.ndarray) -> Any:
    from flax import serialization

    data = words.tobytes()
    return serialization.msgpack_restore(data[8 : 8 + int.from_bytes(data[:8])])
