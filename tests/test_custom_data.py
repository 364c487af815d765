import json
import struct
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoscene.corpus import folds
from support import noise, read_list, refused, run, write_audio, write_corpus

CUSTOM = "local/custom.py"
SAVED_AS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "header case": lambda text: text.replace("file,scene", "FILE,Scene"),
    "blank rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "title": lambda text: "Survey of May, by scene\n\n" + text,
    "spaces": lambda text: text.replace(",", " , ").replace("\n", " \n "),
    "backslashes": lambda text: text.replace("/", "\\"),
    "quotes": lambda text: text.replace("hum/hum-1.wav,hum", '"hum/hum-1.wav", "hum"'),
    "other columns": lambda text: text.replace("\n", ',"a note,\nof two lines"\n').replace(
        '"a note,\nof two lines"', "folder", 1
    ),
    "decimal folds": lambda text: text.replace(",1\n", ",1.0\n"),
    "label case": lambda text: text.replace("-3.wav,hum,", "-3.wav, Hum ,"),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), seconds=0.2, locations=3)


def listed(output, *options):
    run(CUSTOM, *options, output)
    run("utils/validate_data_dir.py", "--no-audio", output)
    return {path.name: read_list(path) for path in output.glob("[a-z]*") if path.suffix != ".json"}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_gives_the_same_lists(corpus, tmp_path, form):
    (corpus / "saved.csv").write_bytes(SAVED_AS[form]((corpus / "labels.csv").read_text()).encode())
    clean = listed(tmp_path / "clean", "--labels", corpus / "labels.csv")
    assert listed(tmp_path / "saved", "--labels", corpus / "saved.csv") == clean


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx"])
def test_a_table_as_excel_saves_it_gives_the_same_lists(corpus, tmp_path, form):
    text = (corpus / "labels.csv").read_text().replace(",hum,", ",café “Ørsted”,")
    (corpus / "utf8.csv").write_text(text, encoding="utf-8")
    saved = corpus / f"saved.{form}"
    if form == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes on the first sheet"])
        sheet = book.create_sheet()
        for row in [["A title"], [], *(line.split(",") for line in text.splitlines())]:
            sheet.append([int(cell) if cell.isdigit() else cell for cell in row])
        book.save(saved)
    else:
        separator = "\t" if form == "utf-16" else ";"
        saved.write_text(text.replace(",", separator), encoding=form, newline="\r\n")
    clean = listed(tmp_path / "clean", "--labels", corpus / "utf8.csv")
    assert listed(tmp_path / "saved", "--labels", saved) == clean
    saved.write_bytes(b"PK\3\4" + saved.read_bytes()[:50])
    assert "not a readable .xlsx" in refused(CUSTOM, "--labels", saved, tmp_path / "bad")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("file,", "name,", "bad.csv:1: found no header"),
        ("location", "location id", "bad.csv:1: rename 'location id' to location"),
        ("hum-2.wav", "hum-9.wav", "hum-9.wav: no such file"),
        ("hum-2.wav", "hum-1.wav", "bad.csv:3: hum-1.wav is also at"),
        (",hum,hum2", ",,hum2", "bad.csv:3: the scene cell is empty"),
        ("hum2,2", "hum2,two", "bad.csv:3: the fold 'two' is no whole number"),
        ("hum2,2", "Hum1,2", "bad.csv:3: location hum1 is in two folds"),
        ("hum2,2", "hum2,2,3", "bad.csv:3: has more cells"),
        ("hum2,2", '"hum2,2', "bad.csv:3: the location has a line break or an open quote"),
        (",hum,hum2", ",h\0m,hum2", "bad.csv:1: is not a table"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(corpus, tmp_path, old, new, message):
    text = (corpus / "labels.csv").read_text().replace(old, new, 1)
    (corpus / "bad.csv").write_bytes(text.encode(errors="surrogateescape"))
    assert message in refused(CUSTOM, "--labels", corpus / "bad.csv", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_an_oversized_table_is_refused_quickly(tmp_path):
    (tmp_path / "big.csv").write_text("file,scene\n" + "a.wav,b\n" * 500_001)
    assert "500000 rows" in refused(
        CUSTOM, "--labels", tmp_path / "big.csv", tmp_path / "data", timeout=10
    )


def test_a_file_name_never_becomes_a_command(tmp_path):
    write_audio(tmp_path / "a; touch sprung |", noise(0.1), format="WAV")
    (tmp_path / "labels.csv").write_text("file,scene\na; touch sprung |,x\n")
    assert "rename the file" in refused(
        CUSTOM, "--labels", tmp_path / "labels.csv", tmp_path / "data"
    )


def test_folders_give_scenes_locations_and_segments(tmp_path):
    lengths = {
        "café terrace/site 1/a.WAV": 24.9,
        "café terrace/site 1/b.flac": 25,
        "café terrace/site-1/a.wav": 3,
    }
    lengths |= {"park/site 1/deep/a.wav": 10, "park/loose.wav": 14}
    for name, seconds in lengths.items():
        write_audio(tmp_path / "corpus" / name, noise(seconds, 8000), 8000)
    (tmp_path / "corpus/.trash").mkdir()
    for name in ("notes.txt", "park/._loose.wav", "park/.DS_Store", "park/map.jpg", ".trash/a.wav"):
        (tmp_path / "corpus" / name).write_text("not audio")
    lists = listed(tmp_path / "data", "--corpus", tmp_path / "corpus")
    spans = sorted(tuple(map(float, text.split()[1:])) for text in lists["segments"].values())
    assert spans == [(0, 3), *[(0, 10)] * 4, (10, 20), (10, 20), (20, 25)]
    assert set(lists["utt2scene"].values()) == {"café terrace", "park"}
    assert len(lists["spk2utt"]) == 4 and set(lists["utt2fold"].values()) == {"1", "2"}
    whole = listed(tmp_path / "data", "--corpus", tmp_path / "corpus", "--segment-seconds=0")
    assert "segments" not in whole and len(whole["utt2spk"]) == 5


def test_parts_of_a_take_are_one_location(tmp_path):
    takes = [
        ["ZOOM0001", "ZOOM0001-0001"],
        ["ZOOM0002_Tr1", "ZOOM0002_LR", "ZOOM0002_LR-0001"],
        ["pier part 1", "pier_part2"],
        ["walk", "walk_0001"],
        ["20260501_080000", "20260501_080001", "20260501_080500"],
        ["20260502_080000"],
        ["a001_0_30", "a001_30_60"],
        ["Scene1-T001_0001", "Scene1-T001_0002"],
        ["duneL_L", "duneL_R"],
        ["bayPart1", "bayPart2"],
        ["beach-01"],
        ["beach-02"],
        ["stamped_a", "stamped_b"],
    ]
    for name in (name for take in takes for name in take):
        write_audio(tmp_path / f"corpus/beach/{name}.wav", noise(1, 8000), 8000)
    for name, stamp in {"a": b"2026-07-0110:00:00", "b": b"2026-07-0110:00:01"}.items():
        with (tmp_path / f"corpus/beach/stamped_{name}.wav").open("ab") as file:
            file.write(b"bext" + struct.pack("<I", 602) + (bytes(320) + stamp).ljust(602, b"\0"))
    for name in ("a", "b"):
        write_audio(tmp_path / f"corpus/park/{name}.wav", noise(1, 8000), 8000)
    lists = listed(tmp_path / "data", "--corpus", tmp_path / "corpus", "--segment-seconds=0")
    found = [
        sorted(lists["wav.scp"][u].split("/")[-1][:-4] for u in own.split())
        for own in lists["spk2utt"].values()
    ]
    assert sorted(found) == sorted(map(sorted, [*takes, ["a"], ["b"]]))
    assert (
        "22 files make 10 such"
        in json.loads((tmp_path / "data/corpus.json").read_text())["notes"][0]
    )


@given(
    st.lists(st.lists(st.integers(1, 50), min_size=2, max_size=12), min_size=1, max_size=6),
    st.integers(2, 6),
    st.integers(0, 99),
)
def test_folds_are_balanced_by_scene(sizes, most, seed):
    locations = {
        f"{s}-{n}": Counter({str(s): size})
        for s, own in enumerate(sizes)
        for n, size in enumerate(own)
    }
    assigned = folds.assign(locations, most, seed)
    assert assigned == folds.assign(dict(reversed(locations.items())), most, seed)
    for scene in range(len(sizes)):
        counts = Counter(fold for name, fold in assigned.items() if name.startswith(f"{scene}-"))
        assert len(counts) == min(most, *map(len, sizes))
        assert max(counts.values()) - min(counts.values()) <= 1
