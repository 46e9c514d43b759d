"""Python reads the next lines, and writes the last ones, while an accelerator searches."""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import jax

from jaxgen.decoding import platforms


def overlapped[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map`, with `work` on a thread that runs one item ahead. `items` stay on the caller's."""
    platform = platforms.current()
    # A CPU has no idle core to gain, and hosts must all exchange their results in one order.
    if platform.is_host or jax.process_count() > 1:
        yield from map(work, items)
        return

    def run(item: Item) -> Result:
        with platforms.using(platform):
            return work(item)

    def start() -> Iterator[Future]:
        try:
            for item in items:
                yield pool.submit(contextvars.copy_context().run, run, item)
        except Exception as error:  # It waits its turn, so that earlier results are not lost.
            failed: Future = Future()
            failed.set_exception(error)
            yield failed

    with ThreadPoolExecutor(1) as pool:
        waiting: list[Future] = []
        for future in start():
            waiting.append(future)
            if len(waiting) > 1:
                yield waiting.pop(0).result()
        yield from map(Future.result, waiting)
