import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest

import kills
from support import (
    ENVIRONMENT,
    command,
    copy_checkout,
    limited,
    run,
    scene_sound,
    write_audio,
    write_corpus,
)

MODELS = {"fold1", "fold2", "final"}


class Project:
    """A checkout, a corpus and a work directory that a test may change."""

    def __init__(self, folder):
        self.checkout, self.corpus = (
            copy_checkout(folder / "checkout"),
            write_corpus(folder / "corpus"),
        )
        self.script, self.work = self.checkout / "egs/custom/run.sh", folder / "work"

    def options(self):
        return [
            "--labels",
            self.corpus / "labels.csv",
            "--systems",
            "mfcc_gmm baseline_gmm",
            "--work-dir",
            self.work,
        ]

    def run(self, *options, **others):
        return run(self.script, *self.options(), *options, **others)

    def start(self, *options):
        line = command(self.script, *self.options(), *options)
        return subprocess.Popen(
            line, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def redone(self, *options):
        """The features' archives and the models that a rerun writes."""

        def stamps(pattern):
            return {(path, path.stat().st_mtime_ns) for path in self.work.glob(pattern)}

        patterns = ("data/*/ark/*.ark", "exp/*/*/model.safetensors")
        before = [stamps(pattern) for pattern in patterns]
        self.run(*options)
        archives, models = (stamps(pattern) - old for pattern, old in zip(patterns, before))
        by_system = {}
        for path, _ in models:
            by_system.setdefault(path.parts[-3], set()).add(path.parts[-2])
        return sorted(path.parts[-3] for path, _ in archives), by_system


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_change_redoes_exactly_what_depends_on_it(project):
    project.run()
    assert project.redone("--nj", 5) == ([], {})

    replace_in(project.checkout / "conf/gmm_diag.conf", "components=16", "components=4")
    assert "run again with --stage 3" in project.run("--stage", 4, status=1).stderr
    assert project.redone() == ([], {"baseline_gmm": MODELS})

    replace_in(project.checkout / "conf/mfcc.conf", "ceps=20", "ceps=12")
    assert "run again with --stage 2" in project.run("--stage", 3, status=1).stderr
    assert project.redone() == (["all_mfcc"] * 6, {"mfcc_gmm": MODELS})
    assert len(list(project.work.glob("data/all_mfcc/ark/*.ark"))) == 6

    trained_on_it = dict.fromkeys(["mfcc_gmm", "baseline_gmm"], {"fold2", "final"})
    write_audio(project.corpus / "hum/hum-1.wav", scene_sound("hum", 2, seed=7))
    assert project.redone() == (["all_mfcc", "all_mfcc_baseline"], trained_on_it)

    replace_in(project.corpus / "labels.csv", "hum-1.wav,hum", "hum-1.wav,hiss")
    replace_in(project.corpus / "labels.csv", "hiss-1.wav,hiss", "hiss-1.wav,hum")
    assert "run again with --stage 1" in project.run("--stage", 2, status=1).stderr
    assert project.redone() == ([], trained_on_it)

    assert project.redone("--seed", 1) == ([], dict.fromkeys(trained_on_it, MODELS))


def test_a_later_stage_does_not_get_round_the_check_for_copies(project):
    shutil.copy(project.corpus / "hum/hum-1.wav", project.corpus / "hum/hum-2.wav")
    for stage in (1, 2):
        assert "same audio" in project.run("--stage", stage, status=1).stderr


def test_a_moved_work_directory_works_without_redoing_anything(project, tmp_path):
    project.run()
    project.work = shutil.move(project.work, tmp_path / "moved")
    assert project.redone() == ([], {})
    assert str(tmp_path / "work") not in (project.work / "data/all_mfcc/feats.scp").read_text()


def test_copying_and_touching_redo_nothing(project, tmp_path):
    project.run()
    project.work = shutil.copytree(project.work, tmp_path / "copy", copy_function=shutil.copy)
    project.corpus = shutil.copytree(project.corpus, tmp_path / "audio", copy_function=shutil.copy)
    assert project.redone() == ([], {})
    for path in tmp_path.rglob("*"):
        path.touch()
    assert project.redone("--stage", 3) == ([], {})


def test_only_a_types_version_says_that_its_code_gives_other_numbers(project):
    project.run()
    library = project.checkout / "steps/libs/sonoscene"
    replace_in(
        library / "features/dsp.py", "WINDOW_PEDESTALS =", "# A comment.\nWINDOW_PEDESTALS ="
    )
    assert project.redone() == ([], {})
    replace_in(library / "models/gmm.py", "(Classifier):\n", "(Classifier):\n    version = 2\n")
    assert project.redone() == ([], dict.fromkeys(["mfcc_gmm", "baseline_gmm"], MODELS))


def test_a_rerun_repairs_emptied_outputs(project):
    project.run()
    expected, exp = kills.outputs(project.work), project.work / "exp/mfcc_gmm"
    names = ["final/model.safetensors", "fold1/model.json", "fold2/decode/utt2pred"]
    for path in [*(exp / name for name in names), next(project.work.glob("data/*/ark/*.ark"))]:
        path.write_bytes(b"")
    assert project.redone()[1] == {"mfcc_gmm": {"final", "fold1"}}
    assert kills.outputs(project.work) == expected


def test_reporting_writes_only_the_reports(project):
    project.run("--stop-stage", 4)
    before = {path: path.stat().st_ctime_ns for path in project.work.rglob("*") if path.is_file()}
    run("steps/report.py", "--systems", "mfcc_gmm baseline_gmm", project.work)
    files = filter(lambda path: path.is_file(), project.work.rglob("*"))
    written = {path for path in files if before.get(path) != path.stat().st_ctime_ns}
    others = {path.name for path in written if path.parent.name not in ("exp", "clips")}
    assert others == {"predictions.tsv", ".sonoscene"}


def test_two_runs_at_once_and_a_full_disk_give_the_results_of_one(project, tmp_path):
    project.run()
    expected = kills.outputs(project.work)
    project.work = tmp_path / "twice"
    assert [process.wait() for process in [project.start(), project.start()]] == [0, 0]
    assert kills.outputs(project.work) == expected
    project.work = tmp_path / "full"
    for size in (200, 9000, 60_000):
        assert "too large" in project.run(status=1, **limited(resource.RLIMIT_FSIZE, size)).stderr
    project.run()
    assert kills.outputs(project.work) == expected


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_job_running(project, ending):
    replace_in(
        project.checkout / "conf/gmm_full.conf",
        "iters=100\n--tolerance=1e-3",
        "iters=9999999\n--tolerance=0",
    )
    process, deadline = project.start("--systems", "mfcc_gmm"), time.monotonic() + 60
    while not list(project.work.glob("exp/*/*/log/*.log")) and time.monotonic() < deadline:
        time.sleep(0.05)
    # A job's log is there a moment before the job.
    while len(family := psutil.Process(process.pid).children(recursive=True)) < 3:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    process.send_signal(ending)
    assert process.wait(30) == 130
    assert not [one for one in family if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.full
def test_fifty_kills_change_nothing(tmp_path):
    assert kills.kill_and_resume(tmp_path, kills=50, seed=0) >= 50
