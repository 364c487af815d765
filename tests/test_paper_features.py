import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import references
from sonoscene import extract_features
from sonoscene.config import load_feature
from support import (
    direction_gains,
    make_feats,
    noise,
    peak_megabytes,
    read_list,
    read_scp,
    write_audio,
    write_lists,
)

AZIMUTH, ELEVATION, DIFFUSENESS = (np.s_[:, start : start + 20] for start in (0, 20, 40))


def turn(degrees):
    return (degrees + 180) % 360 - 180


def dirac(samples, rate=24_000):
    return extract_features(samples, rate, "dirac", layout="ambix")


def lively(seconds, rate, channels=1):
    """Noise whose level ranges over more than 80 dB."""
    samples = noise(seconds, rate, channels)
    return samples * 10 ** (2.5 * np.sin(np.arange(len(samples)) / rate)[:, None] - 2.2)


@pytest.mark.parametrize("conf", ["mfcc", "mfcc_baseline", "amfb"])
@pytest.mark.parametrize(("seconds", "rate"), [(0.31, 44_100), (50, 48_000)])
def test_features_agree_with_librosa_and_the_equations(tmp_path, conf, seconds, rate):
    samples = lively(seconds, rate).astype(np.float32)
    path = write_audio(tmp_path / "a.wav", samples, rate, "FLOAT")
    ours, expected = (
        make_feats(tmp_path, conf, {"a": path})["a"],
        getattr(references, conf)(samples[:, 0], rate),
    )
    assert ours.dtype == np.float32 and ours.shape == expected.shape
    errors = np.abs(ours - expected) / expected.std(axis=0)
    assert np.quantile(errors, 0.999) < 0.005 and errors.max() < 0.1


def test_stereo_gives_three_tracks_of_amfb_and_the_mean_for_mfcc(tmp_path):
    samples = noise(1, channels=2) * [1, 0.25]
    entries = {"a": write_audio(tmp_path / "a.wav", samples)}
    tracks = make_feats(tmp_path, "amfb", entries)
    for name, mix in {"left": [1, 0], "right": [0, 1], "mean": [0.5, 0.5]}.items():
        np.testing.assert_allclose(
            tracks[f"a-{name}"], references.amfb(samples @ mix, 48_000), 1e-3, 0.02
        )
    assert set(read_list(tmp_path / "amfb/utt2uniq").values()) == {"a"}
    expected = references.mfcc(samples.mean(axis=1), 48_000)
    np.testing.assert_allclose(make_feats(tmp_path, "mfcc", entries)["a"], expected, atol=0.02)


def test_modulation_filters_have_the_centres_and_bandwidths_of_table_1():
    filters = load_feature("amfb").filters
    assert np.count_nonzero(filters, axis=1).tolist() == [17, 27, 23, 17, 7]
    hz = np.arange(-50, 50, 0.01)
    gains = np.abs(filters @ np.exp(2j * np.pi * np.outer(np.arange(-13, 14) / 100, hz)))
    for gain, (centre, bandwidth) in zip(gains, references.MODULATION_FILTERS):
        assert hz[gain.argmax()] == pytest.approx(centre, abs=0.01)
        assert np.sum(gain**2 >= gain.max() ** 2 / 2) * 0.01 == pytest.approx(bandwidth, rel=0.01)


@given(st.floats(-180, 180), st.floats(-88, 88))
def test_a_plane_wave_gives_its_direction_and_no_diffuseness(azimuth, elevation):
    features = dirac(noise(0.4) * direction_gains(azimuth, elevation), 48_000)
    assert np.abs(turn(features[AZIMUTH] - azimuth)).max() < 0.05
    assert np.abs(features[ELEVATION] - elevation).max() < 0.05
    assert features[DIFFUSENESS].max() < 1e-4


def test_an_isotropic_field_is_diffuse():
    height, turns = np.linspace(-1, 1, 401)[1::2], np.arange(200) * 137.508
    gains = [direction_gains(a, e) for a, e in zip(turns, np.degrees(np.arcsin(height)))]
    assert dirac(noise(2, 24_000, 200) @ gains)[:, 55:].mean() > 0.9


