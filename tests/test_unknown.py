"""Sounds that a model has no business naming."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import sonoscene
from sonoscene import config
from sonoscene.models.fusion.novelty import STEADY
from support import ROOT, noise, read_csv, run, scene_sound, tone, write_audio

RATE = 16_000
RHYTHMS = {"waves": 0.6, "engine": 11, "steps": 2.5}


def pulsing(hz, seed, seconds=4):
    """A noise of the place's own colour, which comes and goes at about this rate."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    sound = lfilter([0.3], [1, -rng.uniform(0.5, 0.9)], rng.normal(0, 0.05, len(time)))
    return sound * np.exp(
        rng.uniform(0.8, 1.2) * np.sin(2 * np.pi * hz * rng.uniform(0.9, 1.1) * time)
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    clips = [
        (pulsing(hz, [number, place]), RATE, scene)
        for number, (scene, hz) in enumerate(RHYTHMS.items())
        for place in range(8)
    ]
    sonoscene.train(clips).save(path := tmp_path_factory.mktemp("unknown") / "model")
    return sonoscene.load_model(path)


def test_known_scenes_at_new_places_are_kept(model):
    tested = [(scene, pulsing(hz, 100 + n)) for scene, hz in RHYTHMS.items() for n in range(10)]
    assert np.mean([model.classify(sound, RATE).scene == scene for scene, sound in tested]) >= 0.85


@pytest.mark.parametrize(
    "sound",
    [
        noise(4),
        lfilter([0.05], [1, -0.99], noise(4), axis=0),
        tone(4, 0.5),
        tone(4, 0.1, 50) + tone(4, 0.05, 150) + noise(4) / 10,
        np.sign(tone(4, 1, 3)) * tone(4, 0.3, 700) * (tone(4, 1, 1) > 0) + noise(4) / 99,
    ],
    ids=["hiss", "rumble", "calibrator", "hum", "beeps"],
)
def test_other_sounds_are_unknown_and_keep_their_probabilities(model, sound):
    prediction = model.classify(sound, 48_000)
    assert prediction.scene == "(unknown)" and list(prediction.probabilities) == model.scenes
    assert prediction.probability == max(prediction.probabilities.values())


@settings(max_examples=25)
@given(st.floats(-0.5, 0.99), st.floats(0.6, 12), st.integers(40, 9000), st.floats(0, 1))
def test_any_steady_noise_or_tone_has_no_activity(pole, seconds, pitch, amplitude):
    bands = config.load_feature("bands")
    sound = lfilter([0.1], [1, -pole], noise(seconds), axis=0) + tone(seconds, amplitude, pitch)
    assert (
        sonoscene.extract_features(sound, 48_000, "bands")[0, bands.activity_columns].max() < STEADY
    )


def test_a_trained_scene_may_itself_be_a_plain_noise(trained):
    model = sonoscene.load_model(trained / "exp/best/final")
    assert model.classify(scene_sound("hiss", 12, 9), 48_000).scene == "hiss"


@pytest.mark.parametrize("name", ["fusion", "gmm_diag"])
def test_too_little_sound_is_unknown_with_any_model(name):
    model = sonoscene.load_model(ROOT / f"tests/stored/format1_{name}")
    sound = scene_sound("hum", 1, 9, channels=4)
    short = [sound[:960], sound[:9600], np.pad(sound[:960], ((0, 96_000), (0, 0)))]
    assert {model.classify(one, 48_000, "ambix").scene for one in short} == {"(unknown)"}
    assert model.classify(sound, 48_000, "ambix").scene in model.scenes


def test_classify_and_survey_say_unknown_and_smoothing_keeps_it(model, tmp_path):
    parts = [pulsing(11, 100), noise(4, RATE)[:, 0], pulsing(11, 101)]
    path = write_audio(tmp_path / "a.wav", np.hstack(parts), RATE)
    run("steps/survey.py", model.directory, path, tmp_path / "out")
    rows = read_csv(tmp_path / "out/timeline.csv")
    assert [row["smoothed_scene"] for row in rows] == ["engine", "(unknown)", "engine"]
    hiss = write_audio(tmp_path / "hiss.wav", noise(4))
    assert "\t(unknown)\t" in run("steps/classify.py", model.directory, hiss).stdout


def test_a_model_of_real_scenes_does_not_know_a_baby_or_a_cockerel(real_data):
    clips = []
    for path in sorted(real_data.glob("scenes/*/*")):
        samples, rate = soundfile.read(path, 48_000 * 20)
        clips.append((samples, rate, path.parent.name))
    events = [*real_data.glob("esc10/*Baby*/1-*"), *real_data.glob("esc10/*Rooster/1-*")]
    answers = [one.scene for one in sonoscene.train(clips).classify_files(events)]
    assert answers.count("(unknown)") >= 0.85 * len(events) > 10
