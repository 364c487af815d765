"""What is heard in a piece, from YAMNet's scores for the classes of AudioSet."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # its modules load on first use

from sonoscene.arrays import Array
from sonoscene.features.yamnet import EMBEDDING_DIM, Yamnet, load_network
from sonoscene.text import parse_ranges

# Each source's classes, as YAMNet numbers them. A broad one, such as Vehicle, is in none.
CLASSES = {
    "people": "0-4,6,8-23,35-48,56-58,61-66",  # speech, shouts, laughter, coughs, steps, crowds
    "birds": "93-102,106-116",  # fowl too
    "insects": "121-126",
    "animals": "69-78,80,82-92,104-105,117-119,127-128,131",  # dogs, cats, livestock, frogs
    "water": "280-289,291,439-440,442-445",  # rain and thunder, streams, sea, drips
    "wind": "277-279",  # in leaves and on the microphone too
    "road": "300-303,306-312,315,320-321,347",
    "rail": "322-328,486",
    "aircraft": "329-334",
    "machinery": "338-341,343,346,363,367,371,398-399,403-407,409,412-419,510",  # tools, fans
    "music": "24-31,132-194,203-276",  # singing too
    "alarms": "195-196,202,304,313,316-319,349,382-385,389-395,475",  # sirens, bells, beeps
}
WEIGHTS_TENSOR, BIASES_TENSOR = 58, 59
# Speech and Music label half of AudioSet each, so the network expects them too much outdoors.
COMMON_CLASSES, COMMON_LOG_ODDS = [0, 132], 1


@dataclass(frozen=True)
class Sources(Yamnet):
    """A score from 0 to 1 for each source, then the mean square root of the embedding."""

    @property
    def tiers(self) -> dict[str, int]:
        return {"the sources that YAMNet hears": len(CLASSES) + EMBEDDING_DIM}

    def describe(self, samples: Array, bandwidth: float) -> list[Array]:
        widest = self.embeddings(samples, self.tops_within(bandwidth)[-1:])
        return [np.append(source_scores(own), np.sqrt(own).mean(axis=0)) for own in widest]


def source_scores(embeddings: Array) -> Array:
    """The chance that any of a source's classes is heard, as a root mean square over the patches.

    That lets a short sound count for more than its length.
    """
    log_odds = class_log_odds(embeddings)
    log_odds[:, COMMON_CLASSES] -= COMMON_LOG_ODDS
    absent = scipy.special.log_expit(-log_odds) @ membership(log_odds.shape[1])
    return np.sqrt(np.mean(np.expm1(absent) ** 2, axis=0))


def class_log_odds(embeddings: Array) -> Array:
    weights, biases = last_layer()
    return embeddings @ weights.T + biases


@cache
def last_layer() -> tuple[Array, Array]:
    network = load_network()[0]
    scales = {own["index"]: own["quantization"][0] for own in network.get_tensor_details()}
    weights, biases = (
        (network.get_tensor(tensor) * scales[tensor]).astype(np.float32)
        for tensor in (WEIGHTS_TENSOR, BIASES_TENSOR)
    )
    return weights, biases


@cache
def membership(classes: int) -> Array:
    """(classes, sources)."""
    listed = [parse_ranges(text, "classes", classes) for text in CLASSES.values()]
    return np.column_stack([np.isin(np.arange(classes), own) for own in listed])


TYPE = Sources
