import shutil
from collections import Counter

import numpy as np
import pytest
import soxr
from scipy.signal import lfilter

from eigenscape import SCENES as EIGENSCAPE_SCENES
from support import (
    SCENES,
    accuracies,
    direction_gains,
    noise,
    read_csv,
    read_list,
    recipe,
    run,
    scene_sound,
    write_audio,
    write_corpus,
)

SMALL = ["--demo", "--demo-locations", 4, "--demo-seconds", 2]
DEVELOPMENT = "TUT-acoustic-scenes-2016-development"


def texts(work):
    return [(work / "exp" / name).read_text() for name in ("RESULTS.md", "report.html")]


def as_real(corpus, destination):
    return shutil.copytree(
        corpus, destination, ignore=shutil.ignore_patterns("SIMULATED.txt", ".*")
    )


@pytest.fixture(scope="module")
def eigenscape(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eigenscape")
    recipe("eigenscape", *SMALL, "--work-dir", "work", cwd=folder)
    return folder / "work"


def test_the_eigenscape_demo_runs_all_seven_systems(eigenscape):
    scores = accuracies(eigenscape)
    assert len(scores) == 7 and len(set(scores.values())) > 2 and max(scores.values()) > 0.3
    assert [row["total"] for row in read_csv(eigenscape / "exp/results.tsv", "\t")] == ["8"] * 28
    for text in texts(eigenscape):
        assert "The audio is simulated" in text and "published" not in text.lower()
        assert "run.sh --demo" in text and "numpy" in text and "commit" in text
    run(
        "utils/validate_data_dir.py",
        *(path.parent for path in eigenscape.glob("data/systems/all_gmm/t*1/utt2spk")),
    )
    assert (eigenscape / "exp/mfcc_gmm/fold1/log/train_gmm.log").read_text().startswith("# /")
    final, clip = eigenscape / "exp/elev_diff_gmm/final", eigenscape / "corpus/Park.2.flac"
    answer = run("steps/classify.py", "--layout=ambix", final, clip)
    assert answer.stdout.split("\t")[1] == "Park" and "simulated" in answer.stderr


def test_the_job_count_changes_nothing(eigenscape, tmp_path):
    recipe("eigenscape", *SMALL, "--work-dir", tmp_path, "--nj", 1, "--systems", "all_gmm")
    for name in ("fold2/model.safetensors", "final/model.safetensors", "fold2/decode/scores.ark"):
        assert (tmp_path / "exp/all_gmm" / name).read_bytes() == (
            eigenscape / "exp/all_gmm" / name
        ).read_bytes()


def test_a_real_corpus_gets_published_figures_and_a_work_directory_of_its_own(eigenscape, tmp_path):
    options = [
        "--corpus",
        as_real(eigenscape / "corpus", tmp_path / "corpus"),
        "--systems",
        "elev_diff_gmm",
    ]
    assert (
        "holds a demo" in recipe("eigenscape", *options, "--work-dir", eigenscape, status=1).stderr
    )
    recipe("eigenscape", *options, "--work-dir", tmp_path / "work")
    for text in texts(tmp_path / "work"):
        assert (
            "66, 61, 74, 76" in text and "Our folds differ" in text and "cannot be compared" in text
        )
    (tmp_path / "corpus/Park.3.flac").unlink()
    assert (
        "Park.3 is missing"
        in recipe("eigenscape", *options, "--work-dir", tmp_path / "work", status=1).stderr
    )


def test_the_dcase_demo_with_its_evaluation_set(tmp_path):
    recipe("dcase16", *SMALL, "--eval", "--work-dir", work := tmp_path / "work")
    assert min(accuracies(work).values()) > 2 / 15
    assert len(read_list(work / "data/all_amfb/utt2uniq")) == 3 * 60
    assert "clips, as their locations are unknown" in texts(work)[0]
    lines = (work / "exp/amfb_tdnn/submission_simulated.txt").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == [f"audio/{n}.wav" for n in range(1, 16)]

    corpus = as_real(work / "corpus", tmp_path / "corpus")
    next(corpus.glob("*-evaluation/*/evaluate.txt")).unlink()
    options = ["--corpus", corpus / DEVELOPMENT, "--eval", "--systems", "baseline_gmm"]
    recipe("dcase16", *options, "--work-dir", real := tmp_path / "real")
    assert "72.5" in texts(real)[0] and "evaluation set" not in texts(real)[0]
    submitted = (real / "exp/baseline_gmm/submission.txt").read_text()
    assert submitted == (work / "exp/baseline_gmm/submission_simulated.txt").read_text()


def test_the_tut_lists_give_the_official_folds(tmp_path, real_data):
    corpus = tmp_path / DEVELOPMENT
    shutil.copytree(real_data / "tut2016", corpus, copy_function=shutil.copyfile)
    corpus.chmod(0o755)
    for name in (corpus / "meta.txt").read_text().split()[::2]:
        write_audio(corpus / name, np.zeros((10, 2)), 44_100)
    recipe("dcase16", "--corpus", tmp_path, "--work-dir", tmp_path / "work", "--stop-stage", 1)
    data = tmp_path / "work/data/all"
    assert Counter(read_list(data / "utt2fold").values()) == {
        "1": 290,
        "2": 290,
        "3": 298,
        "4": 292,
    }
    assert "cafe/restaurant" in read_list(data / "utt2scene").values() and "a001" in read_list(
        data / "spk2utt"
    )


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--systems", "nonesuch"], 1, "there is no system 'nonesuch'"),
        (["--cmd", "nonesuch.pl"], 1, "no launcher"),
        (["--nj", "0"], 2, "--nj"),
        (["--stage", "9"], 2, "stages are 0 to 5"),
        (["--sead", "1"], 2, "unknown option --sead"),
        (["--corpus", "x"], 2, "either --corpus or --demo"),
    ],
)
def test_bad_options_stop_before_any_work(tmp_path, options, status, message):
    assert (
        message
        in recipe("eigenscape", "--demo", "--work-dir", tmp_path, *options, status=status).stderr
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["eigenscape", "dcase16", "custom"])
def test_help(name):
    assert "--stop-stage" in recipe(name, "--help").stdout


