"""A type's numbers change only with its version, and options can be added to it."""

import json
from dataclasses import dataclass

import pytest

import sonoscene
from sonoscene import config, registry
from sonoscene.features import mfcc
from sonoscene.pipeline.columns import Part
from support import ROOT, scene_sound
from versions import STORED, version_and_outputs


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_a_version_always_gives_the_same_numbers(name):
    version, outputs = version_and_outputs(name)
    stored = json.loads(STORED.read_text())[name]
    assert version in stored, "run tests/versions.py"
    assert outputs == pytest.approx(stored[version], abs=0.005), f"raise the version of {name}"


def test_a_new_option_with_a_default_breaks_and_redoes_nothing(monkeypatch):
    @dataclass(frozen=True)
    class Later(mfcc.Mfcc):
        lifter: int = 0

    sound, stored = scene_sound("hum", 1, channels=4), ROOT / "tests/stored/format1_gmm_diag"
    identity = Part.current(config.load_feature("mfcc")).identity
    before = sonoscene.load_model(stored).classify(sound, 48_000, "ambix")
    monkeypatch.setattr(mfcc, "TYPE", Later)
    assert Later in {type(part.feature) for part in sonoscene.load_model(stored).parts}
    assert sonoscene.load_model(stored).classify(sound, 48_000, "ambix") == before
    assert Part.current(config.load_feature("mfcc")).identity == identity
    assert Part.current(config.load_feature("mfcc", lifter=22)).identity != identity
