"""Folds by time, and scenes that cannot be tested."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sonoscene
from sonoscene.corpus import folds
from sonoscene.corpus.custom import read_collection
from sonoscene.data.datadir import DataDir
from support import noise, read_csv, read_list, recipe, scene_sound, write_audio, write_corpus

RATE = 8000
MONDAY = datetime(2026, 5, 4)


def write_schedule(root, scenes, minutes):
    """A recorder without a serial number, whose files were sorted into folders."""
    for number, scene in enumerate(scenes):
        time = MONDAY + timedelta(minutes=minutes * number)
        sound = scene_sound(scene, 1, number, 16_000)
        write_audio(root / scene / f"{time:%Y%m%d_%H%M%S}.wav", sound, 16_000)
    return root


def test_one_day_at_one_site_is_folded_by_time_and_says_so(tmp_path):
    day = ["hum"] * 12 + ["whistle"] * 10 + ["hiss"] + ["whistle"] * 13 + ["hum"] * 12
    options = ["--corpus", write_schedule(tmp_path / "monday", day, 30), "--work-dir", tmp_path]
    said = recipe("custom", *options, "--systems", "best baseline_gmm").stdout
    assert "for other times at this site, and not for new places" in said
    assert "trained on hiss, but that is not tested" in said
    report = (tmp_path / "exp/RESULTS.md").read_text()
    assert "6 blocks of 4 hours" in report and "not tested" in report.partition("by scene")[2]
    rows = read_csv(tmp_path / "exp/best/predictions.tsv", "\t")
    assert len(rows) == 47 and all(row["answer"] == row["scene"] for row in rows)
    model = sonoscene.load_model(tmp_path / "exp/best/final")
    assert model.classify(scene_sound("hiss", 1, 99, 16_000), 16_000).scene == "hiss"

    def times(name):
        files = read_list(tmp_path / f"data/systems/best/{name}/wav.scp").values()
        return np.array([datetime.strptime(f[-19:-4], "%Y%m%d_%H%M%S").timestamp() for f in files])

    for fold in {row["fold"] for row in rows}:
        assert np.abs(np.subtract.outer(times(f"train{fold}"), times(f"test{fold}"))).min() > 1800


def test_several_days_are_folded_by_day(tmp_path):
    root = write_schedule(tmp_path, ["hum", "hum", "whistle", "whistle"] * 3, 360)
    data = read_collection(root, 10).for_training(4, 0)["all"]
    days = {(data["utt2spk"][key][-13:-5], fold) for key, fold in data["utt2fold"].items()}
    assert data.corpus["blocks"] == "days" and len(days) == len(dict(days)) == 3


def test_a_recorder_that_moves_on_is_not_one_site(tmp_path):
    root = write_schedule(tmp_path, ["hum"] * 3 + ["whistle"] * 3, 5)
    assert len({one.location for one in read_collection(root, 10).recordings}) == 2


def test_one_long_file_keeps_a_guard_between_its_folds(tmp_path):
    write_audio(tmp_path / "monday.wav", noise(1200, 4000), 4000, "PCM_16")
    rows = (f"monday.wav,{n}:00,{n + 1}:00,{'ab'[n % 2]}\n" for n in range(20))
    (tmp_path / "labels.csv").write_text("file,start,end,scene\n" + "".join(rows))
    recipe("custom", "--labels", tmp_path / "labels.csv", "--stop-stage=1", "--work-dir", tmp_path)
    data = DataDir.read(tmp_path / "data/all")
    plan = folds.plan(data)
    assert sorted(key for fold in plan.values() for key in fold.test) == data.utterances
    for fold in plan.values():
        trained, tested = ([data.segments[key].start for key in keys] for keys in fold)
        assert np.abs(np.subtract.outer(trained, tested)).min() - 10 >= data.corpus["guard_seconds"]


def test_a_scene_at_one_location_is_learnt_but_not_tested(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", seconds=1)
    (corpus / "hiss/hiss-2.wav").unlink()
    results = sonoscene.cross_validate(corpus, work_dir=tmp_path / "work")
    assert {one.scene for one in results.predictions} == {"hum", "whistle"}
    assert "trained on hiss, but that is not tested" in results.verdict
    for path in (tmp_path / "work").glob("exp/best/*/model.json"):
        assert "hiss" in json.loads(path.read_text())["scenes"]


def test_a_model_that_cannot_be_tested_at_all_says_so(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", seconds=1, locations=1)
    said = recipe("custom", "--corpus", corpus, "--work-dir", tmp_path).stdout
    assert "could not be tested" in said and not read_csv(tmp_path / "exp/results.tsv", "\t")
    assert len(sonoscene.load_model(tmp_path / "exp/best/final").scenes) == 3


@pytest.mark.parametrize("most", [2, 4])
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1, max_size=20))
def test_no_fold_trains_on_a_location_that_tests_it(most, rows):
    tables = {
        name: {str(n): str(row[column]) for n, row in enumerate(rows)}
        for column, name in enumerate(["utt2spk", "utt2scene"])
    }
    data = folds.with_folds(DataDir(Path(), {}).changed(tables), most, 0)
    for fold in folds.plan(data).values():
        trained, tested = ({rows[int(key)] for key in keys} for keys in fold)
        assert not {place for place, _ in trained} & {place for place, _ in tested}
        assert {scene for _, scene in tested} <= {scene for _, scene in trained}
