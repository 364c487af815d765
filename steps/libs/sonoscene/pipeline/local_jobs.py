"""Running jobs on this machine."""

import multiprocessing
import os
import runpy
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sonoscene.forking import garbage_frozen
from sonoscene.pipeline import gpus
from sonoscene.pipeline.jobs import ENDED, POLL_SECONDS, Job, Waiting, job_environment

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CAN_FORK = sys.platform == "linux"
CHECK_SECONDS = 0.005


class Process(NamedTuple):
    job: Job
    pid: int
    status: Callable[[], int | None]  # None while it runs
    cards: str | None = None


class LocalLauncher(NamedTuple):
    nj: int
    # A forked step starts with the libraries loaded. Only our own scripts, on Linux, fork safely.
    fork: bool = False
    gpus: int = 0  # for each job
    max_jobs: int | None = None  # a limit that holds in place of nj, and lets jobs share cards

    def jobs_worth_making(self, nj: int) -> int:
        """Jobs that would wait for a card would each load their network anew."""
        groups = gpus.card_groups(self.gpus)
        return min(nj, self.max_jobs or len(groups)) if groups else nj

    def has_room(self, running: int, waiting: Sequence[Job], groups: Sequence[str]) -> bool:
        if self.max_jobs:
            return running < self.max_jobs
        if groups:
            return running < min(self.nj, len(groups))
        # Five folds on two cores end sooner if the last three share them.
        is_last = len(waiting) == 1 and waiting[0].is_step
        return running < self.nj + (is_last and self.nj == CORES > 1)

    def start(self, jobs: Sequence[Job]) -> Waiting:
        waiting, running = list(jobs), list[Process]()
        shown, groups = time.monotonic(), gpus.card_groups(self.gpus)
        try:
            while waiting or running:
                while waiting and self.has_room(len(running), waiting, groups):
                    taken = [process.cards for process in running]
                    cards = min(groups, key=taken.count, default=None)
                    running.append(self.start_one(waiting.pop(0), cards))
                time.sleep(CHECK_SECONDS)
                for process in [process for process in running if process.status() is not None]:
                    running.remove(process)
                    with process.job.log.open("a") as log:
                        print(ENDED.format(process.status()), file=log)
                    if process.status() and process.job.is_step:
                        waiting.clear()  # the step has failed, and a rerun takes up the rest
                if time.monotonic() - shown > POLL_SECONDS:
                    shown = time.monotonic()
                    yield
        finally:
            if running:
                stop_process_trees(process.pid for process in running)

    def start_one(self, job: Job, cards: str | None) -> Process:
        job.log.write_text(f"# {shlex.join(job.command)}\n", errors="surrogateescape")
        if self.fork and job.is_step and not cards:
            forked = multiprocessing.get_context("fork").Process(target=run_step, args=(job,))
            with garbage_frozen():
                forked.start()
            return Process(job, forked.pid or 0, lambda: forked.exitcode)
        with job.log.open("a") as log:
            started = subprocess.Popen(
                job.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | job_environment() | ({gpus.VISIBLE: cards} if cards else {}),
            )
        return Process(job, started.pid, started.poll, cards)


def run_step(job: Job) -> None:
    with job.log.open("a") as log, open(os.devnull) as nothing:
        for descriptor, file in enumerate([nothing, log, log]):
            os.dup2(file.fileno(), descriptor)
    sys.argv = job.command[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")


def call_with_children(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run a command to its end. An interruption stops it, and all that it has started."""
    process = subprocess.Popen(command, env=environment)
    try:
        return process.wait()
    finally:
        if process.returncode is None:
            stop_process_trees([process.pid], grace_seconds=10)


def stop_process_trees(pids: Iterable[int], grace_seconds: float = 3) -> None:
    """End these processes, and all that they have started."""
    import psutil

    processes = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes += [root := psutil.Process(pid), *root.children(recursive=True)]
    for action in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                action(process)
        processes = psutil.wait_procs(processes, grace_seconds)[1]
