"""Levels by period and by day: against hand-worked cases, the standards and PyOctaveBand."""

import math
from datetime import date, datetime, timedelta

import numpy as np
import pyoctaveband
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sosfilt

import sonoscene
from recorders import audiomoth, record
from sonoscene.survey.clock import wall_seconds
from sonoscene.survey.levels import LevelMeter, a_filter
from sonoscene.survey.selection import parse_range
from sonoscene.survey.third_octaves import THIRD_OCTAVES, SpectrumMeter
from support import noise, read_csv, refused, run, tone, write_audio

RATE = 8000
# IEC 61672-1.
C_WEIGHTING = {20: -6.2, 31.5: -3.0, 63: -0.8, 250: 0, 1000: 0, 4000: -0.8, 8000: -3.0, 16000: -8.5}


def steady(level, seconds):
    """A tone of 800 Hz with this A-weighted level, where a full-scale sine is 100 dB."""
    amplitude = 10 ** ((level - 100 + 0.8) / 20)
    return amplitude * np.sin(2 * np.pi * 800 * np.arange(round(seconds * RATE)) / RATE)


def write_site(folder, sounds):
    for stamp, sound in sounds.items():
        write_audio(folder / f"{stamp}.wav", sound, RATE, "FLOAT")
    return folder


def survey(folder, **options):
    return sonoscene.survey_audio(None, folder, **{"full_scale_db": 100} | options)


def test_periods_are_aligned_to_the_clock_and_pooled_over_files(tmp_path):
    sounds = {
        "20260501_060207": steady(40, 30),
        "20260501_061000": steady(60, 20),
        "20260501_061453": np.concatenate([steady(70, 7), steady(50, 13)]),
    }
    run("steps/survey.py", "--full-scale-db=100", write_site(tmp_path / "site", sounds), tmp_path)
    first, second = read_csv(tmp_path / "periods.csv")
    assert (first["start"], first["end"]) == ("2026-05-01 06:00:00", "2026-05-01 06:15:00")
    laeq = 10 * math.log10((30 * 10**4 + 20 * 10**6 + 7 * 10**7) / 57)
    names = "seconds", "laeq", "lafmax", "la10", "la50", "la90", "lzeq", "lceq", "leq_800"
    found = [float(first[name]) for name in names]
    assert found == pytest.approx([57, laeq, 70, 70, 40, 40, *[laeq + 0.8] * 3], abs=0.15)
    after_the_step = [float(second[name]) for name in ("seconds", "laeq", "lzeq")]
    assert after_the_step == pytest.approx([13, 50, 50.8], abs=0.2)
    assert first["leq_5000"] == "" and float(first["leq_1000"]) < laeq - 60


def test_a_night_belongs_to_the_day_on_which_it_starts(tmp_path):
    levels = {"01_070000": 60, "01_185950": 66, "01_190000": 55, "01_230000": 50, "02_065950": 44}
    sounds = {f"202605{stamp}": steady(level, 10) for stamp, level in levels.items()}
    site = write_site(tmp_path, sounds | {"20260502_070000": steady(61, 10)})
    first, second = survey(site).days
    day, night = (
        10 * math.log10((10 ** (a / 10) + 10 ** (b / 10)) / 2) for a, b in [(60, 66), (50, 44)]
    )
    lden = 10 * math.log10((12 * 10 ** (day / 10) + 4 * 10**6 + 8 * 10 ** (night / 10 + 1)) / 24)
    assert first.date == date(2026, 5, 1)
    assert first[1:] == pytest.approx((day, 55, night, lden, 20, 10, 20), abs=0.1)
    assert second.lday == pytest.approx(61, abs=0.1) and math.isnan(second.lden)
    early = survey(site, day_start=6, evening_start=22, night_start=22).days
    assert [one[5:] for one in early] == [(30, 0, 10), (20, 0, 0)] and math.isfinite(early[0].lden)


def test_the_hour_that_comes_twice_has_periods_of_its_own(tmp_path):
    sounds = {"20261025T001000Z": steady(50, 2), "20261025T005000Z": steady(55, 2)}
    site = write_site(tmp_path, sounds | {"20261025T011000Z": steady(60, 2)})
    periods = survey(site, time_zone="Europe/Berlin", period_minutes=60).periods
    assert [f"{p.start:%H%z} {p.end:%H%z} {p.seconds}" for p in periods] == [
        "02+0200 02+0100 4.0",
        "02+0100 03+0100 2.0",
    ]


