"""Surveys without a model, their sources and clips, and long ones that are cut short."""

import os
import re
import signal
import subprocess
import time
from collections import Counter

import numpy as np
import pytest
import soundfile

import sonoscene
from sonoscene.features import sources, yamnet
from sonoscene.survey.sources import KINDS
from support import (
    ENVIRONMENT,
    STAND_IN_LAUNCHER,
    command,
    noise,
    read_csv,
    refused,
    run,
    scene_sound,
    write_audio,
    write_week,
)

SURVEY = "steps/survey.py"


def purity(groups, truths):
    members = {group: Counter() for group in groups}
    for group, truth in zip(groups, truths):
        members[group][truth] += 1
    return sum(max(own.values()) for own in members.values()) / len(groups)


def test_a_survey_without_a_model_has_groups_clips_and_labels_for_each_file(tmp_path):
    scenes, out = write_week(tmp_path / "site"), tmp_path / "site/survey"
    for _ in range(2):  # its own clips are no recordings of the site
        run(SURVEY, tmp_path / "site", out)
    rows = read_csv(out / "timeline.csv")
    assert len(rows) == len(scenes) and {row["scene"] for row in rows} == {""}
    assert purity([row["group"] for row in rows], [scenes[row["file"]] for row in rows]) == 1
    assert read_csv(out / "scenes.csv")[0]["scene"] == "group 1"
    for row in rows:
        track = (out / "labels" / row["file"]).with_suffix(".txt").read_text()
        assert track == f"0.000000\t2.000000\tgroup {row['group']}\n"
    page = (out / "survey.html").read_text()
    played = set(re.findall(r'<audio [^>]*src="([^"]+)"', page))
    assert (
        played == {f"clips/{path.name}" for path in out.glob("clips/*")}
        and "data:audio" not in page
    )
    assert {round(soundfile.info(out / clip).duration) for clip in played} == {2}


def test_labels_line_up_with_each_of_several_files(trained, tmp_path):
    sound = np.vstack([scene_sound("hum", 4, 9), scene_sound("whistle", 6, 9)])
    for name, part in zip(["a/1", "b/2"], np.split(sound, [3 * 48_000])):
        write_audio(tmp_path / f"site/{name}.wav", part)
    run(SURVEY, trained / "exp/best/final", tmp_path / "site", tmp_path / "out")
    assert (tmp_path / "out/labels/a/1.txt").read_text() == "0.000000\t3.000000\thum\n"
    second = "0.000000\t1.000000\thum\n1.000000\t7.000000\twhistle\n"
    assert (tmp_path / "out/labels/b/2.txt").read_text() == second
    assert "100 % of 18 segments, from unheard places" in (tmp_path / "out/survey.html").read_text()


def test_little_silent_or_narrow_audio_needs_no_model_either(tmp_path):
    sounds = {
        "short": (noise(0.3), 48_000),
        "silent": (0 * noise(3), 48_000),
        "narrow": (noise(1), 4000),
    }
    labels = []
    for name, (sound, rate) in sounds.items():
        path = write_audio(tmp_path / f"{name}.wav", sound, rate)
        labels.append(sonoscene.survey_audio(None, path, tmp_path / name).scenes[0].scene)
    assert labels == ["group 1", "(silence)", "(unknown)"]


def test_a_forgotten_argument_is_named(trained, tmp_path):
    path = write_audio(tmp_path / "a.wav", noise(1))
    assert "give MODEL AUDIO OUT" in refused(SURVEY, trained / "exp/best/final", path)
    assert "OUT is a folder" in refused(SURVEY, path, path)


def test_groups_and_sources_of_real_audio(real_data, tmp_path):
    wanted = {"Dog": "animals", "Rain": "water", "Baby": "people", "Chainsaw": "machinery"}
    for folder in real_data.glob("esc10/0*"):
        for name in (name for name in wanted if name in folder.name):
            for path in sorted(folder.iterdir())[::4]:
                samples, rate = soundfile.read(path)
                stamp = f"20260501_{len(list(tmp_path.glob('site/*'))) * 100 + 60_000:06}"
                write_audio(tmp_path / f"site/{stamp}_{name}{path.stem}.wav", samples, rate)
    survey = sonoscene.survey_audio(None, tmp_path / "site", tmp_path / "out", sources=True)
    truths = [wanted[re.search("_([A-Za-z]+)", w.file)[1]] for w in survey.windows]
    assert len(truths) == 40 and purity([w.group for w in survey.windows], truths) >= 0.9
    assert np.mean([w.source == truth for w, truth in zip(survey.windows, truths)]) >= 0.85

    rows = read_csv(tmp_path / "out/timeline.csv")
    totals = {row["source"]: row for row in read_csv(tmp_path / "out/sources.csv")}
    natural = [r for r in rows if any(float(r[s]) >= 0.2 for s in KINDS if KINDS[s] == "natural")]
    seconds, laeq = np.array([[r["measured_seconds"], r["laeq"]] for r in natural], float).T
    assert float(totals["natural"]["seconds"]) == pytest.approx(5 * len(natural), abs=1)
    energy = np.average(10 ** (laeq / 10), weights=seconds)
    assert float(totals["natural"]["laeq"]) == pytest.approx(10 * np.log10(energy), abs=0.02)


