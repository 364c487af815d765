"""A progress bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

BYTES = {"unit": "B", "unit_scale": True, "bar_format": None}


class Bar(tqdm):
    monitor_interval = 0  # tqdm's thread must not be running when jobs are forked


def progress(label: str, total: float, **options: Any) -> tqdm:
    seconds = 0.5 if sys.stderr.isatty() else 30
    options.setdefault("bar_format", "{l_bar}{bar:12}| {elapsed}<{remaining}{postfix}")
    return Bar(
        desc=label,
        total=total,
        mininterval=seconds,
        delay=seconds,
        miniters=0,
        smoothing=0,
        dynamic_ncols=True,
        **options,
    )


def in_threads(
    function: Callable[[Item], Result], items: Collection[Item], workers: int, label: str
) -> list[Result]:
    """Map with a progress bar. An error or Ctrl-C drops the items that have not begun."""
    pool, results = ThreadPoolExecutor(workers), []
    try:
        with progress(label, len(items)) as bar:
            for result in pool.map(function, items):
                results.append(result)
                bar.update()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return results
