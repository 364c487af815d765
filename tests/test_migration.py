"""What the first release stored opens whole."""

import json
import shutil
import sys
from functools import partial

import numpy as np
import pytest

import kills
import sonoscene
from support import (
    OUTSIDE,
    copy_checkout,
    old_release,
    read_scp,
    run,
    scene_sound,
    write_audio,
    write_corpus,
)

SYSTEMS = ["best", "baseline_gmm", "amfb_tdnn", "some"]


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """Its checkout, the options of a run, and the work directory that the run left."""
    folder = tmp_path_factory.mktemp("first_release")
    old, corpus = old_release(folder / "checkout"), write_corpus(folder / "corpus", channels=2)
    (folder / "some.conf").write_text("--feats=mfcc:1-9\n--classifier=gmm_full\n")
    systems = " ".join([*SYSTEMS[:-1], str(folder / "some.conf")])
    options = ["--labels", corpus / "labels.csv", "--systems", systems, "--work-dir", folder]
    environment = OUTSIDE | {"SONOSCENE_PYTHON": sys.executable}
    run(old / "egs/custom/run.sh", *options, env=environment)
    sound = write_audio(folder / "new.wav", scene_sound("hum", 2, 9) + scene_sound("hiss", 2, 9))
    environment["PYTHONPATH"] = str(old / "steps/libs")
    for name in SYSTEMS:
        model = shutil.copytree(folder / f"exp/{name}/final", folder / "models" / name)
        printed = run(
            sys.executable, old / "steps/classify.py", "--json", model, sound, env=environment
        )
        (model / "expected.json").write_text(printed.stdout)
    return folder, options


@pytest.mark.parametrize("name", SYSTEMS)
def test_its_models_give_the_same_probabilities(first_release, name):
    folder, _ = first_release
    [expected] = json.loads((folder / f"models/{name}/expected.json").read_text())
    model = sonoscene.load_model(folder / "models" / name)
    found = model.classify_file(folder / "new.wav").probabilities
    assert found == pytest.approx(expected["probabilities"], abs=1e-5)
    assert model.calibrated == (name != "best")  # which it calibrated twice


def test_its_work_directory_is_taken_over_and_equals_a_new_one(first_release, tmp_path):
    """With the conf files that made it: those of `best` and the TDNN have changed since."""
    folder, options = first_release
    checkout = copy_checkout(tmp_path / "checkout")
    shutil.copytree(folder / "checkout/conf", checkout / "conf", dirs_exist_ok=True)
    recipe = partial(run, checkout / "egs/custom/run.sh", *options)

    def made():
        paths = [*folder.glob("exp/*/*/model.safetensors"), *folder.glob("exp/*/*/decode/*.ark")]
        return {
            path.stat().st_ino: path.stat().st_mtime_ns
            for path in [*paths, *folder.glob("data/all_*/ark/*.ark")]
        }

    before, results = made(), kills.outputs(folder)
    run(
        "steps/decode.py",
        folder / "models/some",
        folder / "data/systems/some/test1",
        tmp_path / "d",
    )
    recipe("--stage=5")
    recipe()
    assert made() == before and kills.outputs(folder) == results
    assert sonoscene.load_model(folder / "exp/best/final").calibrated
    recipe("--work-dir", tmp_path / "new")
    for name in (name for name in results if name.name == "scores.ark"):
        old, new = (
            read_scp((work / name).with_suffix(".scp")) for work in (folder, tmp_path / "new")
        )
        np.testing.assert_allclose([*new.values()], [*old.values()], atol=1e-4)
