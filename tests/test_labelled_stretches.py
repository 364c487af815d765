"""Stretches from a table, from Audacity and Raven, and from a survey's timeline."""

import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoscene.corpus.custom import read_collection
from sonoscene.corpus.stretches import parse_seconds
from sonoscene.errors import InputError
from support import accuracies, read_csv, recipe, run, scene_sound, write_audio

RATE = 8000
TABLE = "file,start,end,scene\n" + "".join(
    f"day{n}.wav,0,4,hum\nday{n}.wav,4.5,8.5,whistle\n" for n in (1, 2)
)
EXPECTED = [
    (f"day{n}.wav", start, start + 2, "hum" if start < 4 else "whistle")
    for n in (1, 2)
    for start in (0, 2, 4.5, 6.5)
]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t{}\n"


@pytest.fixture
def days(tmp_path):
    for n in (1, 2):
        parts = [scene_sound(s, 4.5, n, RATE) for s in ("hum", "whistle", "hum")]
        write_audio(tmp_path / f"audio/day{n}.wav", np.vstack(parts), RATE)
    return tmp_path / "audio"


def segments(source, seconds=2):
    data = read_collection(source, seconds).for_scoring()
    return sorted(
        (data["wav.scp"][file].split("/")[-1], start, end, data["utt2scene"][key])
        for key, (file, start, end) in data.segments.items()
    )


def table(days, text):
    (days / "labels.csv").write_text(text)
    return days / "labels.csv"


def test_only_the_labelled_stretches_are_learnt(days, tmp_path):
    options = ["--labels", table(days, TABLE), "--segment-seconds=2", "--work-dir", tmp_path]
    assert "If they are all from one site" in recipe("custom", *options).stdout
    assert accuracies(tmp_path) == {"best": 1}
    rows = read_csv(tmp_path / "exp/best/predictions.tsv", "\t")
    found = [(r["file"][-8:], float(r["start"]), float(r["end"]), r["answer"]) for r in rows]
    assert found == EXPECTED


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",0,4,", ",0:00,0:04,").replace("4.5,8.5", "0:00:04.5,00:08.5"),
        lambda text: text.replace(",", ";").replace(".5", ",5"),
        lambda text: text.replace("start,end", "Start time (s),End time (s)"),
        lambda text: text.replace("start,end", "onset,offset"),
        lambda text: text.replace(",0,4,", ",,4 s,"),
        lambda text: text.replace("day1.wav,0,4,hum", "day1.wav,1,4,Hum\nday1.wav,0,3,hum"),
        lambda text: text + "day1.wav,9,12,(unknown)\n",
    ],
)
def test_times_as_people_type_them(days, change):
    assert segments(table(days, change(TABLE))) == EXPECTED


def test_times_as_excel_keeps_them(days):
    book = openpyxl.Workbook()
    book.active.append(["file", "start", "end", "scene"])
    for name in ("day1.wav", "day2.wav"):
        book.active.append([name, datetime.time(0, 0, 0), datetime.time(0, 0, 4), "hum"])
        book.active.append([name, datetime.timedelta(seconds=4.5), 8.5, "whistle"])
    book.save(days / "labels.xlsx")
    assert segments(days / "labels.xlsx") == EXPECTED


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 5999))
def test_clock_style_offsets(hours, minutes, hundredths):
    seconds = hundredths / 100
    total = pytest.approx(3600 * hours + 60 * minutes + seconds)
    assert parse_seconds(f"{hours}:{minutes:02}:{seconds:05.2f}") == total
    assert parse_seconds(f"{60 * hours + minutes}:{seconds:05.2f}") == total


def test_whole_stretches_and_open_ends(days):
    text = "file,start,end,scene\nday1.wav,0,4.6,hum\nday1.wav,4.5,,whistle\nday2.wav,9,14,hum\n"
    assert segments(table(days, text), 0) == [
        ("day1.wav", 0, 4.6, "hum"),
        ("day1.wav", 4.6, 13.5, "whistle"),
        ("day2.wav", 9, 13.5, "hum"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.5,8.5", "3,8.5", r"csv:3: day1.wav is also at .*csv:2, .* 3 to 4 s.*'whistle'.*'hum'"),
        ("4.5,8.5", "1,1.1", r"csv:3: day1.wav is also at .*csv:2"),
        ("4.5,8.5", "8.5,4.5", "csv:3: the end, 4.5 s, must be"),
        ("4.5,8.5", "14:30:00,14:40:00", "csv:3: .* past the end of day1.wav .* not times of day"),
        ("4.5,8.5", "4.5,20", "csv:3: 4.5 to 20 s is past the end"),
        ("4.5,8.5", "-1,8.5", "csv:3: '-1' is no time"),
        ("4.5,8.5", "nan,8.5", "csv:3: 'nan' is no time"),
        ("4.5,8.5", "0:4,0:8", "csv:3: '0:4' is no time"),
        ("4.5,8.5", '4.5,"8,500"', "csv:3: the comma in 8,500"),
        ("start,end", "start,length", "csv:1: a stretch needs both"),
        ("start,end", "start_ms,end_ms", "csv:1: rename 'start_ms' to start, with its times in"),
    ],
)
def test_a_bad_stretch_is_named(days, old, new, message):
    with pytest.raises(InputError, match=message):
        segments(table(days, TABLE.replace(old, new, 1)))


