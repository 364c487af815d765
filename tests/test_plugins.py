"""The examples of docs/extending.md, `init` and `train`, all with an installed wheel."""

import os
import re
import shutil
import sys
import sysconfig
import venv

import pytest

from support import (
    ENVIRONMENT,
    OUTSIDE,
    ROOT,
    SCENES,
    STAND_IN_LAUNCHER,
    accuracies,
    examples,
    old_release,
    refused,
    run,
    scene_sound,
    write_audio,
    write_corpus,
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with our wheel, which borrows the dependencies of this one."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    install = ["--python", folder / "bin/python3", "install", "--no-deps", ROOT]
    run(sys.executable, "-m", "pip", *install, env=OUTSIDE)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture(scope="module")
def recipes(installed, tmp_path_factory):
    """What `init` lays out, with the docs' examples, and after a run of them."""
    root = tmp_path_factory.mktemp("recipes") / "mine"
    run(installed / "bin/sonoscene", "init", root, env=OUTSIDE)
    shutil.copytree(root / "egs/custom", root / "egs/towns", symlinks=True)
    for example in examples("extending.md", "conf|python|sh"):
        if named := re.search(r"^# (\S+/\S+)$", example, re.MULTILINE):
            (root / named[1]).parent.mkdir(exist_ok=True)
            (root / named[1]).write_text(example)
    for scene in SCENES:
        for seed, town in enumerate(["lyon", "oslo"]):
            write_audio(root / f"towns/{scene}-{town}-1.wav", scene_sound(scene, 2, seed))
    write_audio(root / "new.wav", scene_sound("hiss", 2, 9))
    return root


def with_plugins(plugins="plugins/energy.py:plugins/mlp.py"):
    return OUTSIDE | {"SONOSCENE_PLUGINS": plugins}


@pytest.fixture(scope="module")
def model(recipes):
    """Its jobs go through a queue that, as real ones do, passes no variables on."""
    (launcher := recipes / "queue.pl").write_text(STAND_IN_LAUNCHER)
    launcher.chmod(0o755)
    options = ["--corpus=towns", "--systems=energy_mlp", "--work-dir=work", f"--cmd={launcher}"]
    run(recipes / "egs/towns/run.sh", *options, cwd=recipes, env=with_plugins())
    return recipes / "work/exp/energy_mlp/final"


def test_the_worked_feature_classifier_and_corpus(installed, recipes, model):
    assert accuracies(recipes / "work") == {"energy_mlp": 1}
    options = {"cwd": recipes, "env": with_plugins()}
    assert (
        "\thiss\t"
        in run(installed / "bin/sonoscene", "classify", model, "new.wav", **options).stdout
    )
    answer = f"sonoscene.load_model('{model}').classify_file('new.wav')"
    code = f"import sonoscene; print(sonoscene.__file__, {answer})"
    printed = run(installed / "bin/python3", "-c", code, **options).stdout
    assert printed.startswith(str(installed)) and "scene='hiss'" in printed


def test_the_worked_systems(recipes):
    corpus = write_corpus(recipes / "corpus", channels=4)
    names = ["mfcc_diff_gmm", "small_gmm", "chroma_gmm"]
    options = ["--layout=ambix", "--systems", " ".join(names), "--work-dir=systems"]
    run(recipes / "egs/custom/run.sh", "--corpus", corpus, *options, cwd=recipes, env=OUTSIDE)
    assert accuracies(recipes / "systems") == dict.fromkeys(names, 1)


def test_a_model_names_the_plug_in_that_it_lacks(installed, recipes, model):
    for present, needed in [("", "energy.py"), ("plugins/energy.py", "mlp.py")]:
        line = [installed / "bin/sonoscene", "classify", model, "new.wav"]
        message = refused(*line, cwd=recipes, env=with_plugins(present))
        assert f"the plug-in {needed}" in message and "SONOSCENE_PLUGINS" in message


def test_an_entry_point_serves_too_and_an_edit_is_another_version(
    installed, recipes, model, tmp_path
):
    shutil.copy(recipes / "plugins/energy.py", tmp_path / "their_energy.py")
    (info := tmp_path / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[sonoscene.plugins]\nenergy = their_energy\n")
    options = {
        "cwd": recipes,
        "env": with_plugins("plugins/mlp.py") | {"PYTHONPATH": str(tmp_path)},
    }
    classify = [installed / "bin/sonoscene", "classify", model, "new.wav"]
    assert not run(*classify, **options).stderr
    with (tmp_path / "their_energy.py").open("a") as source:
        source.write("EDITED = True\n")
    assert "another version of energy" in run(*classify, **options).stderr
    later = ["--corpus=towns", "--systems=energy_mlp", "--work-dir=work", "--stage=4"]
    assert "--stage 2" in refused(recipes / "egs/towns/run.sh", *later, **options)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("mine", "\n1 / 0", "mine.py:2: cannot be imported: ZeroDivisionError"),
        ("mine", "TYPE = 3", "must set TYPE"),
        ("mine", "from sonoscene.features.base import Framed as TYPE", "must define analyse"),
        ("mfcc", "", "a type called mfcc already"),
    ],
)
def test_a_faulty_plug_in_is_named(tmp_path, name, source, message):
    (tmp_path / f"{name}.py").write_text(source)
    (tmp_path / "my.conf").write_text(f"--type={name}")
    environment = ENVIRONMENT | {"SONOSCENE_PLUGINS": f"{name}.py"}
    line = ["steps/make_feats.py", "--config=my.conf", "a", "b"]
    assert message in refused(*line, cwd=tmp_path, env=environment)


