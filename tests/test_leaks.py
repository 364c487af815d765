"""No place and no audio is on both sides of a split."""

from contextlib import nullcontext
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from recorders import audiomoth, bext, guano, record, write_media
from sonoscene.audio import duplicates
from sonoscene.audio.sources import ArraySource, with_layout
from sonoscene.corpus.custom import read_collection
from support import (
    noise,
    read_list,
    recipe,
    refused,
    run,
    scene_sound,
    tone,
    write_audio,
    write_lists,
)

VALIDATE = "utils/validate_data_dir.py"


def locations(root, files):
    """The names that share each location."""
    for name, header in (files if isinstance(files, dict) else dict.fromkeys(files, b"")).items():
        record(root / f"{name if '/' in name else 'sea/' + name}.wav", noise(1, 8000), header, 8000)
    data, found = read_collection(root, 0).for_scoring(), {}
    for key, location in data["utt2spk"].items():
        found.setdefault(location, []).append(data["wav.scp"][key].split("/")[-1][:-4])
    return sorted(map(sorted, found.values()))


def schedule(form, minutes, count=4, day=1):
    first = datetime(2026, 5, day, 6)
    return [form.format(first + timedelta(minutes=minutes * n)) for n in range(count)]


@pytest.mark.parametrize("minutes", [15, 17, 60, 24 * 60])
@pytest.mark.parametrize(
    "forms",
    [
        ["S4A00001_{:%Y%m%d_%H%M%S}", "S4A00002_{:%Y%m%d_%H%M%S}"],
        ["1234.{:%y%m%d%H%M%S}", "5678.{:%y%m%d%H%M%S}"],
        ["{:%Y-%m-%d-north-%H:%M:%S}", "{:%Y-%m-%d-south-%H:%M:%S}"],
        ["{:%Y%m%d_%H%M%S}_north", "{:%Y%m%d_%H%M%S}_south"],
        ["north_{:%Y%m%d_%H%M}", "south_{:%Y%m%d_%H%M}"],
    ],
)
def test_each_recorders_schedule_is_one_location(tmp_path, forms, minutes):
    series = [schedule(form, minutes) for form in forms]
    assert locations(tmp_path, sum(series, [])) == series


def test_a_schedule_needs_no_name_and_ends_with_a_long_pause(tmp_path):
    series = [schedule("{:%Y%m%d_%H%M%S}", 60, count, day) for day, count in ((1, 2), (20, 3))]
    walk = [["20260525_091207"], ["20260525_103341"], ["20260525_141502"]]
    assert locations(tmp_path, sum(series + walk, [])) == series + walk


def test_a_serial_number_in_the_header_holds_across_scenes_but_not_for_months(tmp_path):
    files = {
        "sea/a": audiomoth("06:01:07 01/05/2026"),
        "rain/b": audiomoth("17:23:41 03/05/2026"),
        "sea/c": audiomoth("06:01:07 01/08/2026"),
        "sea/d": audiomoth("06:01:07 01/05/2026", serial="248D9B04645707D7"),
        "sea/e": guano(Serial="X1", Timestamp="2026-05-01T06:01:07"),
        "sea/f": guano(Serial="X1", Timestamp="2026-05-02T01:11:00"),
    }
    assert locations(tmp_path, files) == [["a", "b"], ["c"], ["d"], ["e", "f"]]


def test_the_tracks_of_a_take_are_one_location(tmp_path):
    takes = [
        ["220101_0001_1", "220101_0001_1-2", "220101_0001_MIX"],
        ["220101_0002_1", "220101_0002_3-4"],
        ["SR001MS", "SR001XY"],
        ["SR002MS"],
        ["cove_2024_1"],
        ["cove_2024_2"],
        ["pier_1", "pier_2", "pier_MIX"],
    ]
    assert locations(tmp_path, sum(takes, [])) == takes


def test_an_export_stamp_joins_no_locations(tmp_path):
    names = ["dunes", "harbour", "pier"]
    assert locations(tmp_path, dict.fromkeys(names, bext("2026-06-0112:00:00"))) == [
        [n] for n in names
    ]


def source_of(samples, rate=16_000):
    return with_layout([ArraySource(samples, rate)])


def overlaps(sources, sides=None):
    prints, sides = list(map(duplicates.fingerprint, sources)), sides or range(len(sources))
    return list(duplicates.find_overlaps(prints, list(sides), lambda n: nullcontext(sources[n])))