def test_best_hears_what_only_space_tells_apart(tmp_path):
    """W is the same white noise in all scenes, and each location has its own heading."""
    shapes = {"above": [(0, 50)], "level": [(0, 0)], "around": [(0, 0), (120, 0), (240, 0)]}
    rng = np.random.default_rng(0)
    for number, (scene, directions) in enumerate(shapes.items()):
        for location in range(8):
            heading, tilt = rng.uniform(0, 360), rng.normal(0, 4)
            gains = [direction_gains(azimuth + heading, up + tilt) for azimuth, up in directions]
            field = noise(8, 16_000, len(gains), [number, location]) @ gains / len(gains) ** 0.5
            write_audio(tmp_path / f"corpus/{scene}/{location}.wav", field, 16_000)
    options = ["--corpus", tmp_path / "corpus", "--layout", "ambix", "--segment-seconds", 2]
    recipe("custom", *options, "--systems", "best baseline_gmm", "--work-dir", tmp_path)
    scores = accuracies(tmp_path)
    assert scores["best"] > 0.9 and scores["baseline_gmm"] < 0.55


def test_best_tells_apart_steady_noises_that_differ_only_in_colour(tmp_path):
    for number, pole in enumerate([0, 0.6, 0.95]):
        for location in range(4):
            sound = lfilter([0.2], [1, -pole], noise(2, 16_000, 1, [number, location]), axis=0)
            write_audio(tmp_path / f"corpus/{number}/{location}.wav", sound, 16_000)
    recipe("custom", "--corpus", tmp_path / "corpus", "--work-dir", tmp_path)
    assert accuracies(tmp_path)["best"] == 1


