"""Audio is judged by what it holds, and a format cannot stand in for a label."""

import io
import json

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import sonoscene
from sonoscene import config
from sonoscene.audio import content
from sonoscene.audio.hole_filling import fill_holes
from support import accuracies, noise, recipe, run, scene_sound, write_audio, write_corpus


def coloured(seconds, seed=0, channels=1, pole=0.9):
    return lfilter([0.3], [1, -pole], noise(seconds, 48_000, channels, seed), axis=0)


def upsampled(samples, rate):
    wide = soxr.resample(soxr.resample(samples, 48_000, rate), rate, 48_000)
    return np.round(wide * 2**15) / 2**15


def mp3(samples, level=0.97):
    options = {"format": "MP3", "compression_level": level, "bitrate_mode": "CONSTANT"}
    soundfile.write(coded := io.BytesIO(), samples, 48_000, **options)
    return soundfile.read(io.BytesIO(coded.getvalue()), always_2d=True)[0]


def dual_mono(samples):
    dither = np.random.default_rng(0).triangular(-1, 0, 1, (len(samples), 2))
    return np.round(samples.mean(axis=1, keepdims=True) * 2**15 + dither) / 2**15


def inspect(samples):
    return content.inspect(samples[:, 0].astype(np.float32), 48_000)


@settings(max_examples=20)
@given(
    st.sampled_from([8000, 11_025, 16_000, 22_050, 32_000]), st.floats(0, 0.95), st.floats(0.3, 4)
)
def test_the_bandwidth_of_upsampled_audio_is_that_of_its_rate(rate, pole, seconds):
    sound = coloured(seconds, pole=pole)
    assert inspect(sound) == (24_000, False)
    assert 0.9 < inspect(upsampled(sound, rate)).top / (rate / 2) < 1.1


def test_a_band_of_sound_over_a_floor_is_no_cliff():
    for scene in ("hum", "whistle", "hiss"):
        assert inspect(scene_sound(scene, 2)).top == 24_000


def test_upsampled_audio_gives_the_features_of_its_true_rate():
    narrow = soxr.resample(coloured(3), 48_000, 8000)
    wide = soxr.resample(narrow, 8000, 48_000)
    for conf in ("texture", "bands"):
        found, true = (
            sonoscene.extract_features(*x, conf) for x in ((wide, 48_000), (narrow, 8000))
        )
        assert np.array_equal(found != 0, true != 0) and np.median(np.abs(found - true)) < 0.01
        assert sonoscene.extract_features(wide, 48_000, conf, judge_content=False)[0, -9] != 0


def test_filling_holes_brings_coded_noise_nearer_to_the_original():
    texture, sound = config.load_feature("texture"), coloured(8, channels=2)
    coded = mp3(sound)
    assert inspect(coded).top < 7200
    clean, holed = (soxr.resample(x.mean(axis=1), 48_000, 16_000) for x in (sound, coded))
    clean, holed, filled = (
        texture.measure(x[None], 4000)[0]["ripples"]
        for x in (clean, holed, fill_holes(holed, 16_000))
    )
    assert np.abs(filled - clean).mean() < 0.8 * np.abs(holed - clean).mean()


def test_mono_on_two_channels_is_mono_but_a_narrow_image_is_not():
    sound = coloured(1, channels=2)
    for pair in (dual_mono(sound), dual_mono(sound / 100), sound[:, :1] * [1, 0.5]):
        assert content.is_mono(pair.T)
    assert not content.is_mono((sound @ [[1, 1], [0.03, -0.03]]).T)


@pytest.mark.parametrize(
    ("change", "named"),
    [(lambda x: upsampled(x, 16_000), "nothing above 9 kHz"), (dual_mono, "one channel's sound")],
    ids=["upsampled", "dual mono"],
)
def test_a_format_reads_chance_and_leads_the_results(tmp_path, change, named):
    for place in range(24):
        sound = coloured(2, place, 2, pole=np.random.default_rng(place).uniform(0.5, 0.95))
        write_audio(
            tmp_path / f"corpus/{'ab'[place % 2]}/{place}.wav", [sound, change(sound)][place % 2]
        )
    done = recipe("custom", "--corpus", tmp_path / "corpus", "--work-dir", tmp_path)
    assert accuracies(tmp_path)["best"] < 0.75
    for text in (done.stdout, (tmp_path / "exp/RESULTS.md").read_text()):
        assert "The format differs" in text.split("\n\n")[1] and named in text


def test_coding_that_goes_with_a_scene_is_named_and_mixed_formats_are_not(tmp_path):
    def warnings(coded):
        corpus = write_corpus(tmp_path / str(len(coded)), locations=4, seconds=0.5)
        for name in coded:
            path = corpus / f"{name}.wav"
            write_audio(path.with_suffix(".mp3"), soundfile.read(path)[0], subtype=None)
            path.unlink()
        run("local/custom.py", "--corpus", corpus, corpus / "data")
        return "".join(json.loads((corpus / "data/corpus.json").read_text())["warnings"])

    assert "hum has lossy coding at 4 of 4" in warnings([f"hum/hum-{n}" for n in (1, 2, 3, 4)])
    assert not warnings(["hum/hum-1", "hiss/hiss-2", "whistle/whistle-2"])
