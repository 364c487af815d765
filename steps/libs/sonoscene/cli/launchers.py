"""The launchers' command lines, as Kaldi has them."""

import argparse
import re
import shlex
import shutil
from pathlib import Path

from sonoscene.cli.options import Parser, number
from sonoscene.errors import error_context, require
from sonoscene.pipeline import jobs
from sonoscene.pipeline.cluster_jobs import KaldiLauncher, SlurmLauncher
from sonoscene.pipeline.jobs import Job, Launcher
from sonoscene.pipeline.local_jobs import CAN_FORK, CORES, LocalLauncher


def launcher_options(description: str | None = None) -> Parser:
    """A local run heeds --max-jobs-run, --num-threads and --gpu."""
    parser = Parser(description)
    parser.add_argument("--max-jobs-run", type=number(int, 1), help="the most jobs at once")
    parser.add_argument("--num-threads", type=number(int, 1), default=1, help="cores per job")
    parser.add_argument("--mem", help="memory per job, such as 4G")
    parser.add_argument("--gpu", type=number(int, 0), default=0, help="GPUs per job")
    parser.add_argument("--time", help="the time limit per job, such as 2:00:00")
    parser.add_argument("--partition", help="Slurm's partition")
    parser.add_argument("--account", help="Slurm's account")
    return parser


def parse_launcher(cmd: str, nj: int) -> Launcher:
    """The launcher that --cmd names, with its options."""
    with error_context("--cmd", ValueError):
        name, *words = shlex.split(cmd) or [""]
    if Path(name).name in ("run.py", "slurm.py"):
        return own_launcher(Path(name).name, launcher_options().parse_args(words), nj)
    require(shutil.which(name), f"--cmd: there is no launcher called {name!r}")
    return KaldiLauncher((name, *words))


def own_launcher(name: str, options: argparse.Namespace, nj: int) -> Launcher:
    if name == "run.py":
        count = max(nj // options.num_threads, 1)
        return LocalLauncher(count, CAN_FORK, options.gpu, options.max_jobs_run)
    require(shutil.which("sbatch"), "slurm.py: Slurm's sbatch is not on the PATH")
    requests = {
        "cpus-per-task": options.num_threads,
        "gres": options.gpu and f"gpu:{options.gpu}",
        **{name: vars(options)[name] for name in ("mem", "time", "partition", "account")},
    }
    flags = tuple(f"--{name}={value}" for name, value in requests.items() if value)
    return SlurmLauncher(flags, options.max_jobs_run)


def launch(name: str, description: str | None) -> None:
    """A launcher's own command line: [options] [JOB=1:N] LOG COMMAND..."""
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
    listed = [Job(["bash", "-c", line], Path(log)) for log, line in lines.items()]
    jobs.run(listed, own_launcher(name, options, CORES), "jobs")
