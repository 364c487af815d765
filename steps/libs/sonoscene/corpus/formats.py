"""Finding formats that go with scenes, and that a classifier might learn in their place."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sonoscene.association import stands_out
from sonoscene.audio import content, layouts
from sonoscene.audio.files import open_file
from sonoscene.corpus.recordings import Header, Recording
from sonoscene.text import natural_order

MAX_LOCATIONS = 20  # of a scene that are examined
EXCERPT_SECONDS = 5
BAND_LIMITS_HZ = (5000, 9000, 13_000, 17_000)
MIN_GAP = 0.7  # between the shares of a scene's locations and of the others' that have a trait


def traits_of(path: Path, header: Header) -> set[str]:
    with open_file(path, header.layout, header.channels) as source:
        size = min(EXCERPT_SECONDS * source.rate, source.length)
        start = (source.length - size) // 2
        samples = source.read(range(start, start + size), layouts.pressure_channels(source.layout))
    top, has_holes = content.inspect(samples[samples.std(axis=1).argmax()], source.rate)
    found = {
        "lossy coding": source.lossy or has_holes,
        "one channel's sound": len(samples) == 1 or content.is_mono(samples),
        "Ambisonics": source.layout in layouts.AMBISONIC,
    }
    found["one channel's sound"] &= not found["Ambisonics"]
    found |= {f"nothing above {hz // 1000} kHz": top < hz for hz in BAND_LIMITS_HZ}
    return {trait for trait, has in found.items() if has}


def format_warnings(recordings: Sequence[Recording], headers: Mapping[Path, Header]) -> list[str]:
    by_scene: dict[str | None, dict[str, Path]] = {}
    for recording in recordings:
        by_scene.setdefault(recording.scene, {}).setdefault(recording.location, recording.path)
    scenes, traits = [], []
    for scene, files in by_scene.items():
        for path in list(files.values())[:: -(-len(files) // MAX_LOCATIONS)]:
            scenes.append(scene)
            traits.append(traits_of(path, headers[path]))
    findings: dict[str, str] = {}
    for trait in sorted(set().union(*traits), key=natural_order):
        marked = np.array([trait in found for found in traits])
        for scene in by_scene:
            own = np.array(scenes) == scene
            if stands_out(marked, own, MIN_GAP) or stands_out(~marked, own, MIN_GAP):
                findings.setdefault(
                    trait.partition(" above")[0],  # one bandwidth is enough to name
                    f"{scene} has {trait} at {marked[own].sum()} of {own.sum()} locations, and the "
                    f"other scenes at {marked[~own].sum()} of {(~own).sum()}",
                )
    if not findings:
        return []
    return [
        f"The format differs between scenes, so it may stand in for the label: "
        f"{'; '.join(findings.values())}. best and pretrained leave out the bands and channels "
        "that only some scenes have, but traces of a format can remain, and other systems hear it "
        "all. Trust these figures only once all scenes are in one format."
    ]
