"""Running jobs on Slurm, or through one of Kaldi's launchers."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sonoscene.errors import require
from sonoscene.fetching import size_of
from sonoscene.pipeline.jobs import ENDED, POLL_SECONDS, TAIL_BYTES, Job, Waiting, job_environment
from sonoscene.pipeline.local_jobs import stop_process_trees

MAX_OUTAGE_SECONDS = 1800  # of a controller that does not answer
LATE_LOG_SECONDS = 70  # by which a shared file system may show a log's end late


def write_scripts(jobs: Sequence[Job]) -> Path:
    """A folder beside the first log, which the other machines see too, with N.sh for job N."""
    # Kaldi's launchers turn "/log/q" in a path into "/q", so the name must not start with a q.
    folder = Path(tempfile.mkdtemp(prefix="jobs.", dir=jobs[0].log.parent)).absolute()
    variables = shlex.join(f"{name}={value}" for name, value in job_environment().items())
    for number, job in enumerate(jobs, 1):
        line = shlex.join(job.command)
        (folder / f"{number}.sh").write_text(
            f"cd {shlex.quote(os.getcwd())} || exit\n"
            f"export {variables}\n"
            f"exec >{shlex.quote(str(job.log))} 2>&1\n"
            f"printf '# %s\\n' {shlex.quote(line)}\n"
            f"{line}\n"
            f'status=$?; echo "{ENDED.format("$status")}"; exit $status\n',
            encoding="utf-8",
        )
    return folder


def clear_scripts(jobs: Sequence[Job], folder: Path) -> None:
    """Keep what the queue said about each job that it ended, such as a time or memory limit."""
    for number, job in enumerate(jobs, 1):
        # Kaldi's launchers keep one log of their own for the whole array, in q/.
        for said in (
            [folder / f"job.{number}.log", *folder.glob("q/*.log")] if job.status() != 0 else ()
        ):
            with suppress(FileNotFoundError), job.log.open("ab") as log:
                log.write(said.read_bytes()[-TAIL_BYTES:])
    shutil.rmtree(folder, ignore_errors=True)


class KaldiLauncher(NamedTuple):
    command: tuple[str, ...]  # such as queue.pl, with its options

    def start(self, jobs: Sequence[Job]) -> Waiting:
        place = str(jobs[0].log.parent.absolute())
        require(
            shlex.quote(place) == place and "JOB" not in place,
            f"{self.command[0]} cannot take the path {place}, for a space, a special character or "
            "the word JOB in it; move the directory, or use run.py or slurm.py",
        )
        folder = write_scripts(jobs)
        array = [f"JOB=1:{len(jobs)}", f"{folder}/job.JOB.log", "bash", f"{folder}/JOB.sh"]
        process = subprocess.Popen([*self.command, *array])
        try:
            while process.poll() is None:
                time.sleep(POLL_SECONDS / 5)
                yield
        finally:
            if process.poll() is None:
                stop_process_trees([process.pid])
            clear_scripts(jobs, folder)


class SlurmLauncher(NamedTuple):
    requests: tuple[str, ...]  # sbatch's options
    max_jobs: int | None

    def start(self, jobs: Sequence[Job]) -> Waiting:
        folder = write_scripts(jobs)
        name = f"sonoscene-{folder.name}"
        limit = f"%{self.max_jobs}" if self.max_jobs else ""
        submit = [
            "sbatch",
            "--parsable",
            f"--job-name={name}",
            f"--array=1-{len(jobs)}{limit}",
            f"--chdir={folder}",
            "--output=job.%a.log",
            '--wrap=bash "$SLURM_ARRAY_TASK_ID.sh"',
            *self.requests,
        ]
        # By name, the jobs can be cancelled even if the interruption comes while sbatch is running.
        ours = f"--name={name}"
        try:
            submitted = subprocess.run(submit, capture_output=True, text=True)
            require(not submitted.returncode, f"Slurm refused the jobs: {submitted.stderr.strip()}")
            yield from wait_for_array(submitted.stdout.split()[-1].partition(";")[0], jobs)
            yield from wait_for_logs(jobs, folder)
        finally:
            subprocess.run(["scancel", ours], capture_output=True, start_new_session=True)
            clear_scripts(jobs, folder)


def wait_for_array(job_id: str, jobs: Sequence[Job]) -> Waiting:
    """Hidden partitions and the user's filters must not make running jobs seem finished."""
    unfiltered = {
        name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")
    }
    line = ["squeue", "--noheader", "--all", f"--jobs={job_id}"]
    started = answered = time.monotonic()
    while True:
        queue = subprocess.run(line, env=unfiltered, capture_output=True, text=True)
        is_gone = queue.returncode == 0 or "Invalid job id" in queue.stderr
        if queue.returncode == 0 and queue.stdout.strip():
            answered = time.monotonic()
        elif is_gone or all(job.status() is not None for job in jobs):
            return
        require(
            time.monotonic() - answered < MAX_OUTAGE_SECONDS,
            f"squeue has failed for {MAX_OUTAGE_SECONDS / 60:g} minutes: {queue.stderr.strip()}",
        )
        time.sleep(min(POLL_SECONDS + (time.monotonic() - started) / 30, 15))
        yield


def wait_for_logs(jobs: Sequence[Job], folder: Path) -> Waiting:
    """Until each job has ended its log, or Slurm has said why it will not."""
    deadline = time.monotonic() + LATE_LOG_SECONDS
    for number, job in enumerate(jobs, 1):
        while job.status() is None and time.monotonic() < deadline:
            if size_of(folder / f"job.{number}.log"):
                break
            time.sleep(POLL_SECONDS)
            yield