def test_the_sources_are_made_of_the_networks_own_scores(real_data):
    from ai_edge_litert.interpreter import Interpreter

    network = Interpreter(str(real_data / "weights/yamnet_spectra_in.tflite"))
    network.allocate_tensors()
    patch = np.random.default_rng(0).normal(-2, 1, (96, 64)).astype(np.float32)
    network.set_tensor(0, patch[None])
    network.invoke()
    scores = network.get_tensor(network.get_output_details()[0]["index"])[0]
    ours = 1 / (1 + np.exp(-sources.class_log_odds(yamnet.embed(patch.tobytes()))))
    assert ours == pytest.approx(scores, abs=0.05) and scores.max() > 0.1
    names = [
        row["display_name"] for row in read_csv(real_data / "weights/yamnet_classes.tsv", "\t")
    ]
    typical = [
        "Speech",
        "Bird",
        "Cricket",
        "Dog",
        "Rain",
        "Wind",
        "Car",
        "Train",
        "Helicopter",
        "Drill",
        "Music",
        "Siren",
    ]
    members = sources.membership(len(names))
    assert list(sources.CLASSES) == list(KINDS) and members.sum(axis=1).max() == 1
    assert np.array_equal(members[list(map(names.index, typical))], np.eye(12))


@pytest.fixture(scope="module")
def long_site(tmp_path_factory):
    """Twenty minutes without a gap, and its survey on one core."""
    root = tmp_path_factory.mktemp("long")
    for number, scene in enumerate(["hum", "whistle"] * 2):
        sound = scene_sound(scene, 300, number, 8000)
        write_audio(root / f"site/20260501_06{5 * number:02}00.wav", sound, 8000, "PCM_16")
    run(SURVEY, "--nj=1", root / "site", root / "out")
    return root


def same_tables(one, other):
    names = ["timeline.csv", "periods.csv", "days.csv", "labels.txt"]
    return all((one / name).read_text() == (other / name).read_text() for name in names)


def measured(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob(".measured/*.safetensors")}


def test_a_killed_survey_resumes_and_a_rerun_measures_only_what_is_new(long_site, tmp_path):
    line = command(SURVEY, "--nj=2", long_site / "site", tmp_path)
    process = subprocess.Popen(line, env=ENVIRONMENT, start_new_session=True)
    while len(measured(tmp_path)) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    before = measured(tmp_path)
    run(SURVEY, "--nj=2", long_site / "site", tmp_path)
    done = measured(tmp_path)
    assert before.items() < done.items() and same_tables(tmp_path, long_site / "out")

    added = write_audio(long_site / "site/20260501_050000.wav", noise(10, 8000), 8000)
    run(SURVEY, "--full-scale-db=100", "--period-minutes=5", long_site / "site", tmp_path)
    added.unlink()
    assert done.items() < measured(tmp_path).items() and len(measured(tmp_path)) == len(done) + 1
    periods = read_csv(tmp_path / "periods.csv")
    assert len(periods) == 5 and float(periods[1]["laeq"]) > 40


def test_a_changed_file_is_measured_again(tmp_path):
    levels = []
    for gain in (1, 0.1):
        path = write_audio(tmp_path / "a.wav", gain * noise(2))
        levels.append(sonoscene.survey_audio(None, path, tmp_path / "out").periods[0].laeq)
    assert (
        levels[0] - levels[1] == pytest.approx(20, abs=0.01)
        and len(measured(tmp_path / "out")) == 1
    )


def test_a_survey_runs_through_a_launcher(long_site, tmp_path):
    (launcher := tmp_path / "queue.pl").write_text(STAND_IN_LAUNCHER)
    launcher.chmod(0o755)
    run(SURVEY, "--nj=1", "--cmd", launcher, long_site / "site", tmp_path / "out")
    assert same_tables(tmp_path / "out", long_site / "out")


def test_the_fast_level_carries_on_from_one_part_to_the_next(tmp_path):
    sound = noise(130, 8000) / 100
    sound[119 * 8000 : 120 * 8000] *= 300
    windows = sonoscene.survey_audio(None, write_audio(tmp_path / "a.wav", sound, 8000)).windows
    assert windows[12].lafmax == pytest.approx(windows[11].lafmax, abs=0.7)
