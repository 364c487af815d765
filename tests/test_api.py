"""Python does what the shell does, and leaves its host alone."""

import io
import sys

import numpy as np
import pandas
import pytest

import sonoscene
from support import (
    ROOT,
    SCENES,
    accuracies,
    examples,
    noise,
    read_csv,
    run,
    scene_sound,
    write_audio,
)


@pytest.fixture(scope="module")
def model(trained):
    return sonoscene.load_model(trained / "exp/best/final")


def test_cross_validation_gives_the_recipes_models_and_scores(trained, tmp_path):
    options = {"layout": "ambix", "segment_seconds": 2, "work_dir": tmp_path}
    results = sonoscene.cross_validate(trained.parent / "corpus", ["mfcc_gmm", "best"], **options)
    for name in ("mfcc_gmm/final/model.json", "best/fold2/model.safetensors"):
        assert (tmp_path / "exp" / name).read_bytes() == (trained / "exp" / name).read_bytes()
    scores = pandas.DataFrame(results.scores).set_index("system")
    assert dict(scores.accuracy) == accuracies(tmp_path) and (scores.low < scores.accuracy).all()
    rows = pandas.DataFrame(results.predictions)
    assert len(rows) == 2 * 18 and (rows.groupby("location").fold.nunique() == 1).all()
    assert dict((rows.answer == rows.scene).groupby(rows.system).mean()) == dict(scores.accuracy)


@pytest.mark.parametrize(("system", "places"), [("best", 2), ("best", 1), ("baseline_gmm", 2)])
def test_training_from_arrays(tmp_path, system, places):
    clips = [(scene_sound(scene, 2, n), 48_000, scene) for scene in SCENES for n in range(places)]
    sonoscene.train(clips, system).save(tmp_path / "model")
    model = sonoscene.load_model(tmp_path / "model")
    assert model.classify(scene_sound("hum", 2, 9), 48_000).scene == "hum"
    assert model.calibrated == (places > 1) == (not model.caveats)


def test_training_refuses_a_copy_at_another_location():
    clips = [(scene_sound(scene, 2), 48_000, scene) for scene in SCENES for _ in range(2)]
    with pytest.raises(sonoscene.InputError, match="same audio"):
        sonoscene.train(clips)


def test_an_edited_plug_in_is_seen_by_a_running_program(tmp_path, monkeypatch):
    monkeypatch.setenv("SONOSCENE_PLUGINS", str(plugin := tmp_path / "energy.py"))
    (tmp_path / "my.conf").write_text("--type=energy\n--sample-rate=16000\n--frame-length=400")
    source, found = examples("extending.md", "python")[0], []
    for text in (source, source.replace("return np.log(", "return 2 * np.log(")):
        plugin.write_text(text)
        found.append(sonoscene.extract_features(noise(1), 48_000, tmp_path / "my.conf"))
    np.testing.assert_allclose(found[1], 2 * found[0])


def test_bad_clips_are_named():
    clips = [sonoscene.Clip(noise(1), 48_000, "a"), sonoscene.Clip(np.full(9, np.nan), 48_000, "b")]
    with pytest.raises(sonoscene.InputError, match="clip 1: has a NaN"):
        sonoscene.train(clips)


def test_many_files_and_file_objects(model, tmp_path):
    path = write_audio(tmp_path / "in/a.flac", scene_sound("hum", 2, 9))
    given = [tmp_path / "in", io.BytesIO(path.read_bytes()), str(tmp_path / "absent.wav")]
    rows = pandas.DataFrame(model.classify_files(given))
    assert list(rows.scene[:2]) == ["hum", "hum"] and rows.probability[0] == rows.probability[1]
    assert list(rows.error.isna()) == [True, True, False] and "no such file" in rows.error[2]


def test_a_live_stream_is_answered_as_it_arrives(model):
    sound, given = np.vstack([scene_sound(scene, 2, 9) for scene in SCENES])[:-9000], []

    def blocks():
        buffer = np.empty((1000, 1))
        for start in range(0, len(sound), 1000):
            given.append(start + 1000)
            buffer[:] = sound[start : start + 1000]
            yield buffer

    found = [(window, given[-1]) for window in model.classify_stream(blocks(), 48_000)]
    assert [window.scene for window, _ in found] == list(SCENES)
    assert all(round(window.end * 48_000) == heard for window, heard in found)
    assert found[1][0].probabilities == model.classify(sound[96_000:192_000], 48_000).probabilities


@pytest.mark.parametrize("name", ["fusion", "gmm_diag", "tdnn"])
def test_embeddings_are_nearer_within_a_scene(name):
    model = sonoscene.load_model(ROOT / f"tests/stored/format1_{name}")
    hum, again, hiss = (
        model.embed(scene_sound(scene, 2, seed, channels=4), 48_000, "ambix")
        for scene, seed in [("hum", 8), ("hum", 9), ("hiss", 9)]
    )
    assert hum.ndim == 1 and np.linalg.norm(hum - again) < np.linalg.norm(hum - hiss)
    with pytest.raises(sonoscene.InputError, match="silent"):
        model.embed(np.zeros((9000, 4)), 48_000, "ambix")


def test_a_survey_has_the_rows_of_its_tables(model, tmp_path):
    path = write_audio(tmp_path / "a.wav", scene_sound("hum", 6, 9))
    survey = sonoscene.survey_audio(model, path, tmp_path / "out", full_scale_db=120)
    for rows, name in ((survey.windows, "timeline"), (survey.scenes, "scenes")):
        written = [float(row["laeq"]) for row in read_csv(tmp_path / f"out/{name}.csv")]
        assert list(pandas.DataFrame(rows).laeq) == pytest.approx(written, abs=0.01)
    with pytest.raises(sonoscene.InputError, match="smooth_windows"):
        sonoscene.survey_audio(model, path, smooth_windows=2)


def test_the_host_keeps_its_threads_and_its_allocator():
    code = """
import os, sys, tracemalloc, numpy, scipy.fft, threadpoolctl
tracemalloc.start()
before = dict(os.environ)
import sonoscene
current, peak = tracemalloc.get_traced_memory()
tracemalloc.stop()
assert peak - current < 10 * 2**20  # freeing a large block would change glibc's thresholds
assert before == dict(os.environ) and not {"torch", "matplotlib", "av"} & set(sys.modules)
import torch
torch.set_num_threads(3)
pools = threadpoolctl.threadpool_info()
sonoscene.load_model("tests/stored/format1_tdnn").classify(numpy.sin(numpy.arange(9000.0)), 48000)
print(torch.get_num_threads(), pools == threadpoolctl.threadpool_info())
"""
    assert run(sys.executable, "-c", code, cwd=ROOT).stdout == "3 True\n"
