"""Where a survey puts each file in time, and what it does with those that it cannot use."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sonoscene
from recorders import audiomoth, bext, guano, record, wamd
from sonoscene.audio.names import parse_name
from support import noise, read_csv, refused, run, scene_sound, write_audio

SURVEY = "steps/survey.py"
SOUND = scene_sound("hum", 2, 9)
LONG = scene_sound("hum", 10, 9)
MORNING = [datetime(2026, 5, 1, 6, minutes) for minutes in (0, 10, 20)]
NAMES = [
    "1234.{:%y%m%d%H%M%S}",
    "X_{:%y%m%d_%H%M%S}",
    "{:%Y-%m-%dT%H:%M:%S}",
    "{:%Y-%m-%d-x-%H:%M:%S}",
    "{:%Y-%m-%d-birdnet-RTSP_1-%H:%M:%S}",
    "Audio {:%Y-%m-%d at %I.%M.%S %p}",
    "SwiftOne_{:%Y%m%d_%H%M%S}_-0400",
    "site_{:%Y%m%d_%H%M}",
    "S{0:%Y%m%dT%H%M%S}946676+1000_E{0:%Y%m%dT%H%M}10946676+1000_-27.3886+152.8808",
    "S4A03895_{:%Y%m%d_%H%M%S}",
    "SM3__0__{:%Y%m%d$%H%M%S}",
    "{:%y%m%d-%H%M%S}",
    "Recording {:%Y-%m-%d at %H.%M.%S}",
    "{:%Y-%m-%d_%Hh%Mm%Ss}",
    "{:%Y%m%d_%H%M%S}_000",
]
HEADERS = [
    lambda time: guano(Timestamp=f"{time:%Y-%m-%dT%H:%M:%S}"),
    lambda time: guano(Timestamp=f"{time:%Y-%m-%d %H:%M:%S}.250-4:00"),
    lambda time: wamd("S4A03895", f"{time:%Y-%m-%d %H:%M:%S}+01:00"),
    lambda time: bext(f"{time:%Y:%m:%d%H-%M-%S}"),
    lambda time: audiomoth(f"{time:%H:%M:%S %d/%m/%Y}"),
]


@pytest.fixture(scope="module")
def model(trained):
    return sonoscene.load_model(trained / "exp/best/final")


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


@pytest.fixture
def survey(model, site):
    return lambda **options: sonoscene.survey_audio(model, site, window_seconds=10, **options)


def starts(survey):
    return [round(window.start, 2) for window in survey.windows]


def clocks(survey):
    return [window.clock_time.isoformat(" ")[11:] for window in survey.windows]


def said(survey):
    return "\n".join(f"{file}: {problem}" for file, problem, _ in survey.problems)


@given(st.sampled_from(NAMES), st.datetimes(datetime(2021, 1, 1), datetime(2049, 1, 1)))
def test_any_time_comes_back_from_any_name(name, time):
    stamp = parse_name(name.format(time)).stamp
    assert timedelta(0) <= time - stamp.time.replace(microsecond=0, tzinfo=None)
    assert (time - stamp.time.replace(tzinfo=None)).total_seconds() < stamp.resolution


@pytest.mark.parametrize("name", ["ZOOM0001", "1-100032-A", "a001_300_330", "450755__waves"])
def test_other_numbers_are_no_time(name):
    assert parse_name(name).stamp is None


@pytest.mark.parametrize("name", NAMES)
def test_files_are_placed_by_their_names(survey, site, name):
    for time in MORNING:
        write_audio(site / f"{name.format(time)}.wav", SOUND)
    found = survey()
    assert starts(found) == [0, 600, 1200] and not found.problems
    assert [clock[:8] for clock in clocks(found)] == ["06:00:00", "06:10:00", "06:20:00"]


@pytest.mark.parametrize("header", HEADERS)
def test_files_are_placed_by_their_headers(survey, site, header):
    for name, time in zip("cab", MORNING):
        record(site / f"{name}.wav", SOUND, header(time))
    found = survey()
    assert starts(found) == [0, 600, 1200] and [w.file[0] for w in found.windows] == list("cab")


@pytest.mark.parametrize("name", ["take{}", "20260501_000{}"])
@pytest.mark.parametrize("header", [b"", bext("2026-06-0112:00:00")], ids=["plain", "exported"])
def test_every_output_says_that_unstamped_files_were_joined(model, site, tmp_path, name, header):
    for number in (1, 2, 3):
        record(site / f"{name.format(number)}.wav", SOUND, header)
    done = run(SURVEY, model.directory, site, tmp_path / "out")
    texts = [path.read_text() for path in (tmp_path / "out").glob("[!d.]*.*")]  # there are no days
    assert len(texts) == 6 and all("joined in name order" in t for t in [*texts, done.stderr])
    assert [row["start"] for row in read_csv(tmp_path / "out/timeline.csv")][-1] == "4.000"


def test_an_export_stamp_does_not_override_the_names(survey, site):
    for second, time in zip("001", MORNING):
        record(site / f"{time:%Y%m%d_%H%M%S}.wav", LONG, bext(f"2026-06-0112:00:0{second}"))
    assert clocks(survey()) == ["06:00:00", "06:10:00", "06:20:00"]


def test_the_night_the_clocks_go_back(model, site, tmp_path):
    for name in ("20261025T020500+0100", "20261025T024000+0200"):
        write_audio(site / f"{name}.wav", SOUND)

    def timeline(*options):
        run(SURVEY, *options, model.directory, site, tmp_path / "out")
        rows = read_csv(tmp_path / "out/timeline.csv")
        return [(row["start"], row["clock_time"][11:], row["time_zone"]) for row in rows]

    assert timeline() == [
        ("0.000", "02:40:00+02:00", "UTC+02:00"),
        ("1500.000", "02:05:00+01:00", "UTC+01:00"),
    ]
    assert timeline("--time-zone", "Europe/London") == [
        ("0.000", "01:40:00+01:00", "Europe/London"),
        ("1500.000", "01:05:00+00:00", "Europe/London"),
    ]
    assert "Europe/London" in (tmp_path / "out/survey.html").read_text()
    bad = run(SURVEY, "--time-zone=Mars", model.directory, site, tmp_path / "out", status=2)
    assert "'Mars' is no time zone" in bad.stderr


def test_an_audiomoths_zone_counts(survey, site):
    record(site / "20260501_060000.WAV", SOUND, audiomoth("06:00:00 01/05/2026", "UTC-3"))
    record(site / "20260501_091000.WAV", SOUND, audiomoth("09:10:00 01/05/2026"))
    assert starts(survey()) == [0, 600] and clocks(survey())[0] == "06:00:00-03:00"
    assert clocks(survey(time_zone="UTC+5:30")) == ["14:30:00+05:30", "14:40:00+05:30"]


def test_stamps_without_a_zone_are_in_the_one_given(survey, site):
    for name in ("20260329_015000", "20260329_030000"):
        write_audio(site / f"{name}.wav", SOUND)
    assert starts(survey(time_zone="Europe/Berlin")) == [0, 600]


@pytest.mark.parametrize(
    ("names", "channels", "header"),
    [
        (["walk_L", "walk_R"], 1, b""),
        (["TASCAM_0001S12", "TASCAM_0001S34"], 2, b""),
        (["0001S12", "0001S34"], 2, bext("2026-05-0106:00:00")),
        (["A101_1_1", "A101_1_2"], 1, bext("2026-05-0106:00:00", 48_000 * 21_600)),
        (["ZOOM0001_LR", "ZOOM0001_Tr1", "ZOOM0001_Tr2"], 2, b""),
        (["260501_0001_1", "260501_0001_2", "260501_0001_MIX"], 1, b""),
        (["SR001MS", "SR001XY"], 2, b""),
    ],
)
def test_the_tracks_of_a_take_are_never_consecutive(survey, site, names, channels, header):
    for name in names:
        record(site / f"{name}.wav", scene_sound("hum", 2, 9, channels=channels), header)
    found = survey()
    assert found.windows[-1].end == 2 and f"{names[1]}.wav: " in said(found)


def test_tracks_are_channels_that_can_be_picked(survey, site):
    for name, gain in {"walk_L": 1, "walk_R": 0.5}.items():
        write_audio(site / f"{name}.wav", SOUND * gain)
    left, right, both = (survey(channels=c).windows[0].laeq for c in ([1], [2], None))
    assert (right - left, both - left) == pytest.approx((-6.02, 10 * np.log10(1.25 / 2)), abs=0.01)


@pytest.mark.parametrize(
    "names",
    [
        ["S4A00001_20260501_060000", "S4A00002_20260501_060000"],
        ["S4A00001_20260501_060000", "S4A00002_20260502_060000"],
        ["1234.260501060000", "5678.260501061000"],
        ["north_20260501_060000", "south_20260501_060003"],
        [f"20260501_06{n}000_{unit}" for n in "01" for unit in ("north", "south")],
        [f"{unit}_2026050{day}_06{n}000" for n in "01" for day, unit in ((1, "a"), (2, "b"))],
        ["one/20260501_060000", "two/20260501_060000"],
        [f"{unit}_20260501_06{n}{at}00" for n in "01" for unit, at in (("a", 0), ("b", 5))],
    ],
)
def test_two_recorders_are_never_pooled(survey, site, names):
    for name in names:
        write_audio(site / f"{name}.wav", LONG)
    with pytest.raises(sonoscene.InputError, match="recorders.*one recorder's files at a time"):
        survey()


def test_two_serial_numbers_in_the_headers_are_two_recorders(model, site, tmp_path):
    for serial, time in zip(("24F3190361DA539A", "248D9B04645707D7"), MORNING):
        header = audiomoth(f"{time:%H:%M:%S %d/%m/%Y}", serial=serial)
        record(site / f"{time:%Y%m%d_%H%M%S}.WAV", SOUND, header)
    assert "248D9B04645707D7" in refused(SURVEY, model.directory, site, tmp_path / "out")


def test_a_folder_for_each_day_is_one_recorder(survey, site):
    for day, hour in [(1, 22), (1, 23), (2, 0), (2, 1)]:
        write_audio(site / f"2026050{day}/2026050{day}_{hour:02d}0000.wav", SOUND)
    assert starts(survey()) == [0, 3600, 7200, 10800]


def test_the_parts_of_a_take_may_share_its_stamp(survey, site):
    for part, seconds in enumerate((0, 10, 60), 1):
        header = bext("2026-05-0106:00:00", 48_000 * (21_600 + seconds))
        record(site / f"Scene1-T001_000{part}.wav", LONG, header)
    assert starts(survey()) == [0, 10, 60]


def test_a_clock_may_be_3_s_off_but_a_longer_overlap_is_left_out(survey, site):
    for second in (0, 7, 20, 22):
        write_audio(site / f"20260501_0600{second:02d}.wav", LONG)
    found = survey()
    assert starts(found) == [0, 10, 20] and [problem.failed for problem in found.problems] == [True]
    assert "20260501_060022.wav begins 8 s before" in said(found)


def test_small_overlaps_do_not_add_up(survey, site):
    for second in range(0, 56, 7):
        write_audio(site / f"20260501_0600{second:02d}.wav", LONG)
    assert all(abs(w.start - int(w.file[13:15])) <= 4 for w in survey().windows)


def test_the_parts_of_a_take_cross_midnight(survey, site):
    for part, seconds in [(1, 86_395), (2, 5)]:
        record(site / f"ZOOM0001-000{part}.wav", LONG, bext("2026-05-0123:59:55", 48_000 * seconds))
    assert clocks(survey()) == ["23:59:55", "00:00:05"]


@pytest.mark.parametrize(
    "names", [["20260501_0059", "20260501_0060", "20260501_0100"], list("abc")]
)
def test_counters_and_a_batch_exports_stamps_are_no_times(survey, site, names):
    for second, name in enumerate(names):
        record(site / f"{name}.wav", LONG, bext(f"2026-06-0112:00:0{second}"))
    assert starts(found := survey()) == [0, 10, 20] and found.timing == "joined in name order"


def test_a_bad_track_never_moves_the_others_to_its_channel(survey, site):
    for take, track in [(take, track) for take in (1, 2, 3) for track in (1, 2)]:
        write_audio(site / f"ZOOM000{take}_Tr{track}.wav", SOUND / track)
    (site / "ZOOM0002_Tr1.wav").write_bytes(b"")
    assert starts(survey(channels="1")) == [0, 4] and survey().windows[-1].end == 6


def test_a_clock_that_was_not_set_is_named(survey, site):
    for name in ("19700101_000000", "19700101_001000"):
        write_audio(site / f"{name}.wav", SOUND)
    alone = survey()
    assert starts(alone) == [0, 600] and alone.windows[0].clock_time is None
    assert "1970" in said(alone) and clocks(survey(start_time="08:30"))[1] == "08:40:00"
    write_audio(site / "20260501_060000.wav", SOUND)
    assert clocks(survey()) == ["06:00:00"] and "000000.wav: is dated 1970-01-01" in said(survey())


def test_a_triggered_audiomoth_file_is_not_read_as_continuous(survey, site):
    marker = np.pad(np.where(1875 >> np.arange(32) & 1, 1, -1), (0, 224))[:, None] / 2**15
    parts = [SOUND[:16_140], marker, SOUND]
    write_audio(site / "20260501_060000T.WAV", np.vstack(parts), subtype="PCM_16")
    write_audio(site / "20260501_061000T.WAV", SOUND, subtype="PCM_16")
    found = survey()
    assert clocks(found) == ["06:10:00"] and "060000T.WAV: is a triggered AudioMoth" in said(found)


def test_bad_files_become_gaps_and_the_rest_is_written(model, site, tmp_path):
    def path(second, suffix="flac"):
        return site / f"20260501_0600{second:02d}.{suffix}"

    for second in (0, 20, 30, 40):
        write_audio(path(second), LONG)
    path(10, "mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(500))
    content = bytearray(path(30).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 3000] = bytes(3000)
    path(30).write_bytes(content)
    path(50).touch()
    done = run(SURVEY, model.directory, site, tmp_path / "out", status=1)
    problems = {row["file"]: row["problem"] for row in read_csv(tmp_path / "out/problems.csv")}
    assert set(problems) == {path(10, "mp4").name, path(30).name, path(50).name}
    assert all(name in done.stderr for name in problems) and "from 4.0 s" in problems[path(30).name]
    rows = read_csv(tmp_path / "out/timeline.csv")
    expected = [*range(0, 10, 2), *range(20, 34, 2), *range(40, 50, 2)]
    assert [float(row["start"]) for row in rows] == expected


def test_a_window_that_runs_into_damage_keeps_its_sound_part(survey, site):
    broken = noise(4)
    broken[9] = np.nan
    for name, samples in {"a": LONG[:192_000], "b": broken, "c": LONG[:192_000]}.items():
        write_audio(site / f"{name}.wav", samples, subtype="FLOAT")
    assert [(w.start, w.end) for w in survey().windows] == [(0, 4), (8, 12)]


def test_an_unreadable_file_without_a_stamp_leaves_a_gap_too(survey, site):
    for name in "ac":
        write_audio(site / f"{name}.wav", SOUND)
    (site / "b.wav").write_text("not audio")
    assert starts(survey()) == [0, 4]


def test_problems_csv_is_always_written(model, tmp_path):
    run(SURVEY, model.directory, write_audio(tmp_path / "a.wav", SOUND), tmp_path / "out")
    assert (tmp_path / "out/problems.csv").read_text() == "file,problem\n"
