"""Every parser of ours reads any valid input right, and refuses the rest only with InputError.

For a long run: tests/run.sh -- tests/test_fuzz.py --hypothesis-profile fuzz
"""

import csv
import io
import json
from contextlib import suppress

import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sonoscene import InputError, audio, config, extract_features
from sonoscene.corpus.label_table import read_labels
from sonoscene.data import archive, validation
from sonoscene.data.datadir import DataDir
from sonoscene.data.tables import format_table, read_table
from sonoscene.pipeline import columns
from support import ROOT, noise, write_lists

PIECES = [
    b"\n",
    b"\r",
    b" ",
    b"\t",
    b",",
    b";",
    b'"',
    b"-",
    b"=",
    b"0",
    b"-1",
    b"nan",
    b"1e999",
    b"]",
]
PIECES += [b"\0", b"\xff\xff\xff\x7f", b"\xff" * 8, b"9" * 30, "²é\u2028".encode(), b"null", b"[]"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(PIECES) | st.binary(max_size=4)),
    max_size=4,
)

WORDS = st.from_regex(r"[a-zéø][a-z0-9éß]{0,8}", fullmatch=True)


def mutated(content, edits, within=None):
    for place, removed, inserted in edits:
        at = int(place * (within or len(content)))
        content = (
            content[:at] + inserted + content[at + (len(inserted) if removed > 4 else removed) :]
        )
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@given(
    st.sampled_from(["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC"]),
    st.sampled_from([1, 4]),
    EDITS,
)
def test_audio_headers(folder, kind, channels, edits):
    soundfile.write(
        content := io.BytesIO(), noise(0.01, channels=channels), 48_000, "PCM_24", format=kind
    )
    (folder / "a.wav").write_bytes(mutated(content.getvalue(), edits, within=120))
    with suppress(InputError), audio.open_file(folder / "a.wav", "ambix", strict=False) as source:
        samples = np.hstack(list(source.blocks(source.span(), source.channels)))
        assert samples.shape == (source.channels, source.length) and np.isfinite(samples).all()


@given(
    st.sampled_from([{}, {"text": True}, {"compression_method": 2}, {"compression_method": 5}]),
    EDITS,
    EDITS,
)
def test_archives(folder, options, edits, entry_edits):
    kaldiio.save_ark(content := io.BytesIO(), {"a": noise(1, 3, 2).astype(np.float32)}, **options)
    (folder / "a.ark").write_bytes(mutated(content.getvalue(), edits))
    archive.decode.cache_clear()
    with suppress(InputError):
        place = mutated(b":2[0:1,0:1]", entry_edits[:1]).decode(errors="replace")
        matrix = archive.Matrix(f"{folder}/a.ark{place}")
        assert matrix[:].shape == (len(matrix), matrix.dim) and np.isfinite(matrix[:]).all()


@given(EDITS)
def test_label_tables(folder, edits):
    (folder / "labels.csv").write_bytes(
        mutated(b"file,scene,location,fold\na.wav,x,p,1\nb.wav,y,q,2\n", edits)
    )
    with suppress(InputError):
        assert all(recording.scene for recording in read_labels(folder / "labels.csv"))


@given(
    st.sampled_from(["segments", "utt2spk", "utt2scene", "utt2fold", "wav.scp", "spk2utt"]), EDITS
)
def test_data_directories(folder, name, edits):
    lists = {
        "wav.scp": b"r a.wav\ns cat b.wav |\n",
        "segments": b"r-1 r 0 1.5\ns-1 s 2 -1\n",
        "utt2spk": b"r-1 r\ns-1 s\n",
        "spk2utt": b"r r-1\ns s-1\n",
        "utt2scene": b"r-1 a b\ns-1 c\n",
        "utt2fold": b"r-1 1\ns-1 2\n",
    }
    for file, content in (lists | {name: mutated(lists[name], edits)}).items():
        (folder / file).write_bytes(content)
    with suppress(InputError):
        validation.validate_form(data := DataDir.read(folder))
        assert sorted(data.segments) == data.utterances == sorted(sum(data.folds.values(), []))


@given(
    st.dictionaries(
        st.from_regex(r"[\w.-]+", fullmatch=True), st.from_regex(r"\w[\w |/]*\w", fullmatch=True)
    )
)
def test_tables_come_back_as_written_in_kaldis_order(folder, table):
    (folder / "table").write_text(format_table(table), encoding="utf-8")
    assert read_table(folder / "table") == table
    assert list(read_table(folder / "table")) == sorted(table, key=str.encode)