def test_audacity_labels_beside_the_audio(days):
    (days / "day1.txt").write_text("0.000000\t4.000000\thum\n4.5\t8.5\twhistle\n9\t9\ta bang\n")
    spectral = "0,000000\t4,000000\thum\r\n\\\t100,0\t300,0\r\n4,500000\t8,500000\tWhistle\r\n"
    (days / "day2_labels.txt").write_bytes(spectral.encode("utf-8-sig"))
    (days / "notes.txt").write_text("Windy on the second day.\n")
    (days / "meter.txt").write_text("0\t41.5\t48.0\n1\t42.0\t47.5\n")
    write_audio(days / "day3.wav", scene_sound("hum", 3, 3, RATE), RATE)
    assert segments(days) == EXPECTED and segments(days / "day1.txt") == EXPECTED[:4]
    write_audio(days / "tuesday/day4.wav", scene_sound("hum", 3, 4, RATE), RATE)
    with pytest.raises(InputError, match="tuesday: may be a scene's folder or unlabelled audio"):
        segments(days)
    (days / "tuesday").rename(days / "hum")
    assert ("day4.wav", 0, 2, "hum") in segments(days)
    (days / "day1.txt").rename(days / "Label Track.txt")
    with pytest.raises(InputError, match="Label Track.txt: no audio file beside it"):
        segments(days)


def test_a_spoilt_label_file_is_not_passed_over(days):
    (days / "day1.txt").write_text("0\tfour\thum\n4.5\t8.5\twhistle\n")
    with pytest.raises(InputError, match="day1.txt:1: 'four' is no time"):
        segments(days)


def test_raven_tables_beside_the_audio(days):
    rows = "".join(
        f"{n}\t{view} 1\t1\t{start}\t{start + 4}\t0.0\t{scene}\n"
        for n, (start, scene) in enumerate([(0, "hum"), (4.5, "whistle")], 1)
        for view in ("Waveform", "Spectrogram")
    )
    (days / "day1.Table.1.selections.txt").write_text(RAVEN.format("Annotation") + rows)
    (days / "day2.selections.txt").write_text("Day 2\n" + RAVEN.format("Kind") + rows)
    assert segments(days) == EXPECTED


def test_a_raven_table_of_several_files(days):
    rows = "".join(
        f"1\tSpectrogram 1\t1\t{13.5 * n + start}\t{13.5 * n + start + 4}\t0\tday{n + 1}.wav\t"
        f"{start}\t{scene}\n"
        for n in (0, 1)
        for start, scene in [(0, "hum"), (4.5, "whistle")]
    )
    text = RAVEN.format("Begin File\tFile Offset (s)\tAnnotation") + rows
    (days / "week.txt").write_text(text)
    assert segments(days) == EXPECTED
    (days / "week.txt").write_text(text.replace("File Offset (s)", "Delta Time (s)"))
    with pytest.raises(InputError, match="week.txt:4: a table of several files needs"):
        segments(days)


def test_a_timeline_is_a_label_table(days, trained, tmp_path):
    run("steps/survey.py", "--window-seconds=2.5", trained / "exp/best/final", days, tmp_path / "s")
    text = (tmp_path / "s/timeline.csv").read_text().splitlines()
    column = text[0].split(",").index("scene")
    rows = [line.split(",") for line in text]
    for number, row in enumerate(rows[1:]):
        row[column] = {0: "first", 5: "across", 6: "second"}.get(number, "")
    (tmp_path / "edited.csv").write_text("\n".join(map(",".join, rows)))
    assert segments(tmp_path / "edited.csv", 0) == [
        ("day1.wav", 0, 2.5, "first"),
        ("day1.wav", 12.5, 13.5, "across"),
        ("day2.wav", 1.5, 4, "second"),
    ]


def test_stretches_of_one_file_may_be_at_several_locations(days, tmp_path):
    rows = ["0,2,hum,a", "2,4,hum,b", "4.5,6.5,whistle,a", "6.5,8.5,whistle,b"]
    text = "file,start,end,scene,location\n" + "".join(f"day1.wav,{row}\n" for row in rows)
    run("local/custom.py", "--labels", table(days, text), tmp_path / "data")
    run("utils/validate_data_dir.py", tmp_path / "data")
    assert len((tmp_path / "data/wav.scp").read_text().splitlines()) == 2