@given(st.floats(-180, 180))
def test_turning_the_field_moves_azimuth_alone(angle):
    sources = noise(0.4, 24_000, 2)

    def field(heading):
        return dirac(
            sources @ [direction_gains(20 + heading, 30), direction_gains(80 + heading, -10)]
        )

    before, after = field(0), field(angle)
    assert np.abs(turn(after[AZIMUTH] - before[AZIMUTH] - angle)).max() < 0.05
    np.testing.assert_allclose(after[:, 20:], before[:, 20:], atol=0.01)


def assert_within_tolerance(ours, expected):
    assert ours.shape == expected.shape
    ours, expected = ours[4:-4], expected[4:-4]
    assert np.quantile(np.abs(ours - expected)[DIFFUSENESS], 0.95, axis=0).max() < 0.02
    one, other = (direction_gains_of(features) for features in (ours, expected))
    angles = np.degrees(np.arccos(np.clip(np.sum(one * other, axis=0), -1, 1)))
    assert np.quantile(angles[expected[DIFFUSENESS] < 0.8], 0.95) < 2


def direction_gains_of(features):
    a, e = np.radians([features[AZIMUTH], features[ELEVATION]], dtype=float)
    return np.array([np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)])


def test_dirac_agrees_with_the_time_domain_on_eigenscape(tmp_path, real_data):
    path = real_data / "eigenscape/Beach.1.wav"
    ours = make_feats(tmp_path, "dirac", {"a": path}, reco2layout={"a": "ambix"})["a"]
    assert_within_tolerance(ours, references.dirac(*soundfile.read(path)))


def test_dirac_agrees_with_the_time_domain_across_blocks():
    gains = [direction_gains(*angles) for angles in [(10, 5), (120, 40), (-90, -20)]]
    field = noise(13, channels=3) @ gains
    assert_within_tolerance(dirac(field, 48_000), references.dirac(field, 48_000))


def test_digital_silence_is_stored_and_marked(tmp_path):
    samples = noise(6, channels=4)
    samples[96_000:240_000] = 0
    entries, layouts = {"a": write_audio(tmp_path / "a.wav", samples)}, {"a": "ambix"}
    features = make_feats(tmp_path, "dirac", entries, reco2layout=layouts)["a"]
    assert (features[110:220] == np.repeat([0, 0, 1], 20)).all()
    starts = np.arange(len(features)) * 1024 - 2048
    silent = (starts >= 96_000) & (starts + 4096 <= 240_000)
    assert (read_scp(tmp_path / "dirac/vad.scp")["a"] == ~silent).all()
    assert (extract_features(np.zeros(4000), 16_000, "amfb")[:, -3:] == 0).all()


@given(
    st.sampled_from(
        ["mfcc", "mfcc_baseline", "dirac", "amfb", "texture", "spectrum", "stereo", "ambisonic"]
    ),
    st.integers(1, 3000),
    st.sampled_from([8000, 44_100, 192_000]),
    st.lists(st.sampled_from([0, 1e-30, 1, 1e6]), min_size=4, max_size=4),
)
def test_short_silent_and_dead_audio_gives_numbers(conf, length, rate, gains):
    samples = (noise(1, length, 4) * gains)[:, : 2 if conf == "stereo" else 4]
    features = extract_features(samples, rate, conf, None if conf == "stereo" else "ambix")
    assert len(features) >= 1 and np.isfinite(features).all()


def test_memory_does_not_grow_with_the_recording(tmp_path):
    peaks = []
    for minutes in (8, 40):
        path = write_audio(
            tmp_path / "a.wav", np.tile(noise(60, 16_000), (minutes, 1)), 16_000, "PCM_16"
        )
        data = write_lists(tmp_path / "data", wav_scp={"a": path})
        peaks.append(peak_megabytes("steps/make_feats.py", "--config=amfb", data, tmp_path / "out"))
    assert peaks[1] < peaks[0] + 30 < 500