def test_real_audio_agrees_with_an_independent_meter(real_data, tmp_path):
    for name in ("street/street-01.ogg", "woodland/woodland-01.ogg", "train/train-01.ogg"):
        samples, rate = soundfile.read(real_data / "scenes" / name, 900_000, always_2d=True)
        sound = samples[:, 0]
        [period] = survey(write_audio(tmp_path / "a.wav", sound, rate, "FLOAT")).periods

        def level(mean_square):
            return 100 + 10 * np.log10(2 * mean_square)

        a, c = (pyoctaveband.weighting_filter(sound, rate, curve) for curve in "AC")
        fast = level(pyoctaveband.time_weighting(a, rate, "fast", np.mean(a[: rate // 8] ** 2)))
        wanted = level(np.mean(a**2)), fast.max(), *np.percentile(fast, [90, 50, 10])
        assert period[3:9] == pytest.approx((*wanted, level(np.mean(c**2))), abs=0.3)
        *_, bands = pyoctaveband.octavefilter(sound, rate, 3, 12, [50, 8000], sigbands=True)
        found = [period.third_octaves[hz] for hz in THIRD_OCTAVES if 50 <= hz <= 8000]
        # A tone near a band's edge is shared out otherwise by filters with slopes.
        errors = np.abs(np.subtract(found, [level(np.mean(band**2)) for band in bands]))
        assert np.median(errors) < 0.15 and errors.max() < 0.7


@pytest.mark.parametrize("hz", C_WEIGHTING)
def test_a_tone_lies_in_its_band_with_the_standards_c_weighting(hz):
    exact = 10 ** (round(10 * math.log10(hz)) / 10)
    [[energies]] = SpectrumMeter(48_000).energies([tone(1, 1, exact).T.astype(np.float32)])
    c, z, *bands = 10 * np.log10(2 * energies + 1e-30)
    assert (c, z) == pytest.approx((C_WEIGHTING[hz], 0), abs=0.1)
    own = THIRD_OCTAVES.index(hz)
    assert bands[own] == pytest.approx(0, abs=0.35)
    others = np.abs(np.arange(len(bands)) - own)
    assert max(np.array(bands)[others >= 3]) < (-25 if hz < 250 else -70)


@pytest.mark.parametrize("start", [1.5, 1.96, 1.99, 2.0])
@pytest.mark.parametrize("hum", [0.001, 0.3])
def test_a_burst_counts_in_its_band_wherever_it_falls(tmp_path, start, hum):
    sound, burst = tone(4, hum, 63), tone(0.01, 0.5, 4000) * np.hanning(480)[:, None]
    sound[round(start * 48_000) :][:480] += burst
    [period] = survey(write_audio(tmp_path / "a.wav", sound)).periods
    wanted = 100 + 10 * np.log10(2 * np.square(burst).sum() / len(sound))
    assert period.third_octaves[4000] == pytest.approx(wanted, abs=0.1)


@given(
    st.sampled_from([4000, 44_100, 384_000]), st.lists(st.integers(1, 9000), min_size=1, max_size=4)
)
def test_the_a_weighting_in_blocks_is_scipys_recursion(rate, lengths):
    """A rumble and an offset 60 dB above the rest try its precision."""
    times = np.arange(sum(lengths)) / rate
    hiss = np.random.default_rng(0).normal(0, 3e-4, (2, len(times)))
    samples = (hiss + 0.3 + 0.3 * np.sin(2 * np.pi * 10 * times)).astype(np.float32)
    meter, blocks = LevelMeter(rate, 2), np.hsplit(samples, np.cumsum(lengths[:-1], dtype=int))
    expected = sosfilt(a_filter(rate), samples.astype(float) - samples[:, :1])
    np.testing.assert_allclose(np.hstack(list(map(meter.weigh, blocks))), expected, atol=1e-6)


def test_a_short_burst_has_the_standards_maximum(tmp_path):
    """Table 4 of IEC 61672-1: a burst of 2 ms at 4 kHz reads 18 dB under the steady tone."""
    sound = noise(3) / 500
    sound[71_111 : 71_111 + 96] += tone(0.002, 0.5, 4000)
    [period] = survey(write_audio(tmp_path / "a.wav", sound)).periods
    assert period.lafmax == pytest.approx(100 - 6.02 + 1.0 - 18.0, abs=0.15)
    assert (period.start, period.end) == (0, 900)


def test_times_are_selected_and_excluded(tmp_path):
    sound = np.concatenate([steady(40, 23), steady(90, 4), steady(40, 13)])
    site = write_site(tmp_path, {"20260501_060000": sound, "20260502_230000": steady(50, 10)})
    quiet = survey(site, exclude=["2026-05-01 06:00:23/06:00:28", "Sat"])
    assert [(p.seconds, round(p.laeq), round(p.lafmax)) for p in quiet.periods][0][:2] == (35, 40)
    assert [w.start for w in quiet.windows] == [0, 10, 30] and len(quiet.periods) == 1
    assert [round(p.laeq) for p in survey(site, select="22:00-05:00").periods] == [50]
    with pytest.raises(sonoscene.InputError, match="no whole window"):
        survey(site, select="2026-06-01")
    with pytest.raises(sonoscene.InputError, match="has no date and time to select by"):
        survey(write_audio(tmp_path / "undated/a.wav", noise(1)), select="Mon")


@given(st.datetimes(datetime(2026, 4, 28), datetime(2026, 5, 6)))
def test_ranges_as_people_write_them(time):
    truths = {
        "22:00/6:00": not 6 <= time.hour < 22,
        "08:00 to 24:00": time.hour >= 8,
        "Fri-Mon": time.weekday() in (4, 5, 6, 0),
        "tuesday": time.weekday() == 1,
        "2026-05-01": time.date() == date(2026, 5, 1),
        "2026-04-30..2026-05-02": date(2026, 4, 30) <= time.date() <= date(2026, 5, 2),
        "2026-05-01T20:00 - 04:00": timedelta(0)
        <= time - datetime(2026, 5, 1, 20)
        < timedelta(hours=8),
    }
    for text, truth in truths.items():
        assert parse_range(text).holds(np.array([wall_seconds(time)]))[0] == truth, text


@pytest.mark.parametrize("text", ["08:00", "1/5/2026", "2026-05-02/2026-05-01 08:00", "soon", ""])
def test_a_bad_range_is_refused(text):
    with pytest.raises(sonoscene.InputError, match="expected times such as"):
        parse_range(text)


def test_calibration_from_a_calibrators_recording(tmp_path):
    site = write_site(tmp_path / "site", {"20260501_060000": steady(50, 4)})
    calibrator = write_audio(tmp_path / "before.wav", tone(3, 0.1) + noise(3) / 500)
    options = ["--calibrator", calibrator, "--calibrator-db=94"]
    run("steps/survey.py", *options, site, tmp_path / "out")
    [period] = read_csv(tmp_path / "out/periods.csv")
    assert (float(period["laeq"]), period["level_unit"]) == (pytest.approx(64, abs=0.1), "dB SPL")
    assert "114.00 dB SPL: before.wav" in (tmp_path / "out/survey.html").read_text()

    for name, amplitude in {"20260501_055000": 0.1, "20260501_061000": 0.11}.items():
        write_audio(site / f"{name}.wav", tone(3, amplitude))
    found = survey(site, full_scale_db=None, calibrator_db=94)
    assert found.periods[0].laeq == pytest.approx(64, abs=0.1)
    assert "a drift of +0.8 dB" in found.problems[1].problem
    assert "needs --calibrator-db" in refused("steps/survey.py", *options[:2], site, tmp_path / "o")
    write_audio(calibrator, noise(3))
    assert "found no steady tone" in refused("steps/survey.py", *options, site, tmp_path / "o")


def test_a_calibrator_at_another_gain_is_refused(tmp_path):
    record(tmp_path / "site/a.wav", noise(2), audiomoth("06:00:00 01/05/2026", gain="high"))
    record(tmp_path / "cal.wav", tone(3, 0.1), audiomoth("05:00:00 01/05/2026", gain="low"))
    with pytest.raises(sonoscene.InputError, match="cal.wav: was recorded at the gain low"):
        survey(
            tmp_path / "site", full_scale_db=None, calibrator=tmp_path / "cal.wav", calibrator_db=94
        )
