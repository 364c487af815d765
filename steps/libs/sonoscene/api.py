"""The functions that programs call."""

from pathlib import Path

import numpy as np

from sonoscene import config, streaming
from sonoscene.arrays import Array
from sonoscene.audio import ArraySource
from sonoscene.model import Model


def load_model(path: str | Path, device: str = "auto") -> Model:
    """Open a model directory, such as exp/best/final. Only neural models heed `device`."""
    return Model(Path(path), device)


def extract_features(
    samples: Array, sample_rate: int, conf: str | Path, layout: str | None = None, **options: object
) -> Array:
    """The float32 features, (frames, dimensions), that steps/make_feats.py would store.

    `samples` are floats of shape (samples,) or (samples, channels), with a full scale of 1.
    `conf` is a conf file or the name of one, such as "dirac", and `options` override its lines.
    Of the three tracks that some types make from stereo, this gives the mean's.
    """
    source = ArraySource(samples, sample_rate, layout)
    [tracks] = streaming.extract([config.load_feature(conf, **options)], source, source.span())
    return np.concatenate(list(tracks["mean" if "mean" in tracks else ""].blocks))
