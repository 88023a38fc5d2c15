"""Where training runs. It is set around a whole `learn` or `teach`, so that no method needs to pass it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DEVICE = ContextVar("device", default="cpu")


@contextmanager
def training_on(device: str) -> Iterator[None]:
    before = DEVICE.set(device)
    try:
        yield
    finally:
        DEVICE.reset(before)
