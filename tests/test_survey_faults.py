"""Levels and scenes stay right through events, dropouts, bad channels, calibrators and gains."""

import numpy as np
import pytest
import soundfile

import sonoscene
from recorders import audiomoth, guano, record
from sonoscene.audio.faults import find_stereo_fault
from sonoscene.survey.results import Window
from sonoscene.survey.smoothing import smooth
from support import noise, read_csv, run, scene_sound, tone, write_audio, write_corpus

SITE = scene_sound("hiss", 4, 9)
CALIBRATOR = tone(4, 0.5) + noise(4) / 500


@pytest.fixture(scope="module")
def model(trained):
    return sonoscene.load_model(trained / "exp/best/final")


@pytest.fixture
def survey(model, tmp_path):
    def of(files, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for name, samples in (files if isinstance(files, dict) else {"a": files}).items():
            samples, header = samples if isinstance(samples, tuple) else (samples, b"")
            record(folder / f"{name}.wav", samples, header)
        return sonoscene.survey_audio(model, folder, **options)

    return of


def levels(survey):
    return [(window.laeq, window.la10, window.la90) for window in survey.windows]


def whole(survey):
    return survey.total("", survey.windows).laeq


def said(survey):
    return "\n".join(f"{file}: {problem}" for file, problem, _ in survey.problems)


def test_a_loud_event_keeps_its_scene_and_its_energy(model, tmp_path):
    quiet = scene_sound("hum", 12, 9) / 30
    sound = np.vstack([quiet, scene_sound("whistle", 2, 9), quiet])
    for name, samples in {"quiet": quiet, "out": sound}.items():
        run(
            "steps/survey.py",
            model.directory,
            write_audio(tmp_path / "a.wav", samples),
            tmp_path / name,
        )
    [alone], (hum, whistle) = (
        read_csv(tmp_path / name / "scenes.csv") for name in ("quiet", "out")
    )
    assert float(hum["laeq"]) == pytest.approx(float(alone["laeq"]), abs=0.3)
    assert float(whistle["laeq"]) > float(hum["laeq"]) + 30
    assert "12.000000\t14.000000\twhistle" in (tmp_path / "out/labels.txt").read_text()


@pytest.mark.parametrize(
    ("train", "level", "expected"),
    [(0.6, 39, "night"), (0.95, 37, "train"), (0.6, 69, "train"), (0.6, 20, "train")],
)
def test_only_a_doubtful_window_of_the_same_level_is_smoothed_away(train, level, expected):
    rows = [("night", 0.1, 37), ("night", 0.1, 37), ("train", train, level)]
    rows += rows[:2]
    windows = [
        Window(0, 10, scene, 0, laeq, 0, 0, False, scene, False, None, "", "", 10)
        for scene, _, laeq in rows
    ]
    smooth(windows, np.array([[1 - p, p] for _, p, _ in rows]), ["night", "train"], 3, 0.6)
    assert [w.smoothed_scene for w in windows] == ["night", "night", expected, "night", "night"]


@pytest.mark.parametrize("lost", [(0, 3), (4, 7), (7, 10), (9, 12)])
@pytest.mark.parametrize("sides", [[0, 1], [1]], ids=["both", "one"])
def test_dropouts_are_left_out_of_every_level(survey, lost, sides):
    sound = noise(20, channels=2)
    clean = survey(sound, window_seconds=10)
    sound[lost[0] * 48_000 : lost[1] * 48_000, sides] = 0
    found = survey(sound, window_seconds=10)
    np.testing.assert_allclose(levels(found), levels(clean), atol=0.15)
    assert "has 3.0 s of" in said(found) and not clean.problems


@pytest.mark.parametrize("filling", [0.01, np.sign(noise(3)) / 2**15], ids=["stuck", "dither"])
def test_a_stuck_or_dithering_input_is_a_dropout_too(survey, filling):
    clean = survey(sound := noise(10), window_seconds=10)
    sound[48_000 : 4 * 48_000] = filling
    np.testing.assert_allclose(levels(survey(sound, window_seconds=10)), levels(clean), atol=0.15)


def test_a_silent_window_does_not_dilute_the_totals(survey):
    found = survey(np.vstack([SITE, 0 * SITE, SITE]))
    assert whole(found) == pytest.approx(whole(survey(SITE)), abs=0.01)
    assert sum(total.measured_seconds for total in found.scenes) == pytest.approx(8)


@pytest.mark.parametrize(
    ("right", "problem"),
    [
        (0 * SITE, "the right channel is dead"),
        (noise(4) / 500, "the right channel is dead"),
        (-SITE, "polarity is inverted"),
    ],
    ids=["zeros", "hiss", "inverted"],
)
def test_a_bad_channel_gives_the_right_level_and_scene(survey, model, caplog, right, problem):
    pair = np.hstack([SITE, right])
    healthy, found = survey(SITE), survey(pair)
    np.testing.assert_allclose(levels(found), levels(healthy), atol=0.02)
    assert {window.scene for window in found.windows} == {"hiss"} and problem in said(found)
    expected = model.classify(SITE, 48_000).probabilities
    assert model.classify(pair, 48_000).probabilities == pytest.approx(expected, abs=1e-3)
    assert problem in caplog.text


def test_the_papers_features_keep_the_mean_of_the_channels():
    pair = np.hstack([SITE, -0.5 * SITE])
    found, mean = (sonoscene.extract_features(x, 48_000, "mfcc") for x in (pair, SITE / 4))
    np.testing.assert_allclose(found, mean, atol=0.01)


def test_training_names_a_bad_channel(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", channels=2)
    write_audio(corpus / "hum/hum-1.wav", scene_sound("hum", 2, 1, channels=2) * [1, -1])
    run("local/custom.py", "--corpus", corpus, tmp_path / "data")
    warnings = run("utils/validate_data_dir.py", tmp_path / "data").stderr
    assert warnings.count("inverted") == 1 and "hum-1.wav: one channel's polarity" in warnings


def test_real_stereo_is_healthy_until_a_channel_is_inverted(real_data):
    judged = []
    for path in sorted(real_data.glob("scenes/*/*")):
        samples, rate = soundfile.read(path, 48_000 * 20, dtype="float32", always_2d=True)
        for piece in (samples.T[:, : 10 * rate], samples.T[:, -10 * rate :]):
            if len(piece) == 2:
                inverted = find_stereo_fault(piece * np.float32([[1], [-1]]), rate)
                judged.append((find_stereo_fault(piece, rate), str(inverted)))
    assert len(judged) > 30 and set(judged) == {(None, "one channel's polarity is inverted")}


def test_channels_that_share_nothing_are_not_inverted():
    for seed, seconds in enumerate([0.06, 0.3, 1, 10] * 10):
        assert find_stereo_fault(noise(seconds, 16_000, 2, seed).T, 16_000) is None


@pytest.mark.parametrize(
    "name", ["20260501_055500", "20260501_060500", "20260501_070000", "cal", "ZOOM0001"]
)
def test_a_calibrators_file_is_left_out_and_read(survey, name):
    files = {"20260501_060000": SITE, "20260501_061000": SITE}
    found = survey(files | {name: CALIBRATOR}, full_scale_db=100)
    assert whole(found) == pytest.approx(whole(survey(files, full_scale_db=100)))
    [(file, problem, failed)] = found.problems
    assert (file, failed) == (f"{name}.wav", False) and "reads 93.98 dB SPL" in problem


def test_a_calibrator_is_recognised_between_the_noises_of_fitting_it(survey):
    fitted = np.vstack([noise(1.5), CALIBRATOR, noise(1), CALIBRATOR, noise(1)])
    found = survey({"a": np.hstack([noise(11.5) / 20, fitted]), "b": SITE})
    assert "a.wav: is a calibrator's tone of 1000 Hz, which reads -6.02" in said(found)


def test_a_calibrators_file_alone_is_surveyed(survey):
    assert whole(survey(CALIBRATOR)) == pytest.approx(-6.02, abs=0.02)


@pytest.mark.parametrize(
    "sounds",
    [
        [SITE + tone(4, 0.3), SITE, SITE],
        [tone(4, 0.5, 100) + SITE / 100, SITE, SITE],
        [SITE / 5, tone(4, 0.5) + SITE / 5, SITE],
        [CALIBRATOR * np.linspace(0.5, 1, 192_000)[:, None], SITE],
        [*[CALIBRATOR] * 4, SITE],
        [tone(4, 0.5, 250) + SITE / 15, SITE / 15, SITE / 15],
    ],
    ids=["whine", "hum", "in the midst", "unsteady", "lasting", "pure"],
)
def test_a_tone_at_the_site_is_never_dropped(survey, sounds):
    found = survey({f"20260501_06{n}000": sound for n, sound in enumerate(sounds)})
    assert len({window.file for window in found.windows}) == len(sounds)


@pytest.mark.parametrize(
    "header",
    [
        lambda n, loud: audiomoth(f"06:{n}0:00 01/05/2026", gain="high" if loud else "medium"),
        lambda n, loud: guano(**{"OAD|Recording Settings": f"48000 GAIN {4 if loud else 2}"}),
        lambda n, loud: guano(**{"WA|Song Meter|Audio settings": f'[{{"gain":{6 + 12 * loud}}}]'}),
    ],
)
def test_a_change_of_gain_is_not_averaged_under_one_calibration(survey, header):
    files = {
        f"20260501_06{n}000": (SITE * (4 if n == 2 else 1), header(n, n == 2)) for n in range(3)
    }
    found = survey(files, full_scale_db=100)
    assert whole(found) == pytest.approx(whole(survey(SITE, full_scale_db=100)))
    assert "062000.wav: was recorded at the gain" in said(found)
    assert [window.level_unit == "dB SPL" for window in found.windows] == [True] * 4 + [False] * 2
