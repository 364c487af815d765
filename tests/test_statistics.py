import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonoscene import statistics
from sonoscene.arrays import softmax


def accuracy(hits, locations):
    return statistics.resampled_shares(hits, np.zeros(len(hits), int), locations)[:, 0]


def test_intervals_cover_the_truth_when_segments_of_a_location_agree():
    rng, locations, covered = np.random.default_rng(0), np.repeat(np.arange(40), 20), []
    for _ in range(150):
        hits = rng.random(800) < rng.beta(0.7, 0.3, 40)[locations]
        _, low, high = statistics.interval(accuracy(hits[:, None], locations)[:, 0])
        covered.append(low <= 0.7 <= high)
    assert 0.9 <= np.mean(covered) <= 0.99


@given(st.lists(st.booleans(), min_size=2, max_size=30))
def test_repeating_segments_does_not_narrow_an_interval(hits):
    once, locations = np.array(hits)[:, None], np.arange(len(hits))
    np.testing.assert_allclose(
        accuracy(np.repeat(once, 9, axis=0), np.repeat(locations, 9)), accuracy(once, locations)
    )


def test_pairs_share_their_resamples():
    weaker = np.arange(100) < 50
    shares = accuracy(np.column_stack([np.arange(100) < 58, weaker]), np.arange(100))
    assert statistics.interval(shares[:, 0]).low < statistics.interval(shares[:, 1]).high
    assert statistics.interval(shares[:, 0] - shares[:, 1]).low > 0


def test_a_faultless_run_is_not_certain():
    assert statistics.share_interval(np.ones(50), 10).low == pytest.approx(0.6915, abs=1e-4)
    scores = np.eye(3)[np.arange(30) % 3] * 500
    temperature = statistics.fit_temperature(scores, np.arange(30) % 3)
    assert softmax(scores / temperature).max() == pytest.approx(31 / 32)


@given(st.floats(-3, 4))
def test_the_fitted_temperature_calibrates(exponent):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 6))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert statistics.fit_temperature(logits * 10**exponent, truth) == pytest.approx(
        10**exponent, rel=0.05
    )
    right = logits.argmax(axis=1) == truth
    errors = [
        statistics.calibration_error(softmax(logits * scale).max(axis=1), right) for scale in (1, 4)
    ]
    assert errors[0] < 0.03 < 0.2 < errors[1]


def test_only_final_models_get_a_temperature(trained):
    for path in trained.glob("exp/*/*/model.json"):
        assert bool(json.loads(path.read_text())["temperature"]) == (path.parent.name == "final")
