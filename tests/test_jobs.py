import getpass
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import kills
from sonoscene.errors import InputError
from sonoscene.pipeline import cluster_jobs, jobs, local_jobs
from support import (
    ENVIRONMENT,
    ROOT,
    STAND_IN_LAUNCHER,
    command,
    copy_checkout,
    recipe,
    refused,
    run,
    write_corpus,
)


def test_the_local_launcher_follows_kaldis_convention(tmp_path):
    run(
        "utils/run.py",
        "--mem",
        "1G",
        "JOB=1:3",
        "--max-jobs-run",
        2,
        tmp_path / "log/JOB.log",
        "echo",
        "job  JOB",
        "|",
        "tr",
        "j",
        "J",
    )
    first, output, last = (tmp_path / "log/2.log").read_text().splitlines()
    assert (
        "echo" in first
        and first.startswith("#")
        and (output, last) == ("Job  2", "# Ended (code 0)")
    )
    message = refused(
        "utils/run.py", "N=1:3", tmp_path / "N.log", "echo", "reason N", ";", "test", "N", "!=", 2
    )
    assert "1 of 3 jobs" in message and "2.log ends" in message and "reason 2" in message


def test_parse_options(tmp_path):
    (tmp_path / "conf").write_text("size=5\nname=conf\n")
    script = (
        f'size=1 name="" fast=false; . {ROOT}/utils/parse_options.sh; echo "$size/$name/$fast/$*"'
    )

    def parse(*words, status=0):
        return run("/bin/bash", "-euc", script, "script", *words, status=status).stdout.strip()

    assert parse("--name", "a $(b) c", "--fast", "--size=2", "x", "y") == "2/a $(b) c/true/x y"
    assert parse("--name=mine", "--config", tmp_path / "conf", "--fast", "false") == "5/mine/false/"
    for bad in (
        ["--other", "1"],
        ["--size"],
        ["--fast=maybe"],
        ["--PATH", "x"],
        ["--a[$(b)]", "1"],
    ):
        assert parse(*bad, status=2) == ""


@pytest.fixture(scope="module")
def local_run(tmp_path_factory):
    """The options of a small run, and what it gives on this machine."""
    folder = tmp_path_factory.mktemp("local")
    options = ["--corpus", write_corpus(folder / "corpus"), "--systems", "baseline_gmm"]
    recipe("custom", *options, "--work-dir", folder)
    return options, kills.outputs(folder)


def test_a_launcher_of_kaldis_kind_gives_the_same_results(tmp_path, local_run):
    (launcher := tmp_path / "queue.pl").write_text(STAND_IN_LAUNCHER)
    launcher.chmod(0o755)
    options = [*local_run[0], "--cmd", f"{launcher} --mem 1G", "--work-dir"]
    recipe("custom", *options, tmp_path / "work")
    assert kills.outputs(tmp_path / "work") == local_run[1]
    assert "cannot take the path" in recipe("custom", *options, tmp_path / "a;b", status=1).stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture(scope="module")
def slurm():
    """The environment of a one-node Slurm on loopback, with a GPU that is only a name."""
    with tempfile.TemporaryDirectory() as name:
        folder, host, user = Path(name), socket.gethostname().split(".")[0], getpass.getuser()
        folder.chmod(0o755)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "slurm.conf").write_text(f"""ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=all Nodes={host} Default=YES
""")
        environment = ENVIRONMENT | {"SLURM_CONF": str(folder / "slurm.conf")}
        places = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munged = [
            "munged",
            "-F",
            "-f",
            *(f"--{option}={folder / file}" for option, file in places.items()),
        ]
        daemons = []
        try:
            for program, *options in (munged, ["slurmctld", "-D"], ["slurmd", "-D"]):
                daemons.append(
                    subprocess.Popen([f"/usr/sbin/{program}", *options], env=environment)
                )
                wait_until((folder / "munge").exists)
            wait_until(lambda: "idle" in ask(environment, "sinfo"))
            yield environment
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def ask(environment, program):
    return subprocess.run(
        [program, "--noheader"], env=environment, capture_output=True, text=True
    ).stdout


@pytest.mark.full
def test_cmd_sh_alone_moves_a_recipe_to_slurm(tmp_path, slurm, local_run):
    custom = copy_checkout(tmp_path / "my checkout") / "egs/custom"
    (custom / "cmd.sh").write_text('export cmd="slurm.py --mem 1G --num-threads 1"\n')
    run(custom / "run.sh", *local_run[0], env=slurm)
    assert kills.outputs(custom) == local_run[1]
    assert subprocess.check_output(["scontrol", "show", "jobs"], env=slurm).count(b"COMPLETED") >= 6