def test_train_needs_no_init(installed, tmp_path):
    sonoscene, options = installed / "bin/sonoscene", {"cwd": tmp_path, "env": OUTSIDE}
    run(sonoscene, "train", "--corpus", write_corpus(tmp_path / "corpus").name, **options)
    assert accuracies(tmp_path / "work") == {"best": 1} and sorted(os.listdir(tmp_path)) == [
        "corpus",
        "work",
    ]
    assert "sonoscene train --corpus corpus" in (tmp_path / "work/exp/RESULTS.md").read_text()
    assert "Usage: sonoscene train" in run(sonoscene, "train", "--help", **options).stdout


def test_an_upgrade_reaches_the_scripts_and_a_second_init_keeps_edits(installed, tmp_path):
    init, mine = [installed / "bin/sonoscene", "init", tmp_path], tmp_path / "conf"
    run(*init, env=OUTSIDE)
    (mine / "mfcc.conf").write_text("mine")
    [package] = installed.glob("lib/*/site-packages/sonoscene/recipes")
    for name in ("conf/mfcc.conf", "conf/dirac.conf", "steps/decode.py", "local/custom.py"):
        with (package / name).open("a") as file:
            file.write("# upgraded\n")
    for name in ("steps/decode.py", "local/custom.py"):
        assert "upgraded" in (tmp_path / "egs/custom" / name).read_text()
    assert "keeping" in run(*init, env=OUTSIDE).stderr
    assert (mine / "mfcc.conf").read_text() == "mine" and "upgraded" in (
        mine / "dirac.conf"
    ).read_text()
    (tmp_path / "kaldi/steps").mkdir(parents=True)
    assert "already holds steps" in refused(*init[:2], tmp_path / "kaldi", env=OUTSIDE)


def test_init_upgrades_what_the_first_release_laid_out(installed, tmp_path):
    old, root = old_release(tmp_path / "old"), tmp_path / "mine"
    code = "from sonoscene.command import main; main()"
    run(sys.executable, "-c", code, "init", root, env=OUTSIDE | {"PYTHONPATH": f"{old}/steps/libs"})
    (root / "steps/mine.py").write_text("precious")
    (root / "conf/systems/mine.conf").write_text("--feats=amfb\n--classifier=gmm_diag\n")
    run(installed / "bin/sonoscene", "init", root, env=OUTSIDE)
    assert (root / "backup/steps/mine.py").read_text() == "precious"
    options = ["--corpus", write_corpus(tmp_path / "corpus"), "--systems=mine amfb_tdnn"]
    run(root / "egs/custom/run.sh", *options, "--stop-stage=2", env=OUTSIDE)
    assert (root / "egs/custom/data/all_amfb/feats.scp").exists()
