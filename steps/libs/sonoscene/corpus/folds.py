"""Cross-validation folds that never split a location."""

import random
from collections import Counter
from collections.abc import Mapping

from sonoscene.data.datadir import DataDir
from sonoscene.errors import require


def assign(locations: Mapping[str, Counter[str]], most: int, seed: int) -> dict[str, int]:
    """Location -> fold, from each location's number of segments of each scene.

    There are fewer than `most` folds if a scene has fewer locations.
    """
    require(most >= 2, "there must be at least two folds")
    counts = Counter(scene for scenes in locations.values() for scene in scenes)
    lonely = sorted(scene for scene, count in counts.items() if count == 1)
    require(
        not lonely,
        f"a scene with one location cannot be cross-validated: {', '.join(map(repr, lonely))}. "
        "Record it at a second location, or leave it out. If its files are from several places, "
        "say so with a folder for each, or with a location column",
    )
    folds = range(min(most, *counts.values()))
    places = [Counter[str]() for _ in folds]
    segments = [Counter[str]() for _ in folds]
    order = sorted(locations)
    random.Random(seed).shuffle(order)
    assigned = {}
    # Locations with several scenes are the hardest to place, so they go first.
    for location in sorted(order, key=lambda location: -len(locations[location])):
        scenes = locations[location]
        *_, fold = min(
            (
                sorted((places[fold][scene] for scene in scenes), reverse=True),
                sum(segments[fold][scene] for scene in scenes),
                segments[fold].total(),
                fold,
            )
            for fold in folds
        )
        places[fold].update(set(scenes))
        segments[fold].update(scenes)
        assigned[location] = fold + 1
    return assigned


def scenes_by_location(data: DataDir) -> dict[str, Counter[str]]:
    scenes: dict[str, Counter[str]] = {}
    for utterance, location in data["utt2spk"].items():
        scenes.setdefault(location, Counter())[data["utt2scene"][utterance]] += 1
    return scenes


def can_be_folded(data: DataDir) -> bool:
    """Whether every scene has two locations."""
    counts = Counter(scene for scenes in scenes_by_location(data).values() for scene in scenes)
    return min(counts.values()) > 1


def require_trainable(data: DataDir) -> None:
    """Refuse folds whose training part would lack a scene."""
    scenes = set(data["utt2scene"].values())
    require(len(scenes) > 1, f"there is only one scene, {min(scenes)!r}; at least two are needed")
    folds: dict[str, set[str]] = {}
    for utterance, fold in data.get("utt2fold").items():
        folds.setdefault(data["utt2scene"][utterance], set()).add(fold)
    for scene, own in folds.items():
        require(
            len(own) > 1,
            f"{scene!r} cannot be cross-validated: all of its audio is in fold {min(own)}, so that "
            "fold has nothing to learn it from. It needs locations in two folds",
        )
