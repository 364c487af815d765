"""Installing into new environments, with the oldest and the newest dependencies that we allow."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import OUTSIDE, ROOT, accuracies

pytestmark = pytest.mark.full

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NUMERICAL = ["paper_features", "gmm", "audio", "statistics", "survey"]
NEURAL = ["tdnn", "encoder", "classify"]


def call(*line, **options):
    done = subprocess.run(
        list(map(str, line)), env=OUTSIDE, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def install(tmp_path):
    def make(*arguments, python=sys.executable):
        call(python, "-m", "venv", tmp_path / "venv")
        call(tmp_path / "venv/bin/pip", "install", *arguments)
        return tmp_path / "venv/bin"

    yield make
    shutil.rmtree(tmp_path / "venv")


def run_tests(programs, names):
    files = [f"tests/test_{name}.py" for name in names]
    return call(programs / "python", "-m", "pytest", "-q", "-k", "not memory", *files, cwd=ROOT)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_recipes(tmp_path, install, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    sonoscene = install("-c", ROOT / "requirements.txt", package) / "sonoscene"
    call(sonoscene, "init", mine := tmp_path / "my recipes")
    (mine / "conf/systems/mine.conf").write_text("--feats=dirac:40-59\n--classifier=gmm_diag\n")
    options = ["--demo-locations=4", "--demo-seconds=2", "--systems=mfcc_gmm mine"]
    call(mine / "egs/eigenscape/run.sh", "--demo", *options, cwd=tmp_path)
    demo = mine / "egs/eigenscape/demo"
    assert set(accuracies(demo)) == {"mfcc_gmm", "mine"} and not (mine / ".venv").exists()
    inputs = ["--layout=ambix", demo / "exp/mine/final", demo / "corpus/Park.1.flac"]
    assert "\tPark\t" in call(sonoscene, "classify", *inputs, cwd=tmp_path)
    call(sonoscene, "survey", *inputs, "out", cwd=tmp_path)
    assert "Park" in (tmp_path / "out/timeline.csv").read_text()


def requirements():
    return PROJECT["dependencies"] + sum(PROJECT["optional-dependencies"].values(), [])


def test_the_oldest_dependencies(install):
    oldest = [re.sub(r">=([\d.]+).*", r"==\1", line) for line in requirements()]
    assert " passed" in run_tests(install(*oldest), NUMERICAL + NEURAL)


def test_the_newest_dependencies(install):
    assert " passed" in run_tests(install(*requirements()), NUMERICAL + NEURAL)


def test_a_newer_python_with_librosa_1(install):
    """Without torch, of which the other two tests have fetched enough gigabytes."""
    newer = os.environ.get("SONOSCENE_NEWER_PYTHON", ROOT / ".tools/python/bin/python3")
    light = [line for line in requirements() if not line.startswith(("torch", "transformers"))]
    assert " passed" in run_tests(install(*light, "librosa>=1", python=newer), NUMERICAL)
