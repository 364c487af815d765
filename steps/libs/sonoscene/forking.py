"""What keeps a forked process from waiting for threads that it lacks."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def garbage_frozen() -> Iterator[None]:
    """A fork must not collect our garbage: freeing a decoder waits for threads that it lacks."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def fork_safe_lock() -> threading.Lock:
    """A lock that is free in a fork, even if another thread held it at that moment."""
    lock = threading.Lock()

    def free() -> None:
        if lock.locked():
            lock.release()

    os.register_at_fork(after_in_child=free)
    return lock