@pytest.mark.full
def test_slurm_gets_the_requests_and_reports_failures(tmp_path, slurm):
    requests = ["--mem=700M", "--num-threads=2", "--gpu=1"]
    variables = [
        "$SLURM_MEM_PER_NODE",
        "$SLURM_CPUS_PER_TASK",
        "$SLURM_JOB_GPUS",
        "$SLURM_ARRAY_TASK_ID",
    ]
    line = ["NTH=1:2", tmp_path / "NTH.log", "echo", *variables, ";", "test", "NTH", "=", 1]
    message = refused("utils/slurm.py", *requests, *line, env=slurm)
    assert "1 of 2 jobs" in message and "700 2 0 2" in message
    assert "Slurm refused" in refused(
        "utils/slurm.py", "--mem=9T", tmp_path / "a.log", "true", env=slurm
    )


@pytest.mark.full
def test_ctrl_c_cancels_the_slurm_jobs(tmp_path, slurm):
    process = subprocess.Popen(
        command("utils/slurm.py", "JOB=1:5", tmp_path / "JOB.log", "sleep", 600), env=slurm
    )
    wait_until((tmp_path / "1.log").exists)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    wait_until(lambda: not ask(slurm, "squeue").strip())


@pytest.fixture
def kaldi_utils():
    if "KALDI_ROOT" not in os.environ:
        pytest.skip("KALDI_ROOT is not set, and conda-forge's Kaldi has no scripts")
    return Path(os.environ["KALDI_ROOT"]) / "egs/wsj/s5/utils"


@pytest.mark.full
@pytest.mark.parametrize("launcher", ["run.pl", "slurm.pl"])
def test_kaldis_own_launchers(tmp_path, kaldi_utils, slurm, local_run, launcher):
    (tmp_path / "slurm.conf").write_text(
        "command sbatch --export=PATH --ntasks-per-node=1\noption gpu=0\n"
    )
    cmd = f"{kaldi_utils}/parallel/{launcher} --config {tmp_path}/slurm.conf"
    recipe("custom", *local_run[0], "--cmd", cmd, "--work-dir", tmp_path, env=slurm)
    assert kills.outputs(tmp_path) == local_run[1]


@pytest.fixture
def mock_slurm(tmp_path):
    """Its sbatch runs a job of two seconds. Its squeue fails at first, and heeds a filter."""
    programs = {
        "sbatch": f"""cd "$(dirname {tmp_path}/log/jobs.*/1.sh)"; touch {tmp_path}/running
            (bash 1.sh; rm {tmp_path}/running) >/dev/null 2>&1 &
            echo '77;cluster'""",
        "squeue": f"""[ -e {tmp_path}/asked ] || {{ touch {tmp_path}/asked; exit 1; }}
            [ -e {tmp_path}/running ] || {{ echo 'Invalid job id specified' >&2; exit 1; }}
            [[ -n $SQUEUE_PARTITION || $* != *--all*--jobs=77 ]] || echo 77_1""",
        "scancel": f"[ ! -e {tmp_path}/running ] || touch {tmp_path}/cancelled",
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    return f"{tmp_path}:{ENVIRONMENT['PATH']}"


def test_slurm_jobs_that_a_filter_hides_are_waited_for(tmp_path, mock_slurm, monkeypatch):
    monkeypatch.setenv("PATH", mock_slurm)
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    monkeypatch.setattr(cluster_jobs, "LATE_LOG_SECONDS", 0)
    job = jobs.Job(["sleep", "2"], tmp_path / "log/a.log")
    jobs.run([job], cluster_jobs.SlurmLauncher((), None), "test")
    assert job.status() == 0 and not (tmp_path / "cancelled").exists()

    (tmp_path / "squeue").write_text("#!/bin/sh\necho 'no controller' >&2; exit 1\n")
    monkeypatch.setattr(cluster_jobs, "MAX_OUTAGE_SECONDS", 0.2)
    with pytest.raises(InputError, match="squeue has failed .* no controller"):
        jobs.run([job], cluster_jobs.SlurmLauncher((), None), "test")


def test_a_failed_job_gets_the_log_of_kaldis_launcher(tmp_path):
    (launcher := tmp_path / "slurm.pl").write_text(STAND_IN_LAUNCHER)
    launcher.chmod(0o755)
    job = jobs.Job(["false"], tmp_path / "log/a.log")
    with pytest.raises(InputError, match="the queue's own word"):
        jobs.run([job], cluster_jobs.KaldiLauncher((str(launcher),)), "test")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.log", "log", "slurm.pl"]


@pytest.mark.parametrize("nj, max_jobs, together", [(2, None, 3), (2, 2, 2), (1, None, 1)])
def test_only_a_full_machine_starts_its_last_step_early(
    tmp_path, monkeypatch, nj, max_jobs, together
):
    monkeypatch.setattr(local_jobs, "CORES", 2)
    launcher, counts = local_jobs.LocalLauncher(nj, max_jobs=max_jobs), []
    start_one, started = local_jobs.LocalLauncher.start_one, []

    def counting(*arguments):
        counts.append(1 + sum(process.job.status() is None for process in started))
        started.append(start_one(*arguments))
        return started[-1]

    monkeypatch.setattr(local_jobs.LocalLauncher, "start_one", counting)
    jobs.run(
        [jobs.Job([sys.executable, "-c", ""], tmp_path / f"{n}.log") for n in range(3)],
        launcher,
        "",
    )
    assert max(counts) == together