@given(st.sampled_from(["mfcc_baseline", "dirac", "amfb", "texture", "ambisonic"]), EDITS)
def test_conf_files(folder, name, edits):
    (folder / "my.conf").write_bytes(mutated((ROOT / f"conf/{name}.conf").read_bytes(), edits))
    with suppress(InputError):
        features = extract_features(noise(0.05, channels=4), 48_000, folder / "my.conf", "ambix")
        assert (
            features.shape[1] == config.load_feature(folder / "my.conf").dim
            and np.isfinite(features).all()
        )


@given(st.lists(st.integers(0, 59), min_size=1, unique=True), EDITS)
def test_feature_descriptions(chosen, edits):
    parts = [columns.Part(config.load_feature("dirac"), chosen)]
    text = json.dumps(columns.to_document(parts))
    assert columns.from_document(json.loads(text), "") == parts
    with suppress(InputError, json.JSONDecodeError, UnicodeDecodeError):
        assert columns.from_document(json.loads(mutated(text.encode(), edits)), "")


@given(
    st.sampled_from(["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC"]),
    st.sampled_from(["PCM_16", "PCM_24"]),
    st.integers(4000, 192_000),
    arrays(np.int16, st.tuples(st.integers(1, 300), st.sampled_from([1, 2, 4]))),
)
def test_valid_audio_comes_back(folder, kind, subtype, rate, samples):
    soundfile.write(folder / "a.wav", samples, rate // 10 * 10, subtype, format=kind)
    with audio.open_file(folder / "a.wav", "ambix", strict=False) as source:
        assert source.rate == rate // 10 * 10
        assert np.array_equal(source.read(source.span(), source.channels).T * 2**15, samples)


@given(
    st.sampled_from([{}, {"text": True}, {"compression_method": 3}]),
    arrays(
        np.float32, st.tuples(st.integers(2, 9), st.integers(1, 9)), elements=st.integers(-9, 9)
    ),
)
def test_valid_archives_come_back(folder, options, matrix):
    kaldiio.save_ark(str(folder / "a.ark"), {"a": matrix}, **options)
    archive.decode.cache_clear()
    np.testing.assert_allclose(archive.Matrix(f"{folder}/a.ark:2")[:], matrix, atol=1e-3)
    np.testing.assert_allclose(archive.Matrix(f"{folder}/a.ark:2[1:1]")[:], matrix[1:2], atol=1e-3)


@given(
    st.dictionaries(
        WORDS,
        st.tuples(st.sampled_from(["café", "a, b", 'a "b"', "1"]), st.integers(1, 9)),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_valid_label_tables_come_back(folder, rows, separator, encoding):
    with (folder / "labels.csv").open("w", encoding=encoding, newline="") as file:
        lines = [(fold, f"{name}.wav", scene) for name, (scene, fold) in rows.items()]
        csv.writer(file, delimiter=separator).writerows([("fold", "file", "scene"), *lines])
    assert {
        one.path.stem: (one.scene, one.fold) for one in read_labels(folder / "labels.csv")
    } == rows


@given(st.dictionaries(WORDS, st.tuples(st.integers(0, 99), st.integers(1, 3)), min_size=1))
def test_valid_data_directories_come_back(folder, recordings):
    data = write_lists(
        folder / "valid",
        wav_scp={name: f"{name}.wav" for name in recordings},
        segments={
            f"{name}-1": f"{name} {start} {start + 0.5}" for name, (start, _) in recordings.items()
        },
        utt2spk={f"{name}-1": name for name in recordings},
        utt2fold={f"{name}-1": fold for name, (_, fold) in recordings.items()},
    )
    validation.validate_form(data := DataDir.read(data))
    found = {
        data.segments[key].recording: (data.segments[key].start, int(fold))
        for fold, keys in data.folds.items()
        for key in keys
    }
    assert found == recordings


@given(
    st.integers(1, 40), st.floats(1, 200), st.randoms(), st.sampled_from(["\n", " # a note\r\n\n "])
)
def test_valid_conf_files_come_back(folder, ceps, range_db, random, ending):
    settings = config.to_settings(config.load_feature("mfcc")) | {
        "num_ceps": ceps,
        "range_db": range_db,
    }
    lines = [f"{config.flag(name)}={value}{ending}" for name, value in settings.items()]
    (folder / "my.conf").write_text("".join(random.sample(lines, len(lines))))
    assert config.to_settings(config.load_feature(folder / "my.conf")) == settings
