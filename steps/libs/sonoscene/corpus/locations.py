"""Which loose files come from one place: a take's parts, or a recorder that was left there."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from sonoscene.audio.origins import CLOCK_ERROR_SECONDS, DAY, Origin, grouped_by

MINUTE = 60
MAX_PAUSE = 10 * MINUTE  # between two takes at one place
MAX_DEPLOYMENT_PAUSE = 7 * DAY  # after this, a recorder may have been moved
SCHEDULE_STEP = 5 * MINUTE
MAX_LONE_INTERVAL = 6 * 60 * MINUTE  # that counts as a schedule without being repeated
SUN_SHIFT = 0.001  # of an interval, as a schedule may follow the sunrise

Link = tuple[Origin, Origin]


def group_by_place(labelled: Iterable[tuple[Origin, str | None]]) -> dict[Path, Path]:
    """Each file -> the name of its location, from the scene or scenes of each file."""
    scenes: dict[Origin, set[str | None]] = {}
    for origin, scene in labelled:
        scenes.setdefault(origin, set()).add(scene)
    origins = sorted(scenes, key=lambda origin: (start_of(origin), origin.path))
    by_scene: dict[str | None, list[Origin]] = {}
    for origin in origins:
        for scene in scenes[origin]:
            by_scene.setdefault(scene, []).append(origin)
    links = [*same_deployment(origins), *scenes_taking_turns(origins, scenes)]
    for own in by_scene.values():
        links += [*same_take(own), *back_to_back(own)]
        for files in grouped_by((origin for origin in own if origin.stamp), lambda o: o.recorder):
            links += on_a_schedule(files)
    leaders = {origin: origin for origin in origins}
    rank = {origin: number for number, origin in enumerate(origins)}

    def leader(origin: Origin) -> Origin:
        while leaders[origin] is not origin:
            leaders[origin] = leaders[leaders[origin]]
            origin = leaders[origin]
        return origin

    for link in links:
        earlier, later = sorted(map(leader, link), key=rank.__getitem__)
        leaders[later] = earlier
    return {origin.path: leader(origin).take for origin in origins}


def start_of(origin: Origin) -> float:
    return origin.stamp.seconds() if origin.stamp else 0


def same_take(origins: Sequence[Origin]) -> Iterator[Link]:
    takes = {origin.take: origin for origin in origins}
    for origin in origins:
        yield origin, takes[origin.take]
        # "walk_0001" continues "walk", if that is there.
        first = origin.take.parent / re.sub(r"[-_]0\d{2,3}$", "", origin.take.name)
        if first in takes:
            yield origin, takes[first]


def back_to_back(origins: Sequence[Origin]) -> Iterator[Link]:
    """Files that start together or soon after one another, unless they are from two recorders."""
    stamped = [origin for origin in origins if origin.stamp]
    by_recorder = grouped_by(stamped, lambda origin: origin.recorder)
    # A name that begins only one file's time may be a note, and not a recorder's.
    series = {o for own in by_recorder if start_of(own[0]) < start_of(own[-1]) for o in own}
    series = {origin for origin in series if origin.name.stamp}
    neighbours = [pair for files in by_recorder for pair in pairwise(files)]
    without_serial = (origin for origin in stamped if not origin.serial)
    neighbours += [pair for pair in pairwise(without_serial) if not series.issuperset(pair)]
    for one, other in neighbours:
        interval = start_of(other) - start_of(one)
        early = CLOCK_ERROR_SECONDS + (one.stamp.resolution if one.stamp else 0)
        if interval == 0 or -early <= interval - one.seconds <= MAX_PAUSE:
            yield one, other


def same_deployment(origins: Sequence[Origin]) -> Iterator[Link]:
    """Recorders that write a serial number are those that are left in place, whatever they hear."""
    for files in grouped_by((origin for origin in origins if origin.serial), lambda o: o.serial):
        for one, other in pairwise(files):
            if not one.stamp or start_of(other) - start_of(one) <= MAX_DEPLOYMENT_PAUSE:
                yield one, other


def on_a_schedule(files: Sequence[Origin]) -> Iterator[Link]:
    """Files that a timer started: at even intervals, or of one length at round ones."""
    pairs = list(pairwise(files))
    intervals = [start_of(other) - start_of(one) for one, other in pairs]
    for number, ((one, other), interval) in enumerate(zip(pairs, intervals)):
        before, after = intervals[max(number - 1, 0) : number], intervals[number + 1 : number + 2]
        rounded = round(interval / SCHEDULE_STEP) * SCHEDULE_STEP
        is_round = is_near(interval, rounded) and is_near(one.seconds, other.seconds)
        is_even = any(is_near(interval, gap, SUN_SHIFT * interval) for gap in before + after)
        resumes = any(map(is_near, before, after))  # as after the pause of a dawn schedule
        timed = is_even or (is_round and (resumes or rounded <= MAX_LONE_INTERVAL))
        if timed and rounded <= DAY + SCHEDULE_STEP:
            yield one, other


def scenes_taking_turns(
    origins: Sequence[Origin], scenes: Mapping[Origin, set[str | None]]
) -> Iterator[Link]:
    """One timer's files in any folders, if a scene comes back: the recorder has not been moved."""
    stamped = (origin for origin in origins if origin.stamp and not origin.serial)
    for files in grouped_by(stamped, lambda origin: origin.name.prefix):
        if any(start_of(one) == start_of(other) for one, other in pairwise(files)):
            continue  # several recorders
        chains: list[list[Origin]] = []
        for one, other in on_a_schedule(files):
            if not chains or chains[-1][-1] is not one:
                chains.append([one])
            chains[-1].append(other)
        for chain in chains:
            turns = [scene for own, _ in groupby(chain, scenes.__getitem__) for scene in own]
            if len(turns) > len(set(turns)):
                yield from pairwise(chain)


def is_near(seconds: float, other: float, slack: float = 0) -> bool:
    return abs(seconds - other) <= CLOCK_ERROR_SECONDS + slack
