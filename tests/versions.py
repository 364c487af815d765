#!/usr/bin/env python3
"""Store each type's outputs for its present version and conf file, unless they are there."""

import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import soxr

from sonoscene import config, device, extract_features, registry
from sonoscene.models.base import Run
from sonoscene.pipeline.columns import Part, tiers
from support import SCENES, noise, scene_sound

STORED = Path(__file__).with_name("stored") / "versions.jsonl"
CONFS = {"mfcc": "mfcc_baseline", "gmm": "gmm_diag"}
SMALL = {
    "gmm": {"num_components": 2},
    "tdnn": {"pnorm_input_dim": 24, "pnorm_output_dim": 8, "num_epochs": 1},
}


def sounds():
    """Every way in which channels are mixed, resampled, cut or repaired."""
    stereo, field = (
        sum(scene_sound(scene, 1.5, channels=count) for scene in SCENES) for count in (2, 4)
    )
    gap = np.vstack([stereo[:30_000], np.zeros((9000, 2)), stereo[30_000:]])
    narrow = soxr.resample(soxr.resample(stereo, 48_000, 8000), 8000, 48_000) + noise(1.5) / 999
    return [(narrow, None), (stereo, None), (stereo * [1, -1], None), (gap, None), (field, "fuma")]


def projected(values):
    """A few numbers that change with any column's mean or spread."""
    summary = np.append(values.mean(axis=0), values.std(axis=0))
    summary = np.arcsinh(summary)
    directions = np.random.default_rng(0).normal(size=(4, len(summary)))
    return [len(values), *(directions @ summary / len(summary) ** 0.5)]


def small_whisper(folder):
    import torch
    import transformers

    sizes = {"d_model": 16, "encoder_layers": 2, "decoder_layers": 1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    model = transformers.WhisperModel(transformers.WhisperConfig(**sizes, **heads))
    rng = np.random.default_rng(0)
    for _, weights in sorted(model.encoder.named_parameters()):
        weights.data = torch.tensor(rng.normal(0, 0.1, weights.shape), dtype=torch.float32)
    for part in (model, transformers.WhisperFeatureExtractor()):
        part.save_pretrained(folder)
    return {"encoder": folder, "bfloat16": False}


def feature_outputs(settings):
    with tempfile.TemporaryDirectory() as folder:
        options = small_whisper(folder) if settings["type"] == "encoder" else {}
        usable = sounds()[-1:] if settings["type"] == "dirac" else sounds()
        lines = (f"{config.flag(name)}={value}\n" for name, value in settings.items())
        (conf := Path(folder, "type.conf")).write_text("".join(lines))
        made = (extract_features(x, 48_000, conf, layout, **options) for x, layout in usable)
        return [value for features in made for value in projected(features)]


class Examples(list):
    def __init__(self):
        feature, rng = config.load_feature("spectrum"), np.random.default_rng(0)
        self.dim, self.tiers, self.long_tailed = feature.dim, tiers([Part.current(feature)]), [1]
        self.activity = []
        self.labels, self.locations, self.lengths = np.arange(9) % 3, np.arange(9), np.full(9, 40)
        centres = rng.normal(0, 0.5, (3, self.dim))
        super().__init__(
            rng.normal(centres[n % 3], 1, (40, self.dim)).astype("f4") for n in range(9)
        )


def classifier_outputs(settings):
    classifier = config.from_settings("classifier", settings, STORED)
    with mock.patch.object(device, "cpu_has_bfloat16", lambda: False):
        scorer = classifier.scorer(classifier.train(Examples(), Run(device="cpu")).weights, "cpu")
    frames = np.vstack(Examples())
    return projected(scorer.evidence(frames)) + projected(scorer.embeddings(frames))


def is_feature(name):
    return ".features." in registry.BUILT_IN[name]


def present_case(name):
    load = config.load_feature if is_feature(name) else config.load_classifier
    configured = load(CONFS.get(name, name), **SMALL.get(name, {}))
    return {"version": configured.version, "settings": config.essential_settings(configured)}


def stored_cases(name):
    cases = map(json.loads, STORED.read_text().splitlines())
    return [case for case in cases if case["settings"]["type"] == name]


def is_stored(name):
    return any(present_case(name).items() <= case.items() for case in stored_cases(name))


def outputs_of(settings):
    return (feature_outputs if is_feature(settings["type"]) else classifier_outputs)(settings)


if __name__ == "__main__":
    for name in registry.BUILT_IN:
        if not is_stored(name):
            case = present_case(name)
            case["outputs"] = np.round(outputs_of(case["settings"]), 5).tolist()
            with STORED.open("a") as file:
                print(json.dumps(case), file=file)
