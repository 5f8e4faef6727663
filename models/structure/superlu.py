"""SuperLU's factors, made and freed by a thread that outlives their use.

SciPy books their memory to the thread that made them. Dropped by any other thread, they are never freed. And if that
thread is a daemon which still has some at exit, SciPy leaves an exception pending, and the process exits with code 120.
Requests come on such threads, and share their models. So one thread factorises for them all, and is joined before exit.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from scipy.sparse.linalg import SuperLU


class _Keeper:
    """Holds a reference to all that it has made, so that the last one is dropped on its own thread."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.thread = ThreadPoolExecutor(1, "superlu")
        self.made: list[object] = []

    def make(self, factorise: Callable[[], SuperLU]) -> SuperLU:
        self._drop_unused()
        self.made.append(factors := factorise())
        return factors

    def _drop_unused(self) -> None:
        # SuperLU takes no weak references. The added object shows the count of one that only the list holds.
        self.made.append(object())
        *counts, unused = map(sys.getrefcount, self.made)
        self.made = [each for each, count in zip(self.made, counts, strict=False) if count > unused]


_keeper = _Keeper()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keeper.reset)


def on_lasting_thread(factorise: Callable[[], SuperLU]) -> SuperLU:
    """Return the factors, which any thread may use and drop."""
    if threading.current_thread() is threading.main_thread():
        return factorise()
    return _keeper.thread.submit(_keeper.make, factorise).result()
