"""Smoothing scenes over time, without losing an event."""

import numpy as np

from sonoscene.arrays import Array
from sonoscene.features.dsp import filter_rows
from sonoscene.survey.results import Window

CONFIDENT = 0.9
LEVEL_STEP_DB = 6  # a window that differs by more would distort the level of its new scene


def smooth(
    windows: list[Window], probabilities: Array, scenes: list[str], span: int, sure: float
) -> None:
    """Give each window of a stretch the likeliest scene of the `span` windows around it.

    A window keeps its own scene if that is confident, or if its level stands apart. It is
    uncertain if its scene's probability is under `sure`, both there and in the window.
    """
    reach = span // 2
    # Mirrored ends leave the first and last windows their own say.
    padded = np.pad(probabilities, ((reach, reach), (0, 0)), mode="symmetric")
    sums = filter_rows(padded, np.ones((1, span)))
    for number, (window, own, around) in enumerate(zip(windows, probabilities, sums)):
        if not own.any():
            continue  # silence, or unknown
        best = around.argmax()
        neighbours = (
            windows[max(number - reach, 0) : number] + windows[number + 1 : number + 1 + reach]
        )
        if own.max() >= CONFIDENT or stands_apart(window, neighbours, scenes[best]):
            best = own.argmax()
        window.smoothed_scene = scenes[best]
        window.uncertain = bool(max(own[best], around[best] / around.sum()) < sure)


def stands_apart(window: Window, neighbours: list[Window], scene: str) -> bool:
    """Whether its level is far from that of the neighbours whose scene it would be given."""
    peers = [other for other in neighbours if other.scene == scene] or neighbours
    levels = [other.laeq for other in peers if other.measured_seconds]
    return bool(levels) and abs(window.laeq - float(np.median(levels))) > LEVEL_STEP_DB
