"""The one module that starts jobs: here, on Slurm, or through one of Kaldi's launchers.

Wherever it runs, a job's log starts with its command line and ends with its exit status.
"""

import argparse
import multiprocessing
import multiprocessing.connection
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sonoscene import cli
from sonoscene.errors import InputError, naming, require
from sonoscene.files import PACKAGE, ROOT
from sonoscene.progress import progress

ENDED = "# Ended (code {})"
POLL_SECONDS = 0.5
TAIL_LINES = 12


class Job(NamedTuple):
    command: list[str]
    log: Path

    def tail(self) -> list[str]:
        with suppress(FileNotFoundError), self.log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 8192, 0))
            return file.read().decode(errors="replace").strip().splitlines()[-TAIL_LINES:]
        return []

    def status(self) -> int | None:
        ended = re.search(r"# Ended \(code (-?\d+)\)$", "".join(self.tail()[-1:]))
        return int(ended[1]) if ended else None


def python_job(script: str, arguments: Sequence[object], log: Path) -> Job:
    return Job([sys.executable, str(ROOT / script), *map(str, arguments)], log)


def launcher_options(description: str | None = None) -> argparse.ArgumentParser:
    """Kaldi's options. A local run heeds --max-jobs-run and --num-threads."""
    parser = cli.Parser(description)
    parser.add_argument("--max-jobs-run", type=cli.number(int, 1), help="the most jobs at once")
    parser.add_argument("--num-threads", type=cli.number(int, 1), default=1, help="cores per job")
    parser.add_argument("--mem", help="memory per job, such as 4G")
    parser.add_argument("--gpu", type=cli.number(int, 0), default=0, help="GPUs per job")
    parser.add_argument("--time", help="the time limit per job, such as 2:00:00")
    parser.add_argument("--partition", help="Slurm's partition")
    parser.add_argument("--account", help="Slurm's account")
    return parser


def run(
    jobs: Sequence[Job],
    cmd: str,
    nj: int,
    label: str,
    share_done: Callable[[], float] | None = None,
) -> None:
    """Run jobs through the launcher `cmd`. Raise with the end of a log if one fails."""
    with naming("--cmd", ValueError):
        name, *words = shlex.split(cmd) or [""]
    if Path(name).name in ("run.py", "slurm.py"):
        runner = own_launcher(Path(name).name, jobs, launcher_options().parse_args(words), nj)
    else:
        require(shutil.which(name), f"--cmd: there is no launcher called {name!r}")
        runner = through_kaldi_launcher(jobs, [name, *words])
    if jobs:
        watch(jobs, runner, label, share_done)


