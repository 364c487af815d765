import json
import pickle
import resource
import shutil
import struct
import subprocess
from itertools import product

import numpy as np
import pytest
import soxr
from safetensors.numpy import load_file

import sonoscene
from sonoscene.data.archive import Matrix
from support import (
    KALDI_BIN,
    limited,
    noise,
    read_list,
    read_scp,
    refused,
    run,
    scene_sound,
    write_archive,
    write_audio,
    write_corpus,
    write_lists,
)

VALIDATE, FIX = "utils/validate_data_dir.py", "utils/fix_data_dir.py"


@pytest.fixture
def data(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", channels=4)
    options = ["--labels", corpus / "labels.csv", "--layout=ambix", "--segment-seconds=1"]
    run("local/custom.py", *options, tmp_path / "data")
    return tmp_path / "data"


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[a-z]*") if path.is_file()}


def edit(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


@pytest.mark.parametrize(
    ("name", "change", "place"),
    [
        ("utt2scene", lambda lines: [line.replace(b"\n", b"\r\n") for line in lines], ":1"),
        ("wav.scp", lambda lines: [b"\xef\xbb\xbf", *lines], ":1"),
        ("segments", lambda lines: lines[::-1], ":1"),
        ("utt2spk", lambda lines: lines[:2] + lines[1:], ":3"),
        ("utt2fold", lambda lines: [*lines[:-1], lines[-1].strip()], ":13"),
        ("spk2utt", lambda lines: lines[1:], ":1"),
        ("utt2scene", lambda lines: [lines[0].replace(b" hiss", b" Hiss"), *lines[1:]], ":1"),
    ],
)
def test_untidy_lists_are_refused_with_the_line_and_mended_with_a_backup(data, name, change, place):
    clean = contents(data)
    edit(data / name, change)
    untidy = (data / name).read_bytes()
    message = refused(VALIDATE, data)
    assert f"{name}{place}" in message and f"{FIX} {data}" in message
    run(FIX, data)
    assert contents(data) == clean and (data / ".backup" / name).read_bytes() == untidy


def test_our_lists_keep_kaldis_rules_by_the_shells_own_tools(tmp_path):
    for scene, place in product(["a", "a b", "é"], ["1", "1-1", "13", "1.5"]):
        write_audio(tmp_path / f"corpus/{scene}/{place}/take-1.wav", noise(0.3, channels=2))
    run(
        "local/custom.py",
        "--corpus",
        tmp_path / "corpus",
        "--segment-seconds=0.1",
        tmp_path / "data",
    )
    run("steps/make_feats.py", "--config=amfb", tmp_path / "data", tmp_path / "amfb")
    rules = """export LC_ALL=C
    for list in wav.scp spk2utt utt2spk; do cut -d' ' -f1 $list | sort -cu; done
    sort -c -k2 utt2spk
    awk '{ for (i = 2; i <= NF; i++) print $i, $1 }' spk2utt | cmp - utt2spk
    for list in segments utt2uniq feats.scp vad.scp; do
      cmp <(cut -d' ' -f1 $list) <(cut -d' ' -f1 utt2spk)
    done
    awk 'NF != 4 || $4 <= $3 { exit 1 }' segments
    cmp <(cut -d' ' -f2 segments | sort -u) <(cut -d' ' -f1 wav.scp)"""
    run("/bin/bash", "-eo", "pipefail", "-c", rules, cwd=tmp_path / "amfb")


def test_steps_read_untidy_lists_correctly(data, tmp_path):
    run("steps/make_feats.py", "--config=mfcc", data, tmp_path / "clean")
    for name in ("wav.scp", "segments", "utt2spk", "utt2scene"):
        edit(data / name, lambda lines: [line.replace(b"\n", b" \r\n") for line in lines[::-1]])
    run("steps/make_feats.py", "--config=mfcc", data, tmp_path / "untidy")
    clean, untidy = (read_scp(tmp_path / name / "feats.scp") for name in ("clean", "untidy"))
    assert list(clean) == list(untidy) and all(np.array_equal(clean[k], untidy[k]) for k in clean)
    run(VALIDATE, tmp_path / "untidy")


def test_ids_that_break_kaldis_order_get_a_prefix(tmp_path):
    entries = {key: write_audio(tmp_path / f"{key}.wav", noise(0.1)) for key in ("1_2", "13_1")}
    data = write_lists(tmp_path / "data", wav_scp=entries, utt2spk={"1_2": "1", "13_1": "13"})
    assert "utt2spk:2" in refused(VALIDATE, data)
    run(FIX, data)
    run(VALIDATE, data)
    assert read_list(data / "wav.scp") == {
        "1-1_2": str(entries["1_2"]),
        "13-13_1": str(entries["13_1"]),
    }


def test_mending_takes_the_locations_from_spk2utt(tmp_path):
    locations = {"a-1": "a", "a-2": "a"}
    data = write_lists(tmp_path, wav_scp=dict.fromkeys(locations, "a.wav"), utt2spk=locations)
    (data / "utt2spk").unlink()
    run(FIX, data)
    assert read_list(data / "utt2spk") == locations


def test_lists_that_disagree_are_named(data):
    edit(data / "utt2scene", lambda lines: lines[1:])
    lost = min(read_list(data / "utt2spk"))
    assert f"utt2spk:1: {lost} is not in {data}/utt2scene" in refused(VALIDATE, data)
    assert lost in run(FIX, data).stderr
    run(VALIDATE, data)
    edit(data / "utt2fold", lambda lines: [*lines[:-1], lines[-1][:-2] + b"1\n"])
    assert "is in two folds" in refused(VALIDATE, data)
    edit(data / "utt2fold", lambda lines: [*lines, lines[0][:-2] + b"7\n"])
    assert "is also on line 1" in refused(VALIDATE, data)


@pytest.mark.parametrize("kind", ["copy", "quieter", "resampled", "ogg", "mp3"])
def test_the_same_audio_in_two_folds_is_found(tmp_path, kind):
    sound = np.pad(scene_sound("whistle", 3), ((60_000, 0), (0, 0)))
    twin = {
        "copy": lambda: write_audio(tmp_path / "twin.flac", sound),
        "quieter": lambda: write_audio(tmp_path / "twin.wav", sound / 3, subtype="PCM_16"),
        "resampled": lambda: write_audio(
            tmp_path / "twin.wav", soxr.resample(sound, 48_000, 22_050), 22_050
        ),
        "ogg": lambda: write_audio(tmp_path / "twin.ogg", sound, subtype="VORBIS"),
        "mp3": lambda: write_audio(tmp_path / "twin.mp3", sound, subtype="MPEG_LAYER_III"),
    }[kind]()
    entries = {"a": write_audio(tmp_path / "first.wav", sound), "b": twin}
    run(VALIDATE, write_lists(tmp_path / "data", wav_scp=entries, utt2fold={"a": 1, "b": 1}))
    message = refused(
        VALIDATE, write_lists(tmp_path / "data", wav_scp=entries, utt2fold={"a": 1, "b": 2})
    )
    assert "same audio" in message and "first.wav" in message and twin.name in message


def test_silence_and_a_shared_hum_are_not_the_same_audio(tmp_path):
    hum = 0.5 * np.sin(np.arange(96_000) * 0.05)[:, None]
    sounds = {
        "a": hum + noise(2, seed=1) / 50,
        "b": hum + noise(2, seed=2) / 50,
        "c": 0 * hum,
        "d": 0 * hum,
    }
    entries = {key: write_audio(tmp_path / f"{key}.wav", sound) for key, sound in sounds.items()}
    data = write_lists(tmp_path / "data", wav_scp=entries, utt2fold=dict(zip(entries, "1234")))
    assert "is valid" in run(VALIDATE, data).stderr


def test_subsets_combine_into_the_whole(data, tmp_path):
    run("steps/make_feats.py", "--config=mfcc", data, whole := tmp_path / "mfcc")
    run("utils/subset_data_dir.py", "--fold=1", "--scene=hum", whole, tmp_path / "some")
    run(
        "utils/subset_data_dir.py",
        "--exclude",
        "--utt-list",
        tmp_path / "some/utt2spk",
        whole,
        tmp_path / "rest",
    )
    assert set(read_list(tmp_path / "some/utt2spk").values()) == {"hum1"}
    run("utils/combine_data.py", tmp_path / "again", tmp_path / "rest", tmp_path / "some")
    run(VALIDATE, tmp_path / "some", tmp_path / "rest")
    assert contents(tmp_path / "again").items() <= contents(whole).items()
    assert set(contents(whole)) - set(contents(tmp_path / "again")) == {"corpus.json"}
    run("steps/make_feats.py", "--config=mfcc", "--range-db=40", data, tmp_path / "other")
    run("utils/subset_data_dir.py", "--fold=2", tmp_path / "other", tmp_path / "other2")
    assert "other features" in refused(
        "utils/combine_data.py", tmp_path / "x", tmp_path / "some", tmp_path / "other2"
    )
    assert "has no sea" in refused("utils/subset_data_dir.py", "--scene=sea", whole, tmp_path / "x")


def test_pasted_and_selected_features_still_classify_audio(data, tmp_path):
    for conf in ("mfcc", "dirac"):
        run("steps/make_feats.py", "--config", conf, data, tmp_path / conf)
    run("utils/paste_feats.py", tmp_path / "mfcc", tmp_path / "dirac", tmp_path / "both")
    run("utils/select_feats.py", "40-45,1-3", tmp_path / "both", some := tmp_path / "some")
    mfcc, dirac, chosen = (
        read_scp(tmp_path / name / "feats.scp") for name in ("mfcc", "dirac", "some")
    )
    assert all(
        np.array_equal(chosen[k], np.hstack([dirac[k][:, 20:26], mfcc[k][:, 1:4]])) for k in mfcc
    )
    assert [part["columns"] for part in json.loads((some / "feats.json").read_text())["parts"]] == [
        "20-25",
        "1-3",
    ]
    run("steps/train_gmm.py", "--config=gmm_diag", some, model := tmp_path / "model")
    assert (
        "\thum\t"
        in run(
            "steps/classify.py", "--layout=ambix", model, tmp_path / "corpus/hum/hum-1.wav"
        ).stdout
    )
    run("utils/select_feats.py", "0-8", tmp_path / "mfcc", tmp_path / "wrong")
    assert "mfcc:0-8 instead of dirac:20-25" in refused(
        "steps/decode.py", model, tmp_path / "wrong", tmp_path / "out"
    )
    assert "not among 0-19" in refused(
        "utils/select_feats.py", "0-20", tmp_path / "mfcc", tmp_path / "x"
    )
    run("steps/make_feats.py", "--config=amfb", data, tmp_path / "amfb")
    assert "unequal frame counts" in refused(
        "utils/paste_feats.py", tmp_path / "mfcc", tmp_path / "amfb", tmp_path / "x"
    )


def test_the_tdnn_compresses_the_columns_that_the_features_name(data, tmp_path):
    def compressed(name):
        small = ["--num-epochs=1", "--pnorm-input-dim=8", "--pnorm-output-dim=4"]
        run("steps/train_tdnn.py", *small, tmp_path / name, model := tmp_path / f"{name}_model")
        return list(np.flatnonzero(load_file(model / "model.safetensors")["input.asinh"]))

    run("steps/make_feats.py", "--config=amfb", "--num-ceps=20", data, tmp_path / "amfb")
    run("utils/select_feats.py", "182,0-118", tmp_path / "amfb", tmp_path / "some")
    run("steps/make_feats.py", "--config=fbank", "--num-bands=120", data, tmp_path / "fbank")
    assert [compressed(name) for name in ("amfb", "some", "fbank")] == [[181, 182], [0], []]


def test_moved_features_say_how_to_mend_them(data, tmp_path):
    run("steps/make_feats.py", "--config=mfcc", data, tmp_path / "old")
    new = shutil.move(tmp_path / "old", tmp_path / "new")
    assert FIX in refused("steps/train_gmm.py", new, tmp_path / "model")
    run(FIX, new)
    run(VALIDATE, new)


def test_no_step_overwrites_a_directory_that_it_did_not_make(data, tmp_path):
    mine = write_lists(tmp_path / "mine", wav_scp={"precious": "a.wav"})
    (mine / "model.json").write_text("mine")
    before = contents(mine)
    run("steps/make_feats.py", "--config=mfcc", data, tmp_path / "mfcc")
    for step in (
        ["steps/make_feats.py", "--config=mfcc"],
        ["utils/subset_data_dir.py"],
        ["steps/train_gmm.py"],
    ):
        assert "will not overwrite" in refused(*step, tmp_path / "mfcc", mine)
    run("steps/train_gmm.py", "--num-iters=1", tmp_path / "mfcc", tmp_path / "model")
    run("steps/decode.py", tmp_path / "model", tmp_path / "mfcc", mine)
    assert "will not overwrite" in refused("utils/combine_data.py", mine, data)
    assert "is an input too" in refused("steps/make_feats.py", "--config=mfcc", data, data)
    assert before.items() <= contents(mine).items()


@pytest.mark.parametrize(
    "options", [{}, {"text": True}, *({"compression_method": n} for n in (2, 3, 5))]
)
def test_archives_of_other_tools_are_read_but_cannot_classify_audio(tmp_path, options):
    matrices = {"a": noise(1, 50, 6), "b": noise(1, 1, 6)}
    data = write_archive(tmp_path / "data", matrices, {"a": "x", "b": "y"}, **options)
    run("utils/select_feats.py", "0-5", data, tmp_path / "copy")
    for key, found in read_scp(tmp_path / "copy/feats.scp").items():
        np.testing.assert_allclose(found, matrices[key], atol=0.002)
    run("steps/train_gmm.py", data, tmp_path / "model")
    assert "without a feats.json" in refused("steps/classify.py", tmp_path / "model", "a.wav")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_hostile_archive_runs_nothing_and_is_refused_quickly(tmp_path):
    sprung, ark = tmp_path / "sprung", tmp_path / "bad.ark"
    contents = {
        b"PKL" + pickle.dumps(Trap(sprung)): "no Kaldi matrix",
        b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 9999): "ends inside",
        b"\0BFM " + struct.pack("<bibi", 4, 1, 4, 2**31 - 1): "over the limit",
        b"\0BCM2 " + struct.pack("<ffii", 0, 1, -5, 3): "damaged",
        b"\0BFM " + struct.pack("<bibif", 4, 1, 4, 1, np.nan): "NaN",
    }
    cases = [(f"{ark}:2", *case) for case in contents.items()] + [
        (f"touch {sprung} |", b"", "only in wav.scp")
    ]
    for entry, content, cause in cases:
        ark.write_bytes(b"a " + content)
        data = write_lists(tmp_path / "data", feats_scp={"a": entry}, utt2scene={"a": "x"})
        cap = limited(resource.RLIMIT_DATA, 2**30)
        assert cause in refused("steps/train_gmm.py", data, tmp_path / "model", timeout=20, **cap)
    assert not sprung.exists()


def kaldi(program, *arguments):
    subprocess.run([KALDI_BIN / program, *arguments], check=True, capture_output=True)


@pytest.mark.full
def test_kaldi_reads_our_archives(data, tmp_path):
    run("steps/make_feats.py", "--config=dirac", data, dirac := tmp_path / "dirac")
    run("steps/train_gmm.py", "--config=gmm_diag", dirac, tmp_path / "model")
    run("steps/decode.py", tmp_path / "model", dirac, tmp_path / "out")
    for program, scp in [
        ("copy-feats", "dirac/feats"),
        ("copy-vector", "dirac/vad"),
        ("copy-vector", "out/scores"),
    ]:
        kaldi(
            program, f"scp:{tmp_path / scp}.scp", f"ark,scp:{tmp_path}/copy.ark,{tmp_path}/copy.scp"
        )
        ours, copied = read_scp(tmp_path / f"{scp}.scp"), read_scp(tmp_path / "copy.scp")
        assert list(ours) == list(copied) and all(np.array_equal(ours[k], copied[k]) for k in ours)


@pytest.mark.full
@pytest.mark.parametrize("trainer", ["gmm", "tdnn"])
@pytest.mark.parametrize("compress", ["false", "true"])
def test_our_trainers_read_kaldis_archives(tmp_path, trainer, compress):
    scenes = {f"{scene}{n}": scene for scene in ("hiss", "hum") for n in (1, 2)}
    sounds = {key: scene_sound(scene, 20, int(key[-1]), 16_000) for key, scene in scenes.items()}
    entries = {
        key: write_audio(tmp_path / f"{key}.wav", s, 16_000, "PCM_16") for key, s in sounds.items()
    }
    data = write_lists(tmp_path / "data", wav_scp=entries, utt2scene=scenes)
    kaldi("compute-mfcc-feats", f"scp:{data}/wav.scp", f"ark:{data}/raw.ark")
    kaldi(
        "copy-feats",
        f"--compress={compress}",
        f"ark:{data}/raw.ark",
        f"ark,scp:{data}/f.ark,{data}/feats.scp",
    )
    run(f"steps/train_{trainer}.py", data, tmp_path / "model")
    run("steps/decode.py", tmp_path / "model", data, tmp_path / "out")
    assert read_list(tmp_path / "out/utt2pred") == scenes


def test_segments_as_kaldi_reads_them(tmp_path):
    pair = noise(2, channels=2)
    entries = {"r": write_audio(tmp_path / "r.wav", pair)}
    segments = {"r-1": "r 1 2.4 1", "r-2": "r 1 -1 0"}
    data = write_lists(tmp_path / "data", wav_scp=entries, segments=segments)
    said = run("steps/make_feats.py", "--config=mfcc", data, tmp_path / "mfcc").stderr
    assert "cutting the 0.40 s of r-1" in said
    for key, channel in {"r-1": 1, "r-2": 0}.items():
        wanted = sonoscene.extract_features(pair[48_000:, channel], 48_000, "mfcc")
        np.testing.assert_allclose(read_scp(tmp_path / "mfcc/feats.scp")[key], wanted, atol=1e-4)
    assert "segments:2: Kaldi's validator refuses" in refused("utils/validate_data_dir.py", data)
    run("utils/fix_data_dir.py", data)
    run("utils/validate_data_dir.py", data)
    assert read_list(data / "segments")["r-2"] == "r 1 2.000000 0"


def test_a_range_may_pass_the_end_by_three_rows(tmp_path, caplog):
    data = write_archive(tmp_path, {"a": np.ones((10, 2), np.float32)}, {"a": "x"})
    entry = read_list(data / "feats.scp")["a"]
    assert len(Matrix(f"{entry}[4:12]")) == 6 and "cutting the range 4:12" in caplog.text
    with pytest.raises(sonoscene.InputError, match="outside a size of 10"):
        Matrix(f"{entry}[4:13]")
