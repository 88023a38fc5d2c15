"""Makes an iterator's items in another thread."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress


def read_ahead[T](items: Iterator[T], depth: int) -> Generator[T]:
    """The same items, made in another thread up to `depth` ahead of their use."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                if stop.is_set():
                    return
                ready.put((item,))
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message[0]
    finally:
        # The file may be closed only when the thread has left the decoder.
        stop.set()
        while thread.is_alive():
            with suppress(queue.Empty):
                ready.get_nowait()
            thread.join(0.005)
