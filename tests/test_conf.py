"""Conf files and systems that override others, and the types that researchers expect."""

import librosa
import numpy as np
import pytest

from sonoscene import InputError, config, extract_features
from sonoscene.features import librosa_features
from sonoscene.pipeline.systems import load_system
from support import SCENES, scene_sound

SOUND = sum(scene_sound(scene, 3.01, rate=22_050) for scene in SCENES)[:, 0].astype(np.float32)


def write(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def test_a_conf_file_overrides_another(tmp_path):
    write(tmp_path / "few.conf", "--num-ceps=13", "--config=mfcc")
    found = config.load_feature(
        write(tmp_path / "a/b.conf", "--config=../few.conf", "--range-db=9")
    )
    assert found == config.load_feature("mfcc", num_ceps=13, range_db=9)
    write(tmp_path / "few.conf", "--config=./a/b.conf")
    with pytest.raises(InputError, match=r"few.conf:1: .*b.conf would include itself"):
        config.load_feature(tmp_path / "a/b.conf")


def test_a_system_overrides_another_and_its_conf_files(tmp_path):
    write(tmp_path / "base/mine.conf", "--config=mfcc")
    write(tmp_path / "base/system.conf", "--config=mfcc_gmm", "--feats=./mine.conf dirac:0-3")
    lines = ["--config=base/system.conf", "--mine.num-ceps=5", "--gmm_full.num-components=2"]
    system = load_system(write(tmp_path / "small.conf", *lines))
    assert (system.name, system.dim, system.classifier.num_components) == ("small", 9, 2)
    assert [one.name == one.conf.stem for one in system.inputs] == [False, True]
    for line in ("--mfcc.num-ceps=5", "--mine.ceps=5", "--mine.num-ceps=many", "--seed=1"):
        with pytest.raises(InputError, match="bad.conf:2: "):
            load_system(write(tmp_path / "bad.conf", lines[0], line))


def test_fbank_is_librosas_log_mel():
    found = extract_features(SOUND, 44_100, "fbank")
    mel = librosa.feature.melspectrogram(y=SOUND, sr=44_100, hop_length=882, n_mels=64)
    np.testing.assert_allclose(found, librosa.power_to_db(mel).T, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("spectral_centroid", {}),
        ("spectral_contrast", {"n_bands": 4}),
        ("chroma_stft", {"tuning": 0}),
        ("mfcc", {"n_mfcc": 13}),
        ("melspectrogram", {"n_mels": 20}),
        ("poly_features", {"order": 2}),
        ("rms", {}),
        ("zero_crossing_rate", {}),
    ],
)
def test_librosas_functions_give_librosas_values(name, arguments):
    call = f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})"
    found = extract_features(SOUND, 22_050, "librosa", functions=f"{call}, rms", hop_length=300)
    expected = getattr(librosa.feature, name)(y=SOUND, hop_length=300, **arguments).T
    np.testing.assert_allclose(found[:, :-1], expected, rtol=1e-4, atol=1e-5)


def test_long_audio_goes_to_librosa_in_blocks(monkeypatch):
    whole = extract_features(SOUND, 22_050, "librosa")
    monkeypatch.setattr(librosa_features, "BLOCK_SECONDS", 1)
    monkeypatch.setattr(librosa_features, "CONTEXT_SECONDS", 0.2)
    np.testing.assert_allclose(extract_features(SOUND, 22_050, "librosa"), whole, rtol=1e-3)
    for samples in (SOUND[:1], np.zeros(3000)):
        assert np.isfinite(extract_features(samples, 22_050, "librosa")).all()


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ("nonesuch", "has no nonesuch"),
        ("delta", "has no delta that takes audio"),
        ("rms(colour=3)", "colour"),
        ("rms(center=False)", "its frames as they are"),
        ("tempo", "no value for each frame"),
        ("rms(pad_mode=print(1))", "expected calls"),
        ("os.getcwd()", "expected calls"),
    ],
)
def test_bad_functions_are_named(functions, cause):
    with pytest.raises(InputError, match=cause):
        extract_features(SOUND, 22_050, "librosa", functions=functions)