def test_a_files_format_cannot_stand_in_for_its_label(tmp_path):
    """The same kind of sound throughout: only the rate and the channel count differ."""
    for location in range(8):
        wide = noise(8, 48_000, 2, [0, location])
        narrow = soxr.resample(noise(8, 48_000, 2, [1, location]).mean(axis=1), 48_000, 16_000)
        write_audio(tmp_path / f"corpus/wide/{location}.wav", wide)
        write_audio(tmp_path / f"corpus/narrow/{location}.flac", narrow, 16_000)
    (tmp_path / "some.conf").write_text(
        "--feats=spectrum:56-60,1-9,42-50 stereo:5-9\n--classifier=fusion"
    )
    (tmp_path / "other.conf").write_text("--feats=spectrum\n--classifier=gmm_diag")
    options = ["--corpus=corpus", "--segment-seconds=2", "--systems=best ./some.conf ./other.conf"]
    done = recipe("custom", *options, "--work-dir=.", cwd=tmp_path)
    assert max(accuracies(tmp_path).values()) < 0.75
    assert done.stderr.count("Left out") == texts(tmp_path)[0].count("Left out") == 3


def test_calibration_is_not_claimed_with_one_training_location_per_scene(tmp_path):
    recipe("custom", "--corpus", write_corpus(tmp_path / "corpus"), "--work-dir", tmp_path)
    assert "| calibration error" not in texts(tmp_path)[0]
    clip = tmp_path / "corpus/hum/hum-1.wav"
    fold, final = (
        run("steps/classify.py", tmp_path / "exp/best" / n, clip) for n in ("fold1", "final")
    )
    assert "not calibrated" in fold.stderr and not final.stderr


def test_users_text_stays_text_and_silence_is_no_scene(tmp_path):
    names = dict(
        zip(SCENES, ["<img src=x onerror=alert(1)>", "=1+1|$(touch sprung)", "$\\frac$ 海"])
    )
    for scene, name in names.items():
        for location in (1, 2, 3):
            write_audio(
                tmp_path / f"my corpus/{name}/<b>{location};.wav", scene_sound(scene, 1, location)
            )
    write_audio(tmp_path / f"my corpus/{name}/silent.wav", np.zeros(9000))
    work = tmp_path / "my $work; JOB"
    recipe(
        "custom",
        "--corpus",
        "my corpus",
        "--systems",
        "mfcc_gmm best",
        "--work-dir",
        work,
        cwd=tmp_path,
    )
    assert accuracies(work)["best"] == 9 / 10 and not list(tmp_path.rglob("sprung"))
    for text in texts(work):
        assert (
            "<img src=x" not in text
            and "<b>" not in text
            and "1 segment(s) are all digital silence" in text
        )
    run(
        "steps/survey.py",
        work / "exp/best/final",
        tmp_path / "my corpus" / names["hiss"],
        tmp_path / "out",
    )
    assert {row["scene"] for row in read_csv(tmp_path / "out/timeline.csv")} == {
        "'" + names["hiss"]
    }
    assert "<img src=x" not in (tmp_path / "out/survey.html").read_text()


def test_the_field_recordings_run(tmp_path, real_data):
    options = ["--num-folds", 3, "--systems", "baseline_gmm best", "--work-dir", tmp_path]
    recipe("custom", "--corpus", real_data / "scenes", *options)
    assert min(accuracies(tmp_path).values()) > 2 / 7


@pytest.mark.parametrize(
    ("system", "least"),
    [
        ("baseline_gmm", 0.73),
        ("best", 0.95),
        pytest.param("amfb_tdnn", 0.8, marks=pytest.mark.full),
        pytest.param("pretrained", 0.965, marks=pytest.mark.full),
        pytest.param("whisper", 0.96, marks=pytest.mark.full),
    ],
)
def test_accuracy_on_esc10(tmp_path, real_data, system, least):
    options = ["--segment-seconds", 0, "--systems", system, "--work-dir", tmp_path]
    recipe("custom", "--labels", real_data / "esc10/labels.csv", *options)
    assert accuracies(tmp_path)[system] >= least


def test_parks_raw_capsules_are_refused_with_the_corrected_record(tmp_path):
    corpus = tmp_path / "corpus"
    for scene in EIGENSCAPE_SCENES:
        for number in range(1, 9):
            channels = 32 if (scene, number) == ("Park", 6) else 4
            write_audio(corpus / f"{scene}.{number}.wav", noise(0.1, channels=channels))
    message = recipe("eigenscape", "--corpus", corpus, "--work-dir", tmp_path, status=1).stderr
    assert "Park.6.wav" in message and "corrected record 2628463" in message
