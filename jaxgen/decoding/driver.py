"""The one loop that runs every decoder over a batch.

Examples are searched side by side in slots. When one is done, its result is written out and its
slot goes to the next that waits. Both moves touch that slot alone, so the memory and state of the
others are never masked or copied. A CPU makes these moves one slot at a time. One loop iteration
for each slot is too slow on an accelerator, so it makes them for many slots at once.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jaxgen.decoding import platforms
from jaxgen.decoding.arrays import put, take
from jaxgen.decoding.model import StepModel, sized
from jaxgen.decoding.part import DecodingError, Part, integer
from jaxgen.decoding.processors.base import Example
from jaxgen.decoding.task import Encoded, Task

if TYPE_CHECKING:
    from jaxgen.decoding.decoder import Decoder

_REFILLS = 16  # An accelerator refills a sixteenth of its slots at a time.


class SourceBatch(Part):
    """The arguments of `decode`, checked and with their defaults filled in."""

    model: StepModel
    sources: Any
    ids: Int[Array, " batch"]
    limits: Int[Array, " batch"]
    key: PRNGKeyArray | None = None
    slots: int | None = integer(default=None)
    encodings: Any = None


class _Slots(NamedTuple):
    busy: Bool[Array, " slots"]
    row: Int[Array, " slots"]
    encoded: Encoded
    search: Any


def drive(decoder: "Decoder", batch: SourceBatch, given: Any = None) -> Any:
    """What `decoder.finish` gives for each example, stacked; zeros for filler rows.

    `given` is any pytree with a leading batch axis. Each example finds its row in `task.given`.
    """
    driver = _Driver(decoder, batch, given)
    if batch.slots is None or batch.slots >= batch.limits.size:
        return driver.all_at_once()
    return driver.with_refills(batch.slots)


class _Driver:
    def __init__(self, decoder: "Decoder", batch: SourceBatch, given: Any) -> None:
        if decoder.max_length is None:
            raise DecodingError(f"{type(decoder).__name__} needs max_length to size its buffers.")
        self.decoder, self.batch = decoder, batch
        self.max_length = decoder.max_length
        self.model = sized(batch.model, self.max_length)
        self.size = batch.limits.size
        self.one_by_one = platforms.current().cheap_loops
        # Each of these is first called for its shapes alone; jit saves tracing it again.
        self.encode = jax.jit(jax.vmap(self._encode))
        self.inputs = batch.sources, batch.encodings, batch.ids, batch.limits, given
        self.start = jax.jit(self._on_task(decoder.start))
        self.finish = jax.jit(self._on_task(decoder.finish))

    def all_at_once(self) -> Any:
        rows = jnp.arange(self.size, dtype=jnp.int32)
        encoded = self.encode(rows, self.inputs)
        slots = _Slots(self.batch.limits > 0, rows, encoded, jax.vmap(self.start)(encoded))
        carry = slots, self._no_results(slots)
        return jax.lax.while_loop(lambda carry: carry[0].busy.any(), self._step, carry)[1]

    def with_refills(self, width: int) -> Any:
        """Sources are encoded `width` at a time, as they are needed, and wait for a free slot."""
        is_real = self.batch.limits > 0
        count = is_real.sum(dtype=jnp.int32)
        (queue,) = jnp.nonzero(is_real, size=self.size)
        refill = 1 if self.one_by_one else -(-width // _REFILLS)

        def serve_group(carry: tuple) -> tuple:
            first = carry[0]
            last = jnp.minimum(first + width, count)
            rows = queue[jnp.minimum(first + jnp.arange(width), last - 1)].astype(jnp.int32)
            waiting = self.encode(rows, take(self.inputs, rows))

            def can_admit(carry: tuple) -> Array:
                admitted, slots = carry
                has_room = (~slots.busy).sum() >= jnp.minimum(refill, last - admitted)
                return (admitted < last) & has_room

            def admit_one(carry: tuple) -> tuple:
                admitted, slots = carry
                row, encoded = take((rows, waiting), admitted - first)
                new = _Slots(jnp.array(True), row, encoded, self.start(encoded))
                return admitted + 1, put(slots, jnp.argmin(slots.busy), new)

            def admit_many(carry: tuple) -> tuple:
                admitted, slots = carry
                turns = admitted + jnp.arange(refill)
                row, encoded = take((rows, waiting), jnp.minimum(turns, last - 1) - first)
                new = _Slots(jnp.ones(refill, bool), row, encoded, jax.vmap(self.start)(encoded))
                (free,) = jnp.nonzero(~slots.busy, size=refill)
                places = jnp.where(turns < last, free, width)  # A place past the end is dropped.
                return jnp.minimum(admitted + refill, last), put(slots, places, new)

            def has_work(carry: tuple) -> Array:
                admitted, slots, _ = carry
                return (admitted < last) | ((last == count) & slots.busy.any())

            def work(carry: tuple) -> tuple:
                admit = admit_one if refill == 1 else admit_many
                admitted, slots = jax.lax.while_loop(can_admit, admit, carry[:2])
                return admitted, *self._step((slots, carry[2]))

            return jax.lax.while_loop(has_work, work, carry)

        rows = jnp.zeros(width, jnp.int32)
        encoded = _zeros(self.encode.eval_shape(rows, take(self.inputs, rows)))
        search = _zeros(self.start.eval_shape(take(encoded, 0)), width)
        slots = _Slots(jnp.zeros(width, bool), rows, encoded, search)
        carry = jnp.int32(0), slots, self._no_results(slots)
        return jax.lax.while_loop(lambda carry: carry[0] < count, serve_group, carry)[2]

    def _step(self, carry: tuple[_Slots, Any]) -> tuple[_Slots, Any]:
        """Advance every slot, then write out the results of those that are done, and free them."""
        slots, results = carry
        search = jax.vmap(self._on_task(self.decoder.advance))(slots.encoded, slots.search)
        done = slots.busy & jax.vmap(self._on_task(self.decoder.done))(slots.encoded, search)

        def write_one(carry: tuple) -> tuple:
            pending, results = carry
            slot = jnp.argmax(pending)
            result = self.finish(*take((slots.encoded, search), slot))
            return pending.at[slot].set(False), put(results, slots.row[slot], result)

        if self.one_by_one:
            _, results = jax.lax.while_loop(lambda c: c[0].any(), write_one, (done, results))
        else:
            rows = jnp.where(done, slots.row, self.size)
            results = put(results, rows, jax.vmap(self.finish)(slots.encoded, search))
        return slots._replace(busy=slots.busy & ~done, search=search), results

    def _encode(self, row: Int[Array, ""], inputs: tuple) -> Encoded:
        source, encoding, id_, limit, given = inputs
        example = Example(source, row, id_, limit, self.max_length, self.size)
        encoded = Encoded.of(self.model, self.decoder.processors, example, given)
        if encoding is None:
            return encoded
        # The compiler drops the work that this replaces.
        return encoded._replace(memory=self.model.memory_of(source, encoding))  # type: ignore[attr-defined]

    def _on_task(self, method: Callable) -> Callable:
        """A decoder's method, taking only what differs between examples in place of the task."""
        shared = self.model, self.decoder.processors, self.decoder.objective, self.max_length
        return lambda encoded, *search: method(Task(*shared, self.batch.key, encoded), *search)

    def _no_results(self, slots: _Slots) -> Any:
        return _zeros(self.finish.eval_shape(*take((slots.encoded, slots.search), 0)), self.size)


def _zeros(shapes: Any, *leading: int) -> Any:
    return jax.tree.map(lambda leaf: jnp.zeros((*leading, *leaf.shape), leaf.dtype), shapes)
