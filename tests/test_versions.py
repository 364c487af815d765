"""A type's numbers change only with its version, and options can be added to it."""

from dataclasses import dataclass

import pytest

import sonoscene
from sonoscene import config, registry
from sonoscene.features import mfcc
from sonoscene.pipeline.columns import Part
from support import ROOT, scene_sound
from versions import is_stored, outputs_of, present_case, stored_cases


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_a_version_always_gives_the_same_numbers(name, request):
    """With its conf file as it is, and as it has been."""
    if name == "yamnet":
        request.getfixturevalue("real_data")
    assert is_stored(name), "run tests/versions.py"
    tolerance = 0.05 if name == "yamnet" else 0.005  # its int8 kernels differ between processors
    for case in stored_cases(name):
        if case["version"] == present_case(name)["version"]:
            expected = pytest.approx(case["outputs"], abs=tolerance)
            assert outputs_of(case["settings"]) == expected, f"raise the version of {name}"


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
