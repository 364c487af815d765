import numpy as np
import pytest
from scipy.signal import sosfreqz

from sonoscene.survey.levels import a_filter
from support import (
    direction_gains,
    noise,
    peak_megabytes,
    read_csv,
    refused,
    run,
    scene_sound,
    tone,
    write_audio,
)

# IEC 61672-1: the A weighting at every third-octave from 10 Hz to 20 kHz.
A_WEIGHTING = [-70.4, -63.4, -56.7, -50.5, -44.7, -39.4, -34.6, -30.2, -26.2, -22.5, -19.1, -16.1]
A_WEIGHTING += [-13.4, -10.9, -8.6, -6.6, -4.8, -3.2, -1.9, -0.8, 0, 0.6, 1, 1.2, 1.3, 1.2, 1, 0.5]
A_WEIGHTING += [-0.1, -1.1, -2.5, -4.3, -6.6, -9.3]
NARROWEST_CLASS_1_LIMIT = 0.7


@pytest.fixture
def survey(trained, tmp_path):
    def timeline(audio, *options, system="mfcc_gmm"):
        path = (
            write_audio(tmp_path / "site.wav", audio, subtype="FLOAT")
            if isinstance(audio, np.ndarray)
            else audio
        )
        run("steps/survey.py", *options, trained / f"exp/{system}/final", path, tmp_path / "out")
        return read_csv(tmp_path / "out/timeline.csv")

    return timeline


def column(rows, name):
    return [float(row[name]) for row in rows]


@pytest.mark.parametrize(
    "rate", [8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000, 384_000]
)
def test_a_weighting_is_within_class_1(rate):
    hz = 10 ** (np.arange(10, 44) / 10)
    gains = 20 * np.log10(np.abs(sosfreqz(a_filter(rate), hz, fs=rate)[1]))
    assert np.abs(gains - A_WEIGHTING)[hz < rate / 2].max() < NARROWEST_CLASS_1_LIMIT


def test_levels_of_tones_and_bursts(survey):
    burst = np.vstack([tone(0.6, 0.5), tone(3.4, 0.005)])
    sound = np.vstack([tone(4, 0.1) + 0.2, tone(4, 0.1, 100) + 0.2, tone(4, 0.1), burst])
    rows = survey(sound, "--window-seconds=4", "--full-scale-db=114")
    assert column(rows, "laeq") == pytest.approx([94, 74.9, 94, 108 + 10 * np.log10(0.15)], abs=0.1)
    assert column(rows, "la10")[0] == column(rows, "la90")[0] == pytest.approx(94, abs=0.02)
    # The top tenth of the readings lies around the burst's end, and the bottom tenth in the quiet.
    assert (column(rows, "la10")[3], column(rows, "la90")[3]) == pytest.approx((107.2, 68), abs=0.2)
    assert {row["level_unit"] for row in rows} == {"dB SPL"}


def test_fast_weighting_decays_at_34_7_db_a_second(survey):
    rows = survey(np.vstack([tone(1, 0.5), tone(1, 1e-6)]), "--window-seconds=1")
    assert column(rows, "la10")[1] - column(rows, "la90")[1] == pytest.approx(0.8 * 34.7, abs=0.5)


def test_stereo_is_measured_by_its_mean_energy(survey):
    [row] = survey(tone(2, 0.1) * [1, -1])
    assert (
        float(row["laeq"]) == pytest.approx(-20, abs=0.05)
        and "full-scale sine" in row["level_unit"]
    )


def test_ambisonics_gives_the_level_of_w_and_a_direction(survey):
    fuma = (tone(2, 0.1) * direction_gains(-120, 25))[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1]
    diffuse = noise(2, channels=4) * [0.5**0.5, *[3**-0.5] * 3]
    plane, everywhere = survey(np.vstack([fuma, diffuse]), "--layout=fuma", system="all_gmm")
    found = [float(plane[name]) for name in ("laeq", "azimuth", "elevation", "diffuseness")]
    assert (
        found == pytest.approx([-20, -120, 25, 0], abs=0.05)
        and float(everywhere["diffuseness"]) > 0.95
    )


def test_scenes_are_summed_and_faults_flagged(survey, tmp_path):
    order = ["hum", "hum", "hum", "hum", "hum", "whistle", "whistle", "whistle"]
    parts = [scene_sound(scene, 2, seed + 9) for seed, scene in enumerate(order)]
    parts[1][100:104], parts[3] = 1, parts[3] * 2
    rows = survey(np.vstack([*parts, np.zeros((96_000, 1))]), "--min-probability=0.4")
    assert [row["scene"] for row in rows] == [*order, "(silence)"] and rows[-1]["laeq"] == ""
    assert column(rows, "clipped") == [0, 1, *[0] * 7]
    labels = (tmp_path / "out/labels.txt").read_text().splitlines()
    assert labels[:2] == ["0.000000\t10.000000\thum", "10.000000\t16.000000\twhistle"]
    hum = read_csv(tmp_path / "out/scenes.csv")[0]
    energy = np.mean(10 ** (np.array(column(rows[:5], "laeq")) / 10))
    assert (float(hum["seconds"]), float(hum["laeq"])) == pytest.approx(
        (10, 10 * np.log10(energy)), abs=0.02
    )
    assert set(column(survey(tmp_path / "site.wav", "--min-probability=1")[:-1], "uncertain")) == {
        1
    }


def test_a_folder_is_one_timeline_with_its_gaps(survey, trained, tmp_path):
    sound = scene_sound("hum", 8, 9)
    whole = survey(sound, "--start-time=2026-05-01 23:59:56")
    for number, part in zip((2, 10), np.split(sound, [150_000])):
        write_audio(tmp_path / f"plain/take{number}.wav", part, subtype="FLOAT")
    joined = survey(tmp_path / "plain", "--start-time=2026-05-01T23:59:56")
    unnamed = dict.fromkeys(["file", "timing", "file_start", "path"])
    assert [row | unnamed for row in joined] == [row | unnamed for row in whole]
    assert whole[-1]["clock_time"] == "2026-05-02 00:00:02"

    for name in ("b_20260501_080000", "c_20260501_080004", "a_20260501_090000"):
        write_audio(tmp_path / f"stamped/{name}.wav", sound[:192_000])
    rows = survey(tmp_path / "stamped")
    assert (
        column(rows, "start") == [0, 2, 4, 6, 3600, 3602]
        and rows[4]["clock_time"] == "2026-05-01 09:00:00"
    )
    write_audio(tmp_path / "stamped/d_20260501_075959.wav", sound)
    assert "begins 7 s before" in refused(
        "steps/survey.py", trained / "exp/mfcc_gmm/final", tmp_path / "stamped", tmp_path / "out"
    )


def test_short_gaps_do_not_add_up_to_a_wrong_clock(survey, tmp_path):
    for second in range(0, 60, 3):
        write_audio(tmp_path / f"site/20260501_0800{second:02d}.wav", noise(2, seed=second))
    assert float(survey(tmp_path / "site")[-1]["end"]) == pytest.approx(59, abs=1)


def test_memory_does_not_grow_with_the_recording(trained, tmp_path):
    peaks = []
    for minutes in (6, 60):
        path = write_audio(
            tmp_path / "a.wav", np.tile(noise(60, 8000), (minutes, 1)), 8000, "PCM_16"
        )
        peaks.append(
            peak_megabytes(
                "steps/survey.py",
                "--window-seconds=10",
                trained / "exp/mfcc_gmm/final",
                path,
                tmp_path / "out",
            )
        )
    assert peaks[1] < peaks[0] + 30 < 500
