import json
import multiprocessing
import shutil
import sys
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import soundfile
from threadpoolctl import threadpool_info

import sonoscene
from sonoscene.audio.files import open_file
from sonoscene.pipeline.sections import cut_sections
from sonoscene.pipeline.workers import THREADS_IN_USE
from support import (
    ENVIRONMENT,
    ROOT,
    SCENES,
    command,
    noise,
    read_list,
    read_scp,
    refused,
    run,
    scene_sound,
    write_audio,
)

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


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """Three sections, of which the last is of another scene."""
    sounds = [scene_sound(scene, 55, 9, 16_000) for scene in ("hum", "hum", "whistle")]
    return write_audio(tmp_path_factory.mktemp("long") / "long.wav", np.vstack(sounds), 16_000)


@pytest.mark.parametrize("system", ["best", "mfcc_gmm"])
def test_the_number_of_workers_changes_no_answer_or_message(trained, tmp_path, long_file, system):
    model = trained / f"exp/{system}/final"
    cut = write_audio(tmp_path / "cut.flac", soundfile.read(long_file)[0], 16_000)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 9 // 10])
    short = [write_audio(tmp_path / f"{scene}.wav", scene_sound(scene, 1, 9)) for scene in SCENES]
    files = [short[0], long_file, cut, *short[1:]]
    one, three = (run(CLASSIFY, "--json", f"--nj={n}", model, *files, status=1) for n in (1, 3))
    assert (one.stdout, one.stderr) == (three.stdout, three.stderr) and "cut.flac" in one.stderr
    limits = threadpool_info()
    in_threads = list(sonoscene.load_model(model).classify_files(files, nj=2))
    assert all(library in threadpool_info() for library in limits)
    assert [result.file for result in in_threads] == list(map(str, files))
    for result, printed in zip((r for r in in_threads if not r.error), json.loads(one.stdout)):
        assert result.probabilities == pytest.approx(printed["probabilities"], abs=1e-4)


def test_sections_give_the_answer_of_the_whole_file(trained, long_file):
    model = sonoscene.load_model(trained / "exp/best/final")
    with open_file(long_file) as source:
        assert len(cut_sections(source, 10)) == 3
        whole = model.predict(model.hear_span(source, source.span())[0])
    found = model.classify_file(long_file)
    assert found.probabilities == pytest.approx(whole.probabilities, abs=1e-5)


@pytest.mark.parametrize("seconds", [(10, 0, 0.02), (0.4, 0.4, 0.4), (1, 8, 1.5)])
def test_a_gated_recording_gives_the_answer_of_the_whole_file(trained, tmp_path, seconds):
    sound = np.zeros((3, 60 * 16_000, 1))
    for minute, length, scene in zip(sound, seconds, ("hum", "hum", "whistle")):
        burst = scene_sound(scene, 10, 9, 16_000)[: round(length * 16_000)]
        minute[: len(burst)] = burst
    path = write_audio(tmp_path / "gated.wav", np.vstack(sound), 16_000)
    model = sonoscene.load_model(trained / "exp/best/final")
    with open_file(path) as source:
        whole = model.predict(model.hear_span(source, source.span())[0])
    from_files = [model.classify_file(path, nj=nj) for nj in (1, 2)]
    for found in (*from_files, model.classify(soundfile.read(path)[0], 16_000)):
        assert found.scene == whole.scene
        assert found.probabilities == pytest.approx(whole.probabilities, abs=1e-5)


def test_workers_find_a_hole_in_a_lossy_file(trained, tmp_path, long_file):
    path = tmp_path / "holed.ogg"
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        for block in soundfile.blocks(long_file, 16_000):
            file.write(block)
    content = bytearray(path.read_bytes())
    content[len(content) // 5 : len(content) // 5 + 3000] = bytes(3000)
    path.write_bytes(content)
    one, two = (refused(CLASSIFY, f"--nj={n}", trained / "exp/best/final", path) for n in (1, 2))
    assert one == two and "damaged" in two


def test_a_fork_can_classify_while_its_parent_does(trained, long_file):
    model = sonoscene.load_model(trained / "exp/best/final")
    child = multiprocessing.get_context("fork").Process(
        target=model.classify_file, args=[long_file], kwargs={"nj": 2}, daemon=True
    )
    with THREADS_IN_USE:
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_generator_of_files_is_not_read_ahead(trained, tmp_path):
    files = (write_audio(tmp_path / "same.wav", scene_sound(scene, 2, 9)) for scene in SCENES)
    results = sonoscene.load_model(trained / "exp/best/final").classify_files(files, nj=2)
    assert [result.scene for result in results] == list(SCENES)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are processes only on Linux")
@pytest.mark.parametrize("victim", ["interrupted", "killed", "worker"])
def test_no_worker_outlives_the_script(trained, long_file, victim):
    line = command(CLASSIFY, "--nj=2", trained / "exp/best/final", *[long_file] * 200)
    script = psutil.Popen(line, env=ENVIRONMENT, stdout=PIPE, stderr=PIPE, text=True)
    script.stdout.readline()
    workers = script.children()
    assert len(workers) == 2
    {"interrupted": script.terminate, "killed": script.kill, "worker": workers[0].kill}[victim]()
    message = script.communicate(timeout=30)[1]  # the workers hold its pipes while they live
    assert script.returncode == {"interrupted": 130, "killed": -9, "worker": 1}[victim]
    assert "Traceback" not in message and ("lower --nj" in message) == (victim == "worker")
