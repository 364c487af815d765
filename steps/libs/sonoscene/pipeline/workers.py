"""Mapping a function over several cores, in order, for results that a program waits for."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import threadpool_limits

from sonoscene.errors import InputError
from sonoscene.forking import fork_safe_lock, garbage_frozen
from sonoscene.pipeline.local_jobs import CORES

Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 8  # items for each worker that may be under way, so that a slow one stalls no other
THREADS = min(CORES, 4)  # more would mostly wait for Python's lock
THREADS_IN_USE = fork_safe_lock()  # two callers would restore each other's limits

forked_function: Callable[[Any], Any]  # in a forked worker


class Workers(NamedTuple):
    number: int
    fork: bool = False  # faster than threads, but only our own scripts, on Linux, may

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        items = iter(items)
        first = list(islice(items, self.number))
        if len(first) < 2:
            yield from map(function, chain(first, items))
            return
        mapping = map_in_processes if self.fork else map_in_threads
        yield from mapping(function, chain(first, items), len(first))


def map_in_threads(
    function: Callable[[Item], Result], items: Iterator[Item], count: int
) -> Iterator[Result]:
    """A batch at a time, since BLAS must have one thread meanwhile, and its own again after."""
    while batch := list(islice(items, AHEAD * count)):
        with THREADS_IN_USE, threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as pool:
            results = list(pool.map(function, batch))
        yield from results


def map_in_processes(
    function: Callable[[Item], Result], items: Iterator[Item], count: int
) -> Iterator[Result]:
    """The workers inherit the function, and with it a model, which is thus never pickled."""
    context, pending = multiprocessing.get_context("fork"), deque[Future]()
    pool = ProcessPoolExecutor(count, context, start_worker, (function,))
    try:
        for item in items:
            with garbage_frozen():
                pending.append(pool.submit(call_forked, item))
            if len(pending) > AHEAD * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise InputError("a worker was killed, perhaps for lack of memory; lower --nj") from None
    finally:
        for worker in context.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def start_worker(function: Callable[[Any], Any]) -> None:
    global forked_function
    forked_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()


def end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def call_forked(item: object) -> object:
    return forked_function(item)
