"""Every parser of ours either understands its input or raises InputError.

For a long run: tests/run.sh -- tests/test_fuzz.py --hypothesis-profile fuzz
"""

import io
import json
from contextlib import suppress

import kaldiio
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from sonoscene import InputError, archive, audio, columns, config, extract_features, validation
from sonoscene.datadir import DataDir
from sonoscene.label_table import read_labels
from sonoscene.tables import format_table, read_table
from support import ROOT, noise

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
        validation.check_form(data := DataDir.read(folder))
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
