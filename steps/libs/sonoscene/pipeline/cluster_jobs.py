"""Running jobs on Slurm, or through one of Kaldi's launchers."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sonoscene.errors import require
from sonoscene.pipeline.jobs import ENDED, POLL_SECONDS, Job, Waiting, job_environment
from sonoscene.pipeline.local_jobs import stop_process_trees


def write_scripts(jobs: Sequence[Job]) -> Path:
    """A folder beside the first log, which the other machines see too, with N.sh for job N."""
    folder = Path(tempfile.mkdtemp(prefix="queue.", dir=jobs[0].log.parent)).absolute()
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
        said = folder / f"job.{number}.log"
        if job.status() != 0 and said.exists():
            with job.log.open("ab") as log:
                log.write(said.read_bytes())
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
            started = time.monotonic()
            while True:
                queue = subprocess.run(["squeue", "--noheader", ours], capture_output=True)
                if queue.returncode == 0 and not queue.stdout.strip():
                    break
                time.sleep(min(POLL_SECONDS + (time.monotonic() - started) / 30, 15))
                yield
            # A shared file system may show the ends of the logs late.
            for _ in range(20):
                if any(job.status() is None for job in jobs):
                    time.sleep(POLL_SECONDS)
        finally:
            subprocess.run(["scancel", ours], capture_output=True, start_new_session=True)
            clear_scripts(jobs, folder)