@settings(max_examples=15)
@given(st.integers(0, 16_000 * 67), st.integers(2, 9), st.sampled_from([1, -0.1]))
def test_an_excerpt_is_found_at_any_offset(start, seconds, gain):
    whole = noise(70, 16_000)
    excerpt = gain * whole[start : start + seconds * 16_000]
    [(one, other, offset)] = overlaps(
        list(map(source_of, [whole, noise(9, 16_000, 1, 1), excerpt]))
    )
    assert (one, other) == (0, 2) and offset == pytest.approx(start / 16_000, abs=0.002)


@pytest.mark.parametrize("kind", ["wav", "ogg", "mp3", "m4a"])
def test_a_trimmed_and_recoded_copy_stops_the_recipe(tmp_path, kind):
    for scene, number in [(scene, number) for scene in ("hum", "hiss") for number in (1, 2)]:
        write_audio(tmp_path / f"corpus/{scene}/{number}.flac", scene_sound(scene, 8, number))
    (tmp_path / "corpus/hiss/2.flac").unlink()
    copy = soxr.resample(scene_sound("hiss", 8, 1)[77_777:] / 2, 48_000, 44_100)
    path = tmp_path / f"corpus/hiss/copy.{kind}"
    write_media(path, copy, "aac", 44_100) if kind == "m4a" else write_audio(
        path, copy, 44_100, None
    )
    done = recipe("custom", "--corpus", tmp_path / "corpus", "--work-dir", tmp_path, status=1)
    assert (
        "same audio" in done.stderr
        and f"copy.{kind}" in done.stderr
        and "1.6 s apart" in done.stderr
    )


def test_tones_clicks_and_a_shared_slate_are_not_the_same_audio():
    slate, clicks = noise(2, 48_000, 1, 7), np.zeros((48_000 * 20, 1))
    clicks[::24_000] = 0.9
    sounds = [
        *(tone(20, 0.5) + noise(20, seed=n) / 500 for n in (5, 6)),
        *(np.vstack([slate, noise(20, seed=n)]) for n in (1, 2)),
    ]
    sounds += [clicks + noise(20, seed=n) / 5 for n in (3, 4)]
    assert not overlaps([source_of(sound, 48_000) for sound in sounds])


def test_the_search_grows_about_linearly():
    """Counted, not timed: unrelated anchors hardly ever meet, and equal ones meet only a few."""
    signatures = np.random.default_rng(0).integers(2**32, size=(400_000, 4), dtype=np.uint32)
    signatures[:5000] = 7
    pairs = duplicates.matching_anchors(signatures, np.arange(len(signatures)))
    assert 5000 <= len(pairs) <= 5000 * duplicates.MAX_NEIGHBOURS and pairs.max() < 5000


def test_every_real_recording_is_matched_with_its_own_trimmed_mp3_alone(tmp_path, real_data):
    originals, copies = [], []
    for number, path in enumerate(sorted(real_data.glob("scenes/*/*"))):
        samples, rate = soundfile.read(path, 48_000 * 20, always_2d=True)
        copy = write_audio(tmp_path / "copy.mp3", samples[1009 * (number + 9) :], rate, None)
        originals.append(source_of(samples, rate))
        copies.append(source_of(*soundfile.read(copy)))
    found = sorted(overlap[:2] for overlap in overlaps(originals + copies))
    assert found == [(number, number + 21) for number in range(21)]


def test_copies_across_two_data_directories_are_found(tmp_path):
    sound = scene_sound("hum", 6)
    sets = [
        write_lists(tmp_path / name, wav_scp={name: write_audio(tmp_path / f"{name}.wav", part)})
        for name, part in {"train": sound[:200_000], "test": sound[100_000:]}.items()
    ]
    assert "same audio" in refused(VALIDATE, *sets)


def test_the_evaluation_lists_third_column_is_the_location(tmp_path):
    small = ["--eval", "--locations=6", "--seconds=1"]
    run("local/dcase16.py", "simulate", *small, corpus := tmp_path / "corpus")
    listing = next(corpus.glob("*-evaluation/*/evaluate.txt"))
    lines = listing.read_text().splitlines()
    listing.write_text(
        "".join(f"{line}\taudio/e{n // 2}_{n}_{n + 30}.wav\n" for n, line in enumerate(lines))
    )
    run("local/dcase16.py", "prepare", "--eval=true", corpus, tmp_path / "data")
    assert set(read_list(tmp_path / "data/eval/spk2utt")) == {f"e{n}" for n in range(15)}
    assert '"locations_unknown": false' in (tmp_path / "data/eval/corpus.json").read_text()
    listing.write_text(listing.read_text().replace("e0_", "s0000_"))
    message = refused("local/dcase16.py", "prepare", "--eval=true", corpus, tmp_path / "data")
    assert "s0000, which the development set has too" in message
