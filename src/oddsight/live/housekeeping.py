"""What a process needs from Linux in order to run for months. Elsewhere these do nothing."""

import ctypes
import os
import sys
import threading
from contextlib import suppress


def yield_to_analysis() -> None:
    """Lower the priority of this thread, and of those that it starts."""
    if sys.platform == "linux":
        with suppress(PermissionError):  # It is lower already.
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


def return_free_memory() -> None:
    """glibc keeps what each thread has freed, which over months looks like a leak."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no such function, and no such habit.
            ctypes.CDLL(None).malloc_trim(0)
