"""Cross-validation folds that never split a location."""

import random
from collections import Counter
from collections.abc import Mapping

from sonoscene.datadir import DataDir
from sonoscene.errors import require


def assign(locations: Mapping[str, Counter[str]], most: int, seed: int) -> dict[str, int]:
    """Location -> fold, from each location's number of segments of each scene.

    There are fewer than `most` folds if a scene has fewer locations.
    """
    counts = Counter(scene for scenes in locations.values() for scene in scenes)
    lonely = sorted(scene for scene, count in counts.items() if count == 1)
    require(
        not lonely,
        f"a scene with one location cannot be cross-validated: {', '.join(map(repr, lonely))}. "
        "Record it at a second location, or leave it out",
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


def check_trainable(data: DataDir) -> None:
    """Refuse folds whose training part would lack a scene."""
    folds: dict[str, set[str]] = {}
    for utterance, scene in data["utt2scene"].items():
        folds.setdefault(scene, set()).add(data["utt2fold"][utterance])
    require(len(folds) > 1, f"there is only one scene, {min(folds)!r}; at least two are needed")
    for scene, own in folds.items():
        require(
            len(own) > 1,
            f"{scene!r} cannot be cross-validated: all of its audio is in fold {min(own)}, so that "
            "fold has nothing to learn it from. It needs locations in two folds",
        )
