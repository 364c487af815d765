import shlex
import struct
import subprocess

import numpy as np
import pytest
import soundfile

from recorders import chunk, with_chunks
from sonoscene import extract_features
from support import direction_gains, make_feats, noise, refused, run, write_audio, write_lists

FORMATS = [
    *(("WAV", subtype) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *((kind, "PCM_24") for kind in ("WAVEX", "RF64", "W64", "CAF", "AIFF", "FLAC")),
    ("W64", "FLOAT"),
    ("CAF", "FLOAT"),
]
SOUND = noise(3.1, channels=2)


def with_data_size(path, size):
    content = path.read_bytes()
    at = content.index(b"data") + 4
    path.write_bytes(content[:at] + struct.pack("<I", size) + content[at + 4 :])
    return path


def refusal(folder, entry, conf="mfcc", **tables):
    data = write_lists(folder / "data", wav_scp={"a": entry}, **tables)
    message = refused("steps/make_feats.py", "--config", conf, data, folder / "out")
    assert "wav.scp:1" in message and not (folder / "out/feats.scp").exists()
    return message


def test_every_lossless_format_gives_the_same_features(tmp_path):
    entries = {
        f"{kind}_{subtype}": write_audio(
            tmp_path / f"{subtype}.{kind}", SOUND, subtype=subtype, format=kind
        )
        for kind, subtype in FORMATS
    }
    extra = chunk(b"JUNK", b"odd") + chunk(b"iXML", b"<BWFXML/>" * 900)
    entries["chunks"] = with_chunks(write_audio(tmp_path / "c.wav", SOUND), extra, extra)
    entries["name"] = write_audio(tmp_path / 'l\'été "$(x)" 1.WAV', SOUND)
    entries["big_endian"] = write_audio(tmp_path / "b.wav", SOUND, endian="BIG")
    entries["streamed"] = with_data_size(write_audio(tmp_path / "s.wav", SOUND), 0xFFFFFFFF)
    expected = extract_features(SOUND, 48_000, "mfcc")
    features = make_feats(tmp_path, "mfcc", entries)
    assert set(features) == set(entries)
    for key, found in features.items():
        assert np.array_equal(found, expected), key


def test_floats_beyond_full_scale_are_not_clipped(tmp_path):
    path = write_audio(tmp_path / "a.wav", SOUND * 64, subtype="FLOAT")
    louder = make_feats(tmp_path, "mfcc", {"a": path})["a"]
    np.testing.assert_allclose(
        louder[:, 1:], extract_features(SOUND, 48_000, "mfcc")[:, 1:], atol=0.01
    )


@pytest.mark.parametrize(
    ("suffix", "subtype"), [("ogg", "VORBIS"), ("mp3", "MPEG_LAYER_III"), ("flac", "PCM_16")]
)
def test_segments_of_compressed_files_are_exact(tmp_path, suffix, subtype):
    path = write_audio(tmp_path / f"a.{suffix}", noise(9), subtype=subtype)
    spans = {"a-1": (0, 4), "a-2": (2.5, 7), "a-3": (8, 9)}
    segments = {key: "a {} {}".format(*span) for key, span in spans.items()}
    features, decoded = (
        make_feats(tmp_path, "mfcc", {"a": path}, segments=segments),
        soundfile.read(path)[0],
    )
    for key, (start, end) in spans.items():
        expected = extract_features(decoded[int(start * 48_000) : end * 48_000], 48_000, "mfcc")
        np.testing.assert_allclose(features[key], expected, atol=0.01)


@pytest.mark.parametrize("size", [0, 1000, 0x7FFFEFFC, 0xFFFFFFFF])
def test_a_pipe_runs_once_and_its_header_is_not_believed(tmp_path, size):
    path = with_data_size(write_audio(tmp_path / "a.wav", SOUND), size)
    pipe = f"(cd {tmp_path}; echo ran >> count); cat {path} |"
    segments = {"a-1": "a 0 1", "a-2": "a 1 3.1"}
    features = make_feats(tmp_path, "mfcc", {"a": pipe}, "--nj=2", segments=segments)
    assert np.array_equal(features["a-2"], extract_features(SOUND[48_000:], 48_000, "mfcc"))
    assert (tmp_path / "count").read_text() == "ran\n"


@pytest.mark.full
def test_pipes_from_sox_and_ffmpeg(tmp_path):
    path = shlex.quote(str(write_audio(tmp_path / "a b.flac", SOUND)))
    pipes = {
        "sox": f"sox {path} -t wav - |",
        "raw": f"sox {path} -t raw - | sox -V1 -t raw -r 48k -c 2 -b 24 -e signed - -t wav - |",
        "ffmpeg": f"ffmpeg -v error -i {path} -c:a pcm_s24le -f wav - |",
        "flac": f"ffmpeg -v error -i {path} -f flac - |",
    }
    features = make_feats(tmp_path, "mfcc", pipes, segments={key: f"{key} 1 3.1" for key in pipes})
    for key in pipes:
        assert np.array_equal(features[key], extract_features(SOUND[48_000:], 48_000, "mfcc")), key


@pytest.mark.full
def test_a_pipe_longer_than_soxs_placeholder(tmp_path):
    """An EigenScape file is 2.16 GB, and sox declares 2.147 GB when it does not know."""
    ending = noise(1, channels=25)
    last = write_audio(tmp_path / "last.raw", ending, format="RAW")
    convert = "sox -V1 -t raw -r 48k -c 25 -b 24 -e signed - -t wav -"
    pipe = f"(head -c {599 * 48_000 * 75} /dev/zero; cat {last}) | {convert} |"
    tables = {"segments": {"a-1": "a 599 600"}, "reco2layout": {"a": "ambix"}}
    features = make_feats(tmp_path, "mfcc", {"a": pipe}, **tables)["a-1"]
    assert np.array_equal(features, extract_features(ending[:, 0], 48_000, "mfcc"))


@pytest.mark.full
def test_an_mp3_whose_length_can_only_be_guessed_is_never_shortened(tmp_path):
    source = write_audio(tmp_path / "a.wav", np.pad(noise(3), ((0, 48_000 * 20), (0, 0))))
    for name, quality in {"constant": "-b:a 128k", "variable": "-q:a 2"}.items():
        line = f"ffmpeg -v error -i {source} {quality} -write_xing 0 {tmp_path / name}.mp3"
        subprocess.run(line.split(), check=True)
    assert (
        len(make_feats(tmp_path, "mfcc", {"a": tmp_path / "constant.mp3"})["a"])
        >= 23 * 24_000 // 512
    )
    assert "does not state its length" in refusal(tmp_path, tmp_path / "variable.mp3")


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC", "OGG", "MP3"])
def test_a_truncated_file_is_named(tmp_path, kind):
    path = write_audio(tmp_path / f"cut.{kind}", SOUND, subtype=None, format=kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    message = refusal(tmp_path, path)
    assert f"cut.{kind}" in message and "truncated" in message


@pytest.mark.parametrize("kind", ["ogg", "mp3"])
def test_files_joined_end_to_end_are_not_half_read(tmp_path, kind):
    parts = [
        write_audio(tmp_path / f"{n}.{kind}", SOUND, subtype=None).read_bytes() for n in (1, 2)
    ]
    (tmp_path / f"both.{kind}").write_bytes(b"".join(parts))
    assert "joined end to end" in refusal(tmp_path, tmp_path / f"both.{kind}")


def test_a_pipe_runs_again_when_its_file_changes(tmp_path):
    for sound in (SOUND, SOUND[::-1]):
        write_audio(tmp_path / "my audio/a.wav", sound)
        found = make_feats(tmp_path, "mfcc", {"a": f"cat '{tmp_path}/my audio'/*.wav |"})["a"]
        assert np.array_equal(found, extract_features(sound, 48_000, "mfcc"))


def test_other_faults_are_named(tmp_path):
    good, odd = write_audio(tmp_path / "good.wav", SOUND), SOUND.copy()
    odd[96_000, 1] = np.nan
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio at all")
    with write_audio(tmp_path / "huge.wav", SOUND).open("ab") as huge:
        huge.truncate(2**32 + 10**6)
    faults = {
        tmp_path / "absent.wav": "no such file",
        tmp_path / "empty.wav": "is empty",
        tmp_path / "text.wav": "not readable audio",
        tmp_path / "huge.wav": "4 GiB",
        write_audio(tmp_path / "none.wav", SOUND[:0]): "no samples",
        write_audio(
            tmp_path / "nan.wav", odd, subtype="FLOAT"
        ): "NaN, infinite or absurdly large sample at 2.000 s",
        with_data_size(write_audio(tmp_path / "open.wav", SOUND), 0): "not closed properly",
        write_audio(tmp_path / "slow.wav", SOUND, rate=1): "outside 4 to 768 kHz",
        write_audio(tmp_path / "wide.wav", noise(0.01, channels=65)): "more than 64 channels",
        write_audio(tmp_path / "raw.wav", noise(0.01, channels=32)): "raw capsules",
        write_audio(tmp_path / "four.wav", noise(0.1, channels=4)): "--layout ambix",
        write_audio(tmp_path / "four.ogg", noise(0.1, channels=4), subtype="VORBIS"): "reorder",
        f"cat {good}; false |": "failed with status 1",
    }
    for entry, cause in faults.items():
        message = refusal(tmp_path, entry)
        assert str(entry) in message and cause in message
    assert "need Ambisonic audio" in refusal(tmp_path, good, "dirac")
    assert "past its end" in refusal(tmp_path, good, segments={"a-1": "a 2 3.7"})


def test_the_real_raw_file_is_refused(tmp_path, real_data):
    raw = real_data / "eigenscape/Beach-01-Raw.wav"
    assert "raw capsules" in refusal(tmp_path, raw, "dirac", reco2layout={"a": "ambix"})


def third_order_field():
    """The same plane waves as AmbiX, N3D and FuMa, each from its own definition."""
    from scipy.special import factorial, lpmv

    signals, a, e = noise(1, channels=3), np.array([0.4, 2, -1.3]), np.array([0.3, -0.5, 0.9])

    def harmonic(n, m):
        scale = np.sqrt((2 - (m == 0)) * factorial(n - abs(m)) / factorial(n + abs(m)))
        around = np.cos(m * a) if m >= 0 else np.sin(-m * a)
        return scale * (-1) ** m * lpmv(abs(m), n, np.sin(e)) * around

    degrees = [(n, m) for n in range(4) for m in range(-n, n + 1)]
    ambix = np.array([harmonic(n, m) for n, m in degrees])
    n3d = ambix * np.sqrt([[2 * n + 1] for n, _ in degrees])
    s, c = np.sin(e), np.cos(e)
    tilts = [
        (1, c),
        (0, s),
        (0, 1.5 * s**2 - 0.5),
        (1, 2 * s * c),
        (2, c**2),
        (0, s * (5 * s**2 - 3) / 2),
        (1, np.sqrt(135 / 256) * c * (5 * s**2 - 1)),
        (2, np.sqrt(27 / 4) * s * c**2),
        (3, c**3),
    ]
    fuma = [np.full(3, 0.5**0.5)]
    for m, tilt in tilts:
        fuma += [tilt * np.cos(m * a), tilt * np.sin(m * a)] if m else [tilt]
    return {
        name: signals @ np.transpose(g)
        for name, g in [("ambix", ambix), ("n3d", n3d), ("fuma", fuma)]
    }


@pytest.mark.parametrize("conf", ["dirac", "mfcc", "ambisonic"])
def test_all_ambisonic_conventions_give_the_same_features(tmp_path, conf):
    fields = third_order_field()
    entries = {
        name: write_audio(tmp_path / f"{name}.wav", fields[name], subtype="FLOAT")
        for name in fields
    }
    features = make_feats(tmp_path, conf, entries, reco2layout={name: name for name in fields})
    for name in ("n3d", "fuma"):
        np.testing.assert_allclose(features[name], features["ambix"], atol=0.02)


def test_a_stated_convention_is_believed_and_never_overridden(tmp_path):
    ambix = noise(0.5) * direction_gains(30, 10)
    fuma = ambix[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1]

    def stating(name, samples, text):
        return with_chunks(write_audio(tmp_path / name, samples), chunk(b"bext", bytes(602) + text))

    guid = write_audio(tmp_path / "guid.wav", fuma, format="WAVEX")
    plain, b_format = (
        bytes.fromhex("00001000800000aa00389b71"),
        bytes.fromhex("2107d3118644c8c1ca000000"),
    )
    guid.write_bytes(guid.read_bytes().replace(plain, b_format))
    entries = {
        "amb": write_audio(tmp_path / "a.AMB", fuma, format="WAVEX"),
        "guid": guid,
        "mode_ambix": stating("b.wav", ambix, b"T=H3-VR; Rec Mode=AmbiX; Mic Position=Upright"),
        "mode_fuma": stating("c.wav", fuma, b"T=H3-VR; Rec Mode=FuMa;"),
        "tracks": stating("d.wav", ambix, b"zTRK1=W\r\nzTRK2=Y\r\nzTRK3=Z\r\nzTRK4=X\r\n"),
    }
    features = make_feats(tmp_path, "dirac", entries)
    for key in entries:
        np.testing.assert_allclose(
            features[key].mean(axis=0), np.repeat([30, 10, 0], 20), atol=0.01
        )
    assert "states that it is fuma" in refusal(tmp_path, guid, reco2layout={"a": "ambix"})
    capsules = stating("e.wav", ambix, b"Rec Mode=Ambisonics A;")
    assert "A-format" in refusal(tmp_path, capsules, reco2layout={"a": "ambix"})
    run("utils/validate_data_dir.py", write_lists(tmp_path / "ok", wav_scp=entries))
