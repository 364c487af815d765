"""Cross-validation folds that never split a location."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sonoscene.data.datadir import DataDir
from sonoscene.errors import error_context, require


class Fold(NamedTuple):
    train: list[str]
    test: list[str]


def assign(locations: Mapping[str, Counter[str]], most: int, seed: int) -> dict[str, int]:
    """Location -> fold, from each location's number of segments of each scene.

    There are fewer than `most` folds if a scene that can be tested has fewer locations.
    """
    require(most >= 2, "there must be at least two folds")
    counts = count_locations(locations).values()
    folds = range(min([most, *(count for count in counts if count > 1)]))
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


def count_locations(locations: Mapping[str, Counter[str]]) -> Counter[str]:
    """How many locations each scene has."""
    return Counter(scene for scenes in locations.values() for scene in scenes)


def with_folds(data: DataDir, most: int, seed: int) -> DataDir:
    """The lists with at most so many folds, unless they have their own or nothing can be tested."""
    locations = scenes_by_location(data)
    if "utt2fold" in data.tables or max(count_locations(locations).values()) < 2:
        return data
    assigned = assign(locations, most, seed)
    data = data.changed({"utt2fold": {u: str(assigned[spk]) for u, spk in data["utt2spk"].items()}})
    data.documents["corpus.json"] = data.corpus | {"folds_drawn": {"most": most, "seed": seed}}
    return data


def drawn_anew(data: DataDir, seed: int) -> DataDir:
    """The lists with the folds that another seed gives. A corpus's own folds stay."""
    drawn = data.corpus.get("folds_drawn")
    if not drawn or drawn["seed"] == seed:
        return data
    return with_folds(data.changed({}, without=["utt2fold"]), drawn["most"], seed)


def plan(data: DataDir) -> dict[str, Fold]:
    """What each fold's model learns from, and what it is tested on.

    A scene that lies in one fold cannot be tested. Its locations stay in training, unless they
    have another scene to test.
    """
    scenes, locations = data["utt2scene"], data["utt2spk"]
    spread = Counter(
        scene for scene, _ in {(scenes[u], k) for u, k in data.get("utt2fold").items()}
    )
    folds = {}
    for name, own in data.folds.items():
        held_out = {locations[key] for key in own if spread[scenes[key]] > 1}
        unheard = [key for key in own if locations[key] in held_out]
        barred = {*unheard, *close_in_time(data, unheard)}
        train = [key for key in data.utterances if key not in barred]
        learnt = {scenes[key] for key in train}
        test = [key for key in unheard if scenes[key] in learnt]
        if test and len(learnt) > 1:
            folds[name] = Fold(train, test)
    return folds


def close_in_time(data: DataDir, tested: Iterable[str]) -> list[str]:
    """The utterances that lie within the guard time of a tested one at their site."""
    times, guard = {}, data.corpus.get("guard_seconds", 0)
    for key, text in data.get("utt2time").items():
        with error_context(data["utt2time"].where(key), ValueError):
            site, start, end = text.split()
            times[key] = site, float(start), float(end)
    edges = sorted((times[k][0], edge) for k in tested if times for edge in times[k][1:])
    return [
        key
        for key, (site, start, end) in times.items()
        if bisect_left(edges, (site, start - guard)) < bisect_left(edges, (site, end + guard))
    ]


def tested_scenes(data: DataDir) -> set[str]:
    return {data["utt2scene"][key] for fold in plan(data).values() for key in fold.test}


def require_two_scenes(data: DataDir) -> None:
    scenes = set(data["utt2scene"].values())
    require(len(scenes) > 1, f"there is only one scene, {min(scenes)!r}; at least two are needed")
