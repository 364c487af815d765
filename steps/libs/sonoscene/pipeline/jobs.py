"""Jobs, and waiting for them.

Wherever it runs, a job's log starts with its command line and ends with its exit status.
"""

import os
import re
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from sonoscene import registry
from sonoscene.errors import InputError
from sonoscene.fetching import weights_folder
from sonoscene.paths import PACKAGE, RECIPES
from sonoscene.progress import progress

ENDED = "# Ended (code {})"
POLL_SECONDS = 0.5
TAIL_BYTES, TAIL_LINES = 8192, 12

Waiting = Generator[None, None, None]


class Job(NamedTuple):
    command: list[str]
    log: Path

    @property
    def is_step(self) -> bool:
        return self.command[0] == sys.executable

    def tail(self) -> list[str]:
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            return file.read().decode(errors="replace").strip().splitlines()[-TAIL_LINES:]
        return []

    def status(self) -> int | None:
        ended = re.search(r"# Ended \(code (-?\d+)\)$", "".join(self.tail()[-1:]))
        return int(ended[1]) if ended else None

    def last_message(self) -> str:
        said = [line for line in self.tail() if not line.startswith("#")]
        return said[-1].partition(": ")[2][:60] if said else ""


class Launcher(Protocol):
    def start(self, jobs: Sequence[Job]) -> Waiting:
        """Run the jobs, yielding now and then. Closing the generator stops them."""


def step_job(script: str, arguments: Sequence[object], log: Path) -> Job:
    return Job([sys.executable, str(RECIPES / "steps" / script), *map(str, arguments)], log)


def job_environment() -> dict[str, str]:
    """The variables by which a job finds this library and the same plug-ins and weights."""
    search_path = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    plugins = map(str, registry.plugin_files().values())
    return {
        "PYTHONPATH": ":".join(search_path),
        registry.PLUGINS_VARIABLE: ":".join(plugins),
        "SONOSCENE_WEIGHTS": str(weights_folder()),
    }


def run(
    jobs: Sequence[Job],
    launcher: Launcher,
    label: str,
    share_done: Callable[[], float] | None = None,
) -> None:
    """Run jobs to their end. Raise with the end of a log if one fails."""
    for job in jobs:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.unlink(missing_ok=True)
    unfinished = list(jobs)
    with progress(label, total=1) as bar, closing(launcher.start(jobs)) as waiting:
        for _ in waiting:
            unfinished = [job for job in unfinished if job.status() is None]
            bar.set_postfix_str(unfinished[0].last_message() if unfinished else "", refresh=False)
            done = share_done() if share_done else 1 - len(unfinished) / len(jobs)
            bar.update(done - bar.n)
        failed = [job for job in jobs if job.status() != 0]
        bar.set_postfix_str("", refresh=False)
        bar.update(0 if failed else 1 - bar.n)
    if failed:
        first = min(failed, key=lambda job: (job.status() is None, not job.log.exists()))
        ending = "\n  ".join(first.tail() or ["(nothing: the job did not start)"])
        raise InputError(
            f"{len(failed)} of {len(jobs)} jobs did not finish. {first.log} ends:\n  {ending}"
        )
