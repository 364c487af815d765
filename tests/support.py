"""Running the scripts as users do, and making sounds and data directories for them."""

import csv
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import kaldiio
import numpy as np
import pytest
import soundfile

ROOT = Path(__file__).resolve().parents[1]
# The tests never download weights: they are in the folder of real audio, or not needed.
os.environ["SONOSCENE_WEIGHTS"] = f"{os.environ.get('SONOSCENE_TEST_DATA', ROOT)}/weights"
ENVIRONMENT = os.environ | {
    "SONOSCENE_PYTHON": sys.executable,
    "PYTHONPATH": str(ROOT / "steps/libs"),
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
}
# As a user's shell is, without anything that path.sh sets.
OUTSIDE = {k: v for k, v in os.environ.items() if not re.match("PYTHONPATH|SONOSCENE_[PR]", k)}
FIRST_RELEASE = "bc5271e"
# Takes Kaldi's arguments and, as Kaldi's launchers do, hands them to a new shell without quoting.
# Like slurm.pl, it keeps a log of its own in q/ beside the others, and rewrites "/log/q" there.
STAND_IN_LAUNCHER = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift 2; done
last=${1#*:} log=$2 && shift 2
own=$(dirname "$log")/q && own=${own/\\/log\\/q//q}
mkdir "$own" && echo "the queue's own word" > "$own/job.log" || exit
for job in $(seq "$last"); do env -i bash -c "${*//JOB/$job} > ${log//JOB/$job} 2>&1"; done
"""
KALDI_BIN = Path(os.environ.get("KALDI_BIN", ROOT / ".tools/kaldi/bin"))
SCENES = {"hum": 200, "hiss": 5000, "whistle": 1500}


def command(script, *arguments):
    return [str(ROOT / script), *map(str, arguments)]


def run(script, *arguments, status=0, **options):
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True} | options
    done = subprocess.run(command(script, *arguments), **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr and "RuntimeWarning" not in done.stderr, done.stderr
    return done


def refused(script, *arguments, **options):
    """The message of a run that must fail."""
    return run(script, *arguments, status=1, **options).stderr


def recipe(name, *arguments, **options):
    return run(f"egs/{name}/run.sh", *arguments, **options)


def limited(kind, size):
    """Options for `run` that cap a resource."""
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


def peak_megabytes(script, *arguments):
    """The largest resident size of the script or any of its jobs."""
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = run(sys.executable, "-c", probe, *command(script, *arguments)).stdout.split()[-1]
    return int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def copy_checkout(destination):
    """A checkout whose conf files a test may edit."""
    for name in ("conf", "local", "steps", "utils"):
        shutil.copytree(ROOT / name, destination / name)
    ignored = shutil.ignore_patterns("corpus", "data", "demo", "exp")
    shutil.copytree(ROOT / "egs", destination / "egs", symlinks=True, ignore=ignored)
    shutil.copy(ROOT / "path.sh", destination)
    return destination


def old_release(destination):
    """A checkout of the first release, from this one's history."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the history does not reach the commit {FIRST_RELEASE}")
    destination.mkdir()
    subprocess.run(["tar", "-x", "-C", destination], input=archive.stdout, check=True)
    return destination


def examples(page, language):
    """The code blocks of a page of the docs."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"```(?:{language})\n(.*?)```", text, re.DOTALL)


def tone(seconds, amplitude, hz=1000):
    return amplitude * np.sin(2 * np.pi * hz * np.arange(round(seconds * 48_000)) / 48_000)[:, None]


def noise(seconds, rate=48_000, channels=1, seed=0):
    samples = np.random.default_rng(seed).normal(0, 0.05, (round(seconds * rate), channels))
    return np.round(samples * 2**15) / 2**15  # the same in every lossless format


def direction_gains(azimuth, elevation):
    """W, Y, Z and X in SN3D."""
    a, e = np.radians([azimuth, elevation])
    return np.array([1, np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)])


def scene_sound(scene, seconds, seed=0, rate=48_000, channels=1):
    """A band of noise over a quiet background. With four channels it has its own elevation."""
    white = noise(seconds, rate, 1, [seed, SCENES[scene]])[:, 0]
    hz = np.fft.rfftfreq(len(white), 1 / rate) + 1
    band = np.fft.irfft(
        np.fft.rfft(white) / (1 + (3 * np.log2(hz / SCENES[scene])) ** 4), len(white)
    )
    gains = (
        direction_gains(40, 30 * list(SCENES).index(scene))
        if channels == 4
        else [1, 0.7][:channels]
    )
    background = 0.05 * noise(seconds, rate, channels, [seed, SCENES[scene], 1])
    return np.outer(band / band.std() * 0.03, gains) + background


def write_audio(path, samples, rate=48_000, subtype="PCM_24", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, **options)
    return path


def write_corpus(root, channels=1, seconds=2, locations=2):
    """<scene>/<file>, and labels.csv, which lists the same files."""
    lines = ["file,scene,location,fold"]
    for scene in SCENES:
        for number in range(1, locations + 1):
            name = f"{scene}/{scene}-{number}.wav"
            write_audio(root / name, scene_sound(scene, seconds, number, channels=channels))
            lines.append(f"{name},{scene},{scene}{number},{number}")
    (root / "labels.csv").write_text("\n".join(lines) + "\n")
    return root


def write_week(root):
    """Two seconds in every four hours. Returns each file's scene."""
    scenes = {}
    for number in range(42):
        name, scene = f"2026050{number // 6 + 1}_{number % 6 * 4:02}0000.wav", [*SCENES][number % 3]
        write_audio(root / name, scene_sound(scene, 2, number, 16_000), 16_000)
        scenes[name] = scene
    return scenes


def write_lists(directory, **tables):
    """A data directory by hand. `wav_scp` is wav.scp; utt2spk defaults to one location each."""
    directory.mkdir(parents=True, exist_ok=True)
    keys = tables.get("segments") or tables.get("wav_scp") or tables.get("feats_scp")
    locations = tables.setdefault("utt2spk", {key: key for key in keys or ()})
    utterances = {
        spk: sorted(k for k in locations if locations[k] == spk) for spk in locations.values()
    }
    tables["spk2utt"] = {spk: " ".join(own) for spk, own in utterances.items()}
    for name, table in tables.items():
        lines = (f"{key} {table[key]}\n" for key in sorted(table))
        (directory / name.replace("_", ".")).write_text("".join(lines), encoding="utf-8")
    return directory


def write_archive(directory, matrices, scenes, **options):
    """A data directory of features that another tool made."""
    directory.mkdir(parents=True, exist_ok=True)
    kaldiio.save_ark(str(directory / "raw.ark"), matrices, str(directory / "feats.scp"), **options)
    return write_lists(directory, feats_scp=read_list(directory / "feats.scp"), utt2scene=scenes)


def read_list(path):
    return dict(line.split(" ", 1) for line in path.read_text(encoding="utf-8").splitlines())


def read_scp(path):
    return {key: kaldiio.load_mat(entry) for key, entry in read_list(path).items()}


def read_csv(path, delimiter=","):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter=delimiter))


def accuracies(work):
    rows = read_csv(work / "exp/results.tsv", "\t")
    totals = {row["system"]: np.zeros(2) for row in rows}
    for row in rows:
        totals[row["system"]] += int(row["correct"]), int(row["total"])
    return {system: correct / total for system, (correct, total) in totals.items()}


def make_feats(folder, conf, entries, *options, **tables):
    """The features that steps/make_feats.py gives for some wav.scp entries."""
    data = write_lists(folder / "data", wav_scp=entries, **tables)
    run(
        "steps/make_feats.py", "--config", ROOT / f"conf/{conf}.conf", *options, data, folder / conf
    )
    return read_scp(folder / conf / "feats.scp")
