"""Fixed splits, later DCASE corpora, scores, sweeps and the report's verdict."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from sklearn.metrics import log_loss

import sonoscene
from sonoscene.config import load_feature
from sonoscene.data.datadir import DataDir
from sonoscene.pipeline import extraction
from sonoscene.pipeline.local_jobs import LocalLauncher
from support import (
    ROOT,
    SCENES,
    read_csv,
    read_list,
    read_scp,
    recipe,
    refused,
    run,
    scene_sound,
    write_audio,
    write_corpus,
    write_lists,
)


def tsv(path):
    return read_csv(path, "\t")


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """Three locations of each scene to train on and two to test, of which one is mislabelled."""
    root = write_corpus(tmp_path_factory.mktemp("split"), seconds=1, locations=5)
    lines = ["file,scene,location,split,device"] + [
        f"{s}/{s}-{n}.wav,{s},{s}{n},{'Test' if n > 3 else 'train'},{'=ab'[n % 3]}"
        for s in SCENES
        for n in range(1, 6)
    ]
    (root / "labels.csv").write_text("\n".join(lines).replace("5.wav,hum,", "5.wav,hiss,"))
    options = ["--labels", root / "labels.csv", "--work-dir", root / "work"]
    (root / "said").write_text(recipe("custom", *options, "--systems", "best baseline_gmm").stdout)
    return root


def test_the_test_rows_are_the_headline_and_no_model_learns_them(split):
    assert re.search(r"test set\n\n.*\n.*\n\| best +\| 83.3 ", (split / "said").read_text())
    assert {"system": "best", "fold": "eval", "correct": "5", "total": "6"} in tsv(
        split / "work/exp/results.tsv"
    )
    learnt = [*split.glob("work/data/systems/*/train*/wav.scp"), split / "work/data/all/wav.scp"]
    assert len(learnt) == 7 and not any(re.search("-[45].wav", p.read_text()) for p in learnt)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hum4,", "hum1,", r"bad.csv:5: the location hum1 is on both sides .* at .*bad.csv:2"),
        ("hum4,Test", "hum4,val", "bad.csv:5: the split 'val' is neither train nor test"),
        ("hum4,Test", "hum4,", "bad.csv:5: the split cell is empty"),
        (",hum,hum4", ",drone,hum4", "bad.csv:5: no train row has the scene 'drone'"),
        ("hum/hum-4.wav", "hum/hum-1.wav", "bad.csv:5: hum-1.wav is also at"),
        ("hum/hum-4.wav", "copy.wav", "the same audio is on both sides"),
    ],
)
def test_an_unfair_split_is_refused(split, tmp_path, old, new, message):
    shutil.copy(split / "hum/hum-1.wav", split / "copy.wav")
    (split / "bad.csv").write_text((split / "labels.csv").read_text().replace(old, new))
    said = refused("egs/custom/run.sh", "--labels", split / "bad.csv", "--work-dir", tmp_path)
    assert re.search(message, said), said


@pytest.mark.parametrize("system", ["best", "baseline_gmm"])
def test_predictions_and_breakdowns_agree(split, system):
    rows = tsv(split / f"work/exp/{system}/predictions.tsv")
    columns = "utterance file start end location fold scene answer probability"
    assert list(rows[0]) == [*columns.split(), *sorted(SCENES)] and len(rows) == 15
    tested = [row for row in rows if row["fold"] == "eval"]
    probabilities = [[float(row[scene]) for scene in sorted(SCENES)] for row in tested]
    model = sonoscene.load_model(split / f"work/exp/{system}/final")
    for row, own in zip(tested, probabilities):
        heard = model.classify_file(row["file"]).probabilities
        assert own == pytest.approx(list(heard.values()), abs=1e-4) and float(row["end"]) == 1
    parts = {
        (row["column"], row["value"]): row
        for row in tsv(split / "work/exp/breakdown.tsv")
        if (row["system"], row["set"]) == (system, "eval")
    }
    loss = log_loss([row["scene"] for row in tested], probabilities)
    assert float(parts["all", "all"]["log_loss"]) == pytest.approx(loss, rel=0.05)
    assert [parts["device", name]["correct"] for name in "ab"] == ["3", "2"]
    assert "\t'=\t" in (split / "work/exp/breakdown.tsv").read_text()


def test_the_report_opens_with_a_verdict_and_plays_the_mistakes(split):
    page = (split / "work/exp/report.html").read_text()
    opening = page[page.index("<body>") : page.index("<h2>")]
    for words in ("How far to trust it", "chance", "hiss for hum (33 %)", "What to record next"):
        assert words in opening
    assert not re.search("utterance|calibration error", page, re.IGNORECASE)
    [clip] = set(re.findall(r'<audio [^>]*src="([^"]+)"', page))
    played, rate = soundfile.read(split / "work/exp" / clip)
    assert np.abs(np.fft.rfft(played, rate)).argmax() == pytest.approx(SCENES["hum"], rel=0.3)


def test_labels_by_lot_get_a_verdict_against_them():
    sounds = [scene_sound("hum", 1, n, 16_000) for n in range(12)]
    clips = [sonoscene.Clip(sound, 16_000, "ab"[n % 2]) for n, sound in enumerate(sounds)]
    verdict = sonoscene.cross_validate(clips).verdict
    assert "Do not rely on it" in verdict and "clearly beats" not in verdict


@pytest.mark.parametrize("data", ["labels.csv", "work/data/eval", "work/data/eval_texture"])
def test_scoring_gives_what_the_recipe_gave(split, tmp_path, data):
    said = run("steps/score.py", split / "work/exp/best/final", split / data, tmp_path).stdout
    assert "83 %" in said and "was trained on audio" not in said
    wanted = [r for r in tsv(split / "work/exp/best/predictions.tsv") if r["fold"] == "eval"]
    assert tsv(tmp_path / "predictions.tsv") == wanted
    assert [row["correct"] for row in tsv(tmp_path / "results.tsv")] == ["5"]


def test_scoring_another_corpus(split, tmp_path):
    for name, scene in {"HUM": "hum", "Whis-tle": "whistle", "rain": "hiss"}.items():
        write_audio(tmp_path / f"other/{name}/a.wav", scene_sound(scene, 2, 9, channels=2))
    model = split / "work/exp/baseline_gmm/final"
    results = sonoscene.score(model, tmp_path / "other", tmp_path / "out")
    assert (results.scores[0].accuracy, results.scores[0].segments) == (1, 4)
    assert "does not know rain" in results.verdict and len(results.predictions) == 6
    assert (tmp_path / "out/report.html").exists() and not results.warnings
    own = sonoscene.score(model, split / "work/data/all")
    assert "was trained on audio of 9 of these locations" in own.warnings[0]
    for name in ("HUM", "Whis-tle"):
        shutil.rmtree(tmp_path / "other" / name)
    said = refused("steps/score.py", model, tmp_path / "other", tmp_path / "out")
    assert "has none of the model's scenes" in said


def test_a_stored_model_of_the_first_release_is_scored(split, tmp_path):
    run("steps/score.py", ROOT / "tests/stored/format1_fusion", split / "labels.csv", tmp_path)
    assert len(tsv(tmp_path / "predictions.tsv")) == 6


def test_a_sweep_keeps_every_run_and_shares_the_features(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(12):
        sound = scene_sound("hum", 1, number) + rng.uniform(0, 0.01) * scene_sound("hiss", 1)
        write_audio(tmp_path / f"corpus/{'ab'[number % 2]}/{number}.wav", sound)
    (tmp_path / "mine.conf").write_text("--feats=mfcc:0-9\n--classifier=gmm_diag\n")
    options = [
        "--corpus",
        tmp_path / "corpus",
        "--num-folds=2",
        "--systems",
        tmp_path / "mine.conf",
    ]
    sweep = ["--sweep", "gmm_diag.num-components=1,2", "--seeds", "0 1 2"]
    said = recipe("custom", *options, *sweep, "--work-dir", tmp_path / "sweep").stdout
    assert "The sweep in cross-validation" in said
    assert [path.parent.name for path in tmp_path.glob("sweep/data/systems/*/all")] == ["mine"]

    def hits(work, name):
        rows = tsv(tmp_path / work / "exp" / name / "predictions.tsv")
        return np.array([row["scene"] == row["answer"] for row in rows])

    runs = [[hits("sweep", f"mine.num-components_{n}.seed{s}") for s in range(3)] for n in (1, 2)]
    accuracies = np.mean(runs, axis=2)
    assert accuracies.std() > 0
    for row, own in zip(tsv(tmp_path / "sweep/exp/sweep.tsv"), accuracies, strict=True):
        gaps = own - accuracies[0]
        found = [float(row[name]) for name in ("mean", "sd", "difference", "difference_sd")]
        assert found == pytest.approx([own.mean(), own.std(ddof=1), gaps.mean(), gaps.std(ddof=1)])
        assert float(row["low"]) <= gaps.mean() <= float(row["high"])

    with (tmp_path / "mine.conf").open("a") as conf:
        conf.write("--gmm_diag.num-components=2\n")
    recipe("custom", *options, "--seed=2", "--work-dir", tmp_path / "plain")
    plain, swept = (
        (tmp_path / name / "predictions.tsv").read_text()
        for name in ("plain/exp/mine", "sweep/exp/mine.num-components_2.seed2")
    )
    assert plain == swept


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--sweep=sharpness=1 2", 'expected "CONF.OPTION=A B C"'),
        ("--sweep=fusion.sharp=1 2", "--sweep: unknown option --sharp"),
        ("--sweep=fusion.clip=1 x", "--sweep: --clip must be a number"),
        ("--sweep=tdnn.num-epochs=1 2", "CONF is one of"),
        ("--seeds=1 two", "expected whole numbers"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(tmp_path, option, message):
    assert message in refused("egs/custom/run.sh", "--corpus=x", option, "--work-dir", tmp_path)


def test_a_tau_corpus_runs_as_it_unpacks(tmp_path):
    folder = tmp_path / "TAU-urban-acoustic-scenes-2022-mobile-development"
    run("local/tau.py", "simulate", "--seconds=3", folder)
    train = folder / "evaluation_setup/fold1_train.csv"
    train.write_text("".join(train.read_text().splitlines(True)[:-2]))
    said = recipe("tau", "--corpus", tmp_path, "--work-dir", tmp_path / "work").stdout
    assert folder.name in said and "log loss" in said
    [result] = tsv(tmp_path / "work/exp/results.tsv")
    assert (result["fold"], result["total"]) == ("eval", "30") and int(result["correct"]) > 15
    report = (tmp_path / "work/exp/RESULTS.md").read_text()
    assert "by device" in report and "by city" in report and "the 2 that are in neither" in report
    assert "egs/tau/run.sh" in refused("local/dcase16.py", "prepare", folder, tmp_path / "data")
    run("local/custom.py", "--labels", folder / "meta.csv", tmp_path / "data")
    assert len(read_list(tmp_path / "data/spk2utt")) == 40


@pytest.mark.parametrize("name", ["TUT-acoustic-scenes-2017-development", "renamed"])
def test_tut_2017_is_not_taken_for_2016(tmp_path, name):
    folder, lists = tmp_path / name, {}
    for scene in ("hum", "hiss"):
        for fold in range(1, 5):
            clip = f"audio/{scene}{fold}_0_10.wav"
            write_audio(folder / clip, scene_sound(scene, 0.2, fold))
            parts = [f"fold{k}_{'test' if k == fold else 'train'}.txt" for k in range(1, 5)]
            for part in ["../meta.txt", *parts]:
                lists[part] = lists.get(part, "") + f"{clip}\t{scene}\t{scene}{fold}\n"
    (folder / "evaluation_setup").mkdir()
    for part, text in lists.items():
        (folder / "evaluation_setup" / part).write_text(text)
    run("local/dcase16.py", "prepare", folder, tmp_path / "data")
    about = json.loads((tmp_path / "data/all/corpus.json").read_text())
    assert about["name"] == "DCASE 2017 task 1" and "published" not in about


def test_many_short_recordings_share_archives(tmp_path, monkeypatch):
    files = {
        f"u{n:02}": write_audio(tmp_path / f"{n}.wav", scene_sound("hum", 0.1, n))
        for n in range(40)
    }
    data = DataDir.read(write_lists(tmp_path / "data", wav_scp=files))

    def extract(name):
        outputs = {tmp_path / name: load_feature("mfcc")}
        extraction.Extraction(data, outputs, 1).run(LocalLauncher(1), 1)
        return set((tmp_path / name).glob("ark/*.ark"))

    assert len(extract("apart")) == 40
    monkeypatch.setattr(extraction, "MANY_BATCHES", 10)
    monkeypatch.setattr(extraction, "PACK_BYTES", 70_000)
    packs = extract("packed")
    apart, packed = (read_scp(tmp_path / name / "feats.scp") for name in ("apart", "packed"))
    assert 3 < len(packs) < 20 and all(np.array_equal(apart[key], packed[key]) for key in files)
    write_audio(files["u20"], scene_sound("hiss", 0.1))
    assert 1 <= len(packs - extract("packed")) <= 2
