import json
import shutil

import numpy as np
import pytest
import soundfile

import sonoscene
from support import ROOT, SCENES, noise, read_list, read_scp, refused, run, scene_sound, write_audio

CLASSIFY = "steps/classify.py"


def answers(done):
    return [line.split("\t") for line in done.stdout.splitlines()]


@pytest.mark.parametrize(("system", "lowest_rate"), [("mfcc_gmm", 32_000), ("best", 16_000)])
def test_a_copied_model_classifies_any_rate_and_layout(trained, tmp_path, system, lowest_rate):
    model = shutil.copytree(trained / f"exp/{system}/final", tmp_path / "model")
    for scene in SCENES:
        for rate, channels in [(44_100, 1), (lowest_rate, 2), (96_000, 4)]:
            write_audio(
                tmp_path / f"new/{scene}/{rate}.flac",
                scene_sound(scene, 2, 9, rate, channels),
                rate,
            )
    lines = answers(run(CLASSIFY, "--layout=ambix", model, tmp_path / "new"))
    assert len(lines) == 9
    assert all(file.split("/")[-2] == scene and 1 / 3 < float(p) <= 1 for file, scene, p in lines)


def test_a_band_that_a_gmm_has_always_heard_is_missed_aloud(trained, tmp_path):
    narrow = write_audio(tmp_path / "narrow.wav", scene_sound("hum", 2, 9, 16_000), 16_000)
    assert "nothing above 8000 Hz" in run(CLASSIFY, trained / "exp/mfcc_gmm/final", narrow).stderr
    assert not run(CLASSIFY, trained / "exp/best/final", narrow).stderr


def test_a_dead_input_is_silence(trained):
    model = sonoscene.load_model(trained / "exp/mfcc_gmm/final")
    for samples in (np.full(9000, 0.01), np.sign(noise(1)) / 2**15):
        assert model.classify(samples, 48_000).scene == "(silence)"


def test_bad_files_are_named_and_the_rest_classified(trained, tmp_path):
    good = write_audio(tmp_path / "good.wav", scene_sound("hum", 2, 9, channels=4))
    silent, mono = (
        write_audio(tmp_path / "silent.wav", np.zeros((9000, 4))),
        write_audio(tmp_path / "mono.wav", noise(1)),
    )
    (tmp_path / "empty").mkdir()
    inputs = [mono, good, tmp_path / "absent.wav", tmp_path / "empty", silent]
    done = run(CLASSIFY, "--layout=ambix", trained / "exp/all_gmm/final", *inputs, status=1)
    assert [line[:2] for line in answers(done)] == [[str(good), "hum"], [str(silent), "(silence)"]]
    for cause in (
        "mono.wav: is mono",
        "absent.wav: no such file",
        "empty: is a folder without audio",
    ):
        assert cause in done.stderr


@pytest.mark.parametrize("system", ["all_gmm", "best"])
def test_the_script_the_api_and_decoding_agree(trained, system):
    fold = trained / f"exp/{system}/fold1"
    key, scores = min(read_scp(fold / "decode/scores.scp").items())
    recording, start, end = read_list(trained / "data/all/segments")[key].split()
    path = read_list(trained / "data/all/wav.scp")[recording]
    samples, rate = soundfile.read(path)
    model = sonoscene.load_model(fold)
    segment = model.classify(
        samples[int(float(start) * rate) : int(float(end) * rate)], rate, "ambix"
    )
    odds = np.exp(scores - scores.max())
    np.testing.assert_allclose(list(segment.probabilities.values()), odds / odds.sum(), atol=1e-4)
    [printed] = json.loads(run(CLASSIFY, "--json", "--layout=ambix", fold, path).stdout)
    for prediction in (model.classify_file(path, "ambix"), model.classify(samples, rate, "ambix")):
        assert printed["probabilities"] == pytest.approx(prediction.probabilities, abs=1e-4)


def test_turning_or_mirroring_the_field_changes_no_prediction_of_best(trained):
    model = sonoscene.load_model(trained / "exp/best/final")
    field = scene_sound("hum", 2, 9, channels=4) + scene_sound("whistle", 2, 9, channels=4)
    c, s = np.cos(1), np.sin(1)
    expected = model.classify(field, 48_000, "ambix").probabilities
    for matrix in (
        np.diag([1, -1, 1, 1]),
        [[1, 0, 0, 0], [0, c, 0, -s], [0, 0, 1, 0], [0, s, 0, c]],
    ):
        assert model.classify(field @ matrix, 48_000, "ambix").probabilities == pytest.approx(
            expected, abs=1e-3
        )


def test_the_api_refuses_arrays_that_it_could_misread():
    for samples, cause in [
        (np.ones(900, np.int16), "floats"),
        (noise(1, channels=2).T, "transpose"),
        (np.full(9, np.nan), "NaN"),
    ]:
        with pytest.raises(sonoscene.InputError, match=cause):
            sonoscene.extract_features(samples, 48_000, "mfcc")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "has format 2"),
        ({"sha256": "0"}, "model.safetensors is damaged"),
        ({"scenes": ["a"]}, "scenes and weights disagree"),
        ({"classifier": {"type": "..os"}}, "there is no type"),
        ({"features": {"format": 1}}, "not a description of features"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, change, cause):
    model = shutil.copytree(trained / "exp/mfcc_gmm/final", tmp_path / "model")
    (model / "model.json").write_text(
        json.dumps(json.loads((model / "model.json").read_text()) | change)
    )
    assert cause in refused(CLASSIFY, model, "a.wav")


@pytest.mark.parametrize(
    "model", sorted((ROOT / "tests/stored").glob("*/model.json")), ids=lambda path: path.parent.name
)
def test_models_of_earlier_releases_give_the_same_answers(model, monkeypatch):
    """tests/stored holds small models of simulated sounds. They must never be made again."""
    monkeypatch.setattr("sonoscene.device.cpu_has_bfloat16", lambda: False)
    sound = sum(scene_sound(scene, 2, 9, channels=4) for scene in SCENES)
    # The TDNN's first answers were in bfloat16, which not every processor has.
    expected = json.loads(max(model.parent.glob("expected*.json")).read_text())
    found = sonoscene.load_model(model.parent, "cpu").classify(sound, 48_000, "ambix")
    assert found.probabilities == pytest.approx(expected, abs=0.02)
