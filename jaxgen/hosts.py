"""What hosts say to each other under `jax.distributed`. On one host, all of it is a plain call.

Every host runs the same program. The first one leads: it alone reads the clock and decides what
is saved, so hosts cannot disagree. What travels is data and never code: arrays, bytes and JSON's
kinds of value, with lists in place of tuples.
"""

import contextvars
import functools
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxgen.errors import InputError

_others_wait = contextvars.ContextVar("others_wait", default=False)


def number() -> int:
    """This host's. On a TPU pod it may be another after a restart."""
    return jax.process_index()


def is_leader() -> bool:
    return number() == 0


def on_leader[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Runs on the first host alone. Every host gets its result, or the error that it raised."""

    @functools.wraps(function)
    def led(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        call = functools.partial(function, *arguments, **options)
        if _is_alone():
            return call()
        return _result(broadcast(_outcome(call) if is_leader() else None))

    return led


def on_each[Result](call: Callable[[], Result]) -> list[Result]:
    """Runs on each host by itself. Every host gets all the results, or the first error."""
    if _is_alone():
        return [call()]
    outcomes = enumerate(gather(_outcome(call)))
    return [_result(outcome, f"On host {host}: ") for host, outcome in outcomes]


def is_keeper(folder: Path) -> bool:
    """Whether this host is the first of those that see its `folder`, and so the one to write it."""
    if _is_alone():
        return True
    marks = [folder / f".host-{name}" for name in gather(uuid.uuid4().hex)]

    def leave_mark() -> None:
        folder.mkdir(parents=True, exist_ok=True)
        marks[number()].touch()

    try:
        on_each(leave_mark)
        return on_each(lambda: not any(map(Path.exists, marks[: number()])))[number()]
    finally:
        if marks[number()].exists():
            marks[number()].unlink()


def own_share(count: int) -> range:
    """Which of so many items are this host's to work on.

    With too few to go round it repeats the first, because `merge` needs a tree from each host.
    """
    if _is_alone():
        return range(count)
    return range(jax.process_index(), count, jax.process_count()) or range(count)[:1]


def merge[Result](own: dict[int, Result]) -> dict[int, Result]:
    """The pytrees of every host, by item. They are all of one structure, so only leaves travel."""
    if _is_alone() or not own:
        return own
    structure: Any = jax.tree.structure(next(iter(own.values())))
    shares: list[Any] = gather([[item, jax.tree.leaves(tree)] for item, tree in own.items()])
    return {item: structure.unflatten(leaves) for share in shares for item, leaves in share}


def gather[Result](value: Result) -> list[Result]:
    """Every host's value, on every host."""
    if _is_alone():
        return [value]
    return list(map(_unpack, multihost_utils.process_allgather(_pack(value))))


def broadcast(value: Any, source: int = 0) -> Any:
    """The value of one host, on every host."""
    if _is_alone():
        return value
    is_source = number() == source
    words = _pack(value if is_source else None)
    return _unpack(multihost_utils.broadcast_one_to_all(words, is_source=is_source))


def _outcome(call: Callable[[], Any]) -> dict[str, Any]:
    token = _others_wait.set(True)
    try:
        return {"result": call()}
    except InputError as error:
        return {"refusal": str(error)}
    except OSError as error:
        file = error.filename and str(error.filename)
        return {"failure": [error.errno, error.strerror or str(error), file]}
    finally:
        _others_wait.reset(token)


def _result(outcome: dict[str, Any], where: str = "") -> Any:
    if "refusal" in outcome:
        raise InputError(where + outcome["refusal"])
    if "failure" in outcome:
        raise OSError(*outcome["failure"])
    return outcome["result"]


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
