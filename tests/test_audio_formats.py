"""Phones' files, tagged FLAC, and the channels of multitrack recorders."""

import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import sonoscene
from recorders import id3, with_flac_length, write_media
from sonoscene import audio
from support import (
    SCENES,
    accuracies,
    make_feats,
    noise,
    read_csv,
    read_list,
    recipe,
    refused,
    run,
    scene_sound,
    write_audio,
)

SOUND = noise(3.1, channels=2)
APE_TAG = (
    bytes(40) + b"APETAGEX" + (2000).to_bytes(4, "little") + (72).to_bytes(4, "little") + bytes(16)
)


def read(path, start=0, end=None):
    with audio.open_file(path) as source:
        return np.hstack(list(source.blocks(source.span(start, end), source.channels))).T


@pytest.mark.parametrize(
    "change",
    [
        lambda flac: id3(500) + flac,
        lambda flac: id3(300_000) + flac,
        lambda flac: flac + b"TAG" + bytes(125),
        lambda flac: flac + id3(300_000),
        lambda flac: id3(99) + flac + APE_TAG + b"TAG" + bytes(125),
        lambda flac: with_flac_length(flac, len(SOUND) // 2),
        lambda flac: with_flac_length(flac, len(SOUND) - 1),
        lambda flac: with_flac_length(flac, 4096),
        lambda flac: id3(99) + with_flac_length(flac, 0) + id3(99),
    ],
)
def test_flac_is_read_whole_whatever_is_around_it(tmp_path, change):
    path = write_audio(tmp_path / "a.flac", SOUND)
    path.write_bytes(change(path.read_bytes()))
    assert np.array_equal(read(path), SOUND) and np.array_equal(read(path, 3), SOUND[144_000:])


def test_tagged_flac_that_is_cut_short_is_still_refused(tmp_path):
    path = write_audio(tmp_path / "a.flac", SOUND)
    path.write_bytes(id3(99) + path.read_bytes()[:300_000] + b"TAG" + bytes(125))
    with pytest.raises(sonoscene.InputError, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("m4a", "aac"), ("mp4", "aac"), ("m4a", "alac"), ("webm", "libopus")]
)
def test_media_files_give_their_audio_in_time(tmp_path, suffix, codec):
    sound = scene_sound("hum", 70, channels=2)
    path = write_media(tmp_path / f"a.{suffix}", sound, codec)
    whole = read(path)
    assert abs(len(whole) - len(sound)) < 1100
    assert np.corrcoef(whole[:999_999, 1], sound[:999_999, 1])[0, 1] > 0.99
    # WebM gives its times only to the millisecond.
    later, reach = read(path, 65, 68)[:, 0], 72 if suffix == "webm" else 0
    around = whole[65 * 48_000 - reach : 68 * 48_000 + reach, 0]
    assert np.correlate(around, later).max() / (later @ later) == pytest.approx(1, abs=0.01)


def test_a_phones_file_is_found_classified_and_refused_when_cut(trained, tmp_path):
    path = write_media(tmp_path / "a.m4a", scene_sound("hum", 4, 9), "aac", movflags="faststart")
    assert "a.m4a\thum" in run("steps/classify.py", trained / "exp/best/final", tmp_path).stdout
    assert len(make_feats(tmp_path, "mfcc", {"a": path})["a"]) == 4 * 24_000 // 512 + 1
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "truncated" in refused("steps/classify.py", trained / "exp/best/final", path)


@pytest.mark.full
@pytest.mark.parametrize("name", ["a.m4a", "a.aac", "a.wv", "film.mp4", "film.webm", "film.mov"])
def test_media_files_decode_as_with_ffmpeg(tmp_path, name):
    source = write_audio(tmp_path / "in.wav", scene_sound("hum", 5, channels=2))
    picture = ["-f", "lavfi", "-i", "color=s=32x32:d=6"] if "film" in name else []
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *picture, tmp_path / name], check=True)
    line = ["ffmpeg", "-v", "error", "-i", tmp_path / name, "-c:a", "pcm_f32le", "-f", "wav", "-"]
    expected = soundfile.read(io.BytesIO(subprocess.check_output(line)))[0]
    found = read(tmp_path / name)
    assert 5 * 48_000 - 1100 <= len(found) <= len(expected)
    np.testing.assert_allclose(found, expected[: len(found)], atol=2e-3)


