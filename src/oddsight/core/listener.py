"""How long jobs tell their caller what is going on."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Listener:
    """Silent, except that skipped input becomes a Python warning."""

    def inform(self, message: str) -> None:
        """Something worth seeing as it happens, such as the grouping into cameras."""

    def caution(self, message: str) -> None:
        """Input was used, but not all of it, or not as the user may expect."""
        warnings.warn(message, stacklevel=2)

    def reject(self, message: str) -> None:
        """One input of several could not be used at all."""
        warnings.warn(message, stacklevel=2)

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Callable[[float], None]]:
        """Give a function to call with the amount done so far."""
        yield lambda done: None