def own_launcher(
    name: str, jobs: Sequence[Job], options: argparse.Namespace, nj: int
) -> Iterator[None]:
    if name == "slurm.py":
        require(shutil.which("sbatch"), "slurm.py: Slurm's sbatch is not on the PATH")
        return on_slurm(jobs, options)
    return locally(jobs, options.max_jobs_run or max(nj // options.num_threads, 1))


def watch(
    jobs: Sequence[Job],
    runner: Iterator[None],
    label: str,
    share_done: Callable[[], float] | None = None,
) -> None:
    """Drive a runner, which yields while it waits, and stops its jobs when it is closed."""
    for job in jobs:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.unlink(missing_ok=True)
    unfinished = list(jobs)
    with progress(label, total=1) as bar, closing(runner):  # type: ignore[type-var]
        for _ in runner:
            unfinished = [job for job in unfinished if job.status() is None]
            said = [line for job in unfinished[:1] for line in job.tail() if line[:1] != "#"]
            bar.set_postfix_str("".join(said[-1:]).partition(": ")[2][:60], refresh=False)
            bar.update((share_done() if share_done else 1 - len(unfinished) / len(jobs)) - bar.n)
        failed = [job for job in jobs if job.status() != 0]
        bar.set_postfix_str("", refresh=False)
        bar.update(0 if failed else 1 - bar.n)
    if failed:
        first = min(failed, key=lambda job: (job.status() is None, not job.log.exists()))
        ending = "\n  ".join(first.tail() or ["(nothing: the job did not start)"])
        raise InputError(
            f"{len(failed)} of {len(jobs)} jobs did not finish. {first.log} ends:\n  {ending}"
        )


def locally(jobs: Sequence[Job], limit: int) -> Iterator[None]:
    # A forked job starts with the libraries already loaded. Only Linux forks safely.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    waiting, running = list(jobs), dict[Any, tuple[multiprocessing.Process, Job]]()
    try:
        while waiting or running:
            while waiting and len(running) < limit:
                job = waiting.pop(0)
                process = context.Process(target=execute, args=(job,))  # type: ignore[attr-defined]
                process.start()
                running[process.sentinel] = (process, job)
            for sentinel in multiprocessing.connection.wait(list(running), POLL_SECONDS):
                process, job = running.pop(sentinel)
                process.join()
                with job.log.open("a") as log:
                    print(ENDED.format(process.exitcode), file=log)
                if process.exitcode and job.command[0] == sys.executable:
                    waiting.clear()  # the step has failed, and a rerun takes up the rest
            yield
    finally:
        if running:
            stop_descendants()


def execute(job: Job) -> None:
    with job.log.open("w") as log, open(os.devnull) as nothing:
        print("#", shlex.join(job.command), file=log, flush=True)
        for descriptor, file in enumerate([nothing, log, log]):
            os.dup2(file.fileno(), descriptor)
    if job.command[0] != sys.executable:
        cli.run(lambda: subprocess.call(job.command))
    sys.argv = job.command[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")


def stop_descendants(grace_seconds: float = 3) -> None:
    import psutil

    processes = psutil.Process().children(recursive=True)
    for action in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                action(process)
        processes = psutil.wait_procs(processes, grace_seconds)[1]


def write_scripts(jobs: Sequence[Job]) -> Path:
    """A folder beside the first log, which the other machines see too, with N.sh for job N."""
    folder = Path(tempfile.mkdtemp(prefix="queue.", dir=jobs[0].log.parent)).absolute()
    for number, job in enumerate(jobs, 1):
        line = shlex.join(job.command)
        (folder / f"{number}.sh").write_text(
            f"cd {shlex.quote(os.getcwd())} || exit\n"
            f"export PYTHONPATH={shlex.quote(str(PACKAGE.parent))}${{PYTHONPATH:+:$PYTHONPATH}}\n"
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


def through_kaldi_launcher(jobs: Sequence[Job], launcher: list[str]) -> Iterator[None]:
    place = str(jobs[0].log.parent.absolute())
    require(
        shlex.quote(place) == place and "JOB" not in place,
        f"{launcher[0]} cannot take the path {place}, for a space, a special character or the "
        "word JOB in it; move the directory, or use run.py or slurm.py",
    )
    folder = write_scripts(jobs)
    array = [f"JOB=1:{len(jobs)}", f"{folder}/job.JOB.log", "bash", f"{folder}/JOB.sh"]
    process = subprocess.Popen([*launcher, *array])
    try:
        while process.poll() is None:
            time.sleep(POLL_SECONDS / 5)
            yield
    finally:
        stop_descendants()
        clear_scripts(jobs, folder)


def on_slurm(jobs: Sequence[Job], options: argparse.Namespace) -> Iterator[None]:
    folder = write_scripts(jobs)
    requests = {
        "job-name": f"sonoscene-{folder.name}",
        "array": f"1-{len(jobs)}" + (f"%{options.max_jobs_run}" if options.max_jobs_run else ""),
        "chdir": folder,
        "output": "job.%a.log",
        "wrap": 'bash "$SLURM_ARRAY_TASK_ID.sh"',
        "cpus-per-task": options.num_threads,
        "gres": options.gpu and f"gpu:{options.gpu}",
        **{name: vars(options)[name] for name in ("mem", "time", "partition", "account")},
    }
    # By name, the jobs can be cancelled even if the interruption comes while sbatch is running.
    ours = f"--name={requests['job-name']}"
    try:
        flags = [f"--{name}={value}" for name, value in requests.items() if value]
        submitted = subprocess.run(["sbatch", *flags], capture_output=True, text=True)
        require(submitted.returncode == 0, f"Slurm refused the jobs: {submitted.stderr.strip()}")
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


def launch(name: str, description: str | None) -> None:
    """A launcher's command line: [options] [JOB=1:N] LOG COMMAND..., as in Kaldi."""
    parser = launcher_options(description)
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="[JOB=1:N] LOG COMMAND")
    options = parser.parse_args()
    array = re.fullmatch(r"(\w+)=(\d{1,6})(?::(\d{1,6}))?", "".join(options.words[:1]))
    if array:  # options may also follow it
        parser.parse_args(options.words[1:], options)
    require(len(options.words) >= 2, "expected [options] [JOB=1:N] LOG COMMAND...")
    log, *words = options.words
    # As in Kaldi, the shell sees the words again, so that a quoted | or > belongs to the job.
    line = " ".join(word if re.fullmatch(r"\S+", word) else shlex.quote(word) for word in words)
    lines = {log: line}
    if array:
        variable, numbers = array[1], range(int(array[2]), int(array[3] or array[2]) + 1)
        require(numbers and numbers[0] > 0, f"{array[0]} is no range of jobs from 1 upwards")
        require(variable in log or len(numbers) == 1, f"the log's name must contain {variable}")
        lines = {log.replace(variable, str(n)): line.replace(variable, str(n)) for n in numbers}
    jobs = [Job(["bash", "-c", line], Path(log)) for log, line in lines.items()]
    watch(jobs, own_launcher(name, jobs, options, cli.CORES), "jobs")