def multitrack(scene, seed):
    """Noise on six tracks, and the scene on the fourth and fifth."""
    tracks = noise(2, channels=8, seed=[seed, SCENES[scene], 5])
    tracks[:, 3:5] = scene_sound(scene, 2, seed, channels=2)
    return tracks


def test_channels_are_picked_in_recipes_classify_and_survey(tmp_path):
    for scene, seed in [(scene, seed) for scene in SCENES for seed in (1, 2, 3)]:
        write_audio(tmp_path / f"corpus/{scene}/{seed}.wav", multitrack(scene, seed))
    options = ["--corpus", tmp_path / "corpus", "--work-dir", tmp_path]
    assert "--channels 1,2" in recipe("custom", *options, status=1).stderr
    write_audio(tmp_path / "corpus/hum/mono.wav", scene_sound("hum", 2, 4))
    recipe("custom", *options, "--channels", "4,5")
    assert accuracies(tmp_path)["best"] == 1
    assert list(read_list(tmp_path / "data/all/reco2channels").values()) == ["4,5"] * 9
    model, new = tmp_path / "exp/best/final", write_audio(tmp_path / "a.wav", multitrack("hum", 9))
    assert "\thum\t" in run("steps/classify.py", "--channels=5", model, new).stdout
    run("steps/survey.py", "--channels=4-5", model, new, tmp_path / "out")
    assert read_csv(tmp_path / "out/timeline.csv")[0]["scene"] == "hum"
    assert "cannot pick channel 9" in refused("steps/classify.py", "--channels=9", model, new)
    assert "from 1" in run("steps/classify.py", "--channels=0,1", model, new, status=2).stderr


def test_ambisonics_can_be_picked_from_among_other_tracks(tmp_path):
    field = scene_sound("hum", 1, channels=4)
    path = write_audio(
        tmp_path / "a.wav", np.hstack([noise(1, channels=2), field]), subtype="FLOAT"
    )
    tables = {"reco2channels": {"a": "3-6"}, "reco2layout": {"a": "ambix"}}
    found = make_feats(tmp_path, "dirac", {"a": path}, **tables)["a"]
    assert np.array_equal(found, sonoscene.extract_features(field, 48_000, "dirac", "ambix"))


def test_four_unlabelled_channels_may_be_a_format():
    with pytest.raises(sonoscene.InputError, match="A-format.* is not AmbiX"):
        sonoscene.extract_features(noise(1, channels=4), 48_000, "mfcc")


def test_a_forked_job_does_not_free_the_decoder_of_its_parent(tmp_path):
    """PyAV's converter lives on in a cycle, and freeing it waits for threads that a fork lacks."""
    path = write_media(tmp_path / "a.m4a", scene_sound("hum", 4, 9), "aac")
    (tmp_path / "job.py").write_text("import gc\ngc.collect()\n")
    parent = """if True:
        import gc, pathlib, sys
        from sonoscene import audio
        from sonoscene.pipeline import jobs, local_jobs
        gc.disable()
        with audio.open_file(sys.argv[1]) as source:
            source.read(range(1000), 1)
        del source
        job = jobs.Job([sys.executable, "job.py"], pathlib.Path("job.log"))
        jobs.run([job], local_jobs.LocalLauncher(1, fork=True), "job")
    """
    run(sys.executable, "-c", parent, path, cwd=tmp_path, timeout=60)
    assert "Ended (code 0)" in (tmp_path / "job.log").read_text()
