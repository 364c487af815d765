"""Intervals by their simulated coverage, calibration, and a report's numbers by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from sonoscene.arrays import softmax
from sonoscene.data.datadir import DataDir
from sonoscene.models.calibration import calibration_error, fit_temperature
from sonoscene.pipeline.decoding import Decoded
from sonoscene.reports.outcomes import Outcomes
from sonoscene.reports.statistics import difference_interval, mean_interval

TRIALS = 500
# How a location's accuracy is spread: the two parameters of a beta distribution.
SPREADS = [(0.7, 0.3), (0.09, 0.01), (0.05, 0.05), (2, 2), (9, 1), (30, 20), (1.9, 0.1)]


def draw_locations(rng, count, uneven):
    sizes = np.ceil(rng.lognormal(2, 1, count)).astype(int) if uneven else np.full(count, 20)
    return np.repeat(np.arange(count), sizes)


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("count", [2, 3, 8, 40])
def test_intervals_cover_the_truth_from_two_locations_up(count, uneven):
    rng = np.random.default_rng(count)
    for a, b in SPREADS:
        covered = 0
        for _ in range(TRIALS):
            locations = draw_locations(rng, count, uneven)
            hits = rng.random(len(locations)) < rng.beta(a, b, count)[locations]
            _, low, high = mean_interval(hits, locations)
            covered += low <= a / (a + b) <= high
        assert covered / TRIALS >= 0.93, (a, b)


@pytest.mark.parametrize("count", [2, 3, 8, 20, 40])
@pytest.mark.parametrize("lost", [0.05, 0.15, 0.5])
def test_intervals_of_differences_cover_the_truth(count, lost):
    """The second system is the first, except at a share of the locations where it always fails."""
    rng, covered = np.random.default_rng(count), 0
    for _ in range(TRIALS):
        locations = draw_locations(rng, count, uneven=True)
        hits = rng.random(len(locations)) < rng.beta(9, 1, count)[locations]
        weaker = hits & (rng.random(count) > lost)[locations]
        _, low, high = difference_interval(hits, weaker, locations)
        covered += low <= 0.9 * lost <= high
    assert covered / TRIALS >= 0.93


def test_intervals_are_no_wider_than_many_locations_need():
    rng, locations = np.random.default_rng(0), np.repeat(np.arange(200), 20)
    hits = rng.random(4000) < rng.beta(8, 2, 200)[locations]
    _, low, high = mean_interval(hits, locations)
    standard_error = hits.reshape(200, 20).mean(axis=1).std() / 200**0.5
    assert 1 < (high - low) / (2 * 1.96 * standard_error) < 1.2


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.integers(1, 9))
def test_locations_that_are_all_right_or_wrong_give_the_exact_binomial_interval(hits, repeats):
    found = mean_interval(np.repeat(hits, repeats), np.repeat(np.arange(len(hits)), repeats))
    exact = binomtest(sum(hits), len(hits)).proportion_ci()
    assert found == pytest.approx((np.mean(hits), *exact), abs=1e-6)


def test_two_good_locations_prove_little():
    value, low, high = mean_interval(np.arange(40) > 0, np.arange(40) // 20)
    assert value == 39 / 40 and low < 0.2 and high > 0.99


def test_a_difference_is_paired():
    stronger, weaker, locations = np.arange(100) < 60, np.arange(100) < 50, np.arange(100)
    assert mean_interval(stronger, locations).low < mean_interval(weaker, locations).high
    assert difference_interval(stronger, weaker, locations).low > 0


def test_a_faultless_run_is_as_sure_as_its_locations_allow():
    labels = np.arange(300) % 3
    scores = np.eye(3)[labels] * 500
    for count in (6, 30):
        temperature = fit_temperature(scores, labels, np.arange(300) % count)
        assert softmax(scores / temperature).max() == pytest.approx((count + 1) / (count + 2))


@given(st.floats(-3, 4))
def test_the_fitted_temperature_calibrates(exponent):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 6))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    temperature = fit_temperature(logits * 10**exponent, truth, np.arange(5000))
    assert temperature == pytest.approx(10**exponent, rel=0.05)
    right = logits.argmax(axis=1) == truth
    errors = [calibration_error(softmax(logits * scale).max(axis=1), right) for scale in (1, 4)]
    assert errors[0] < 0.03 < 0.2 < errors[1]


def test_each_model_is_calibrated_once_at_most_and_says_so(trained):
    paths = list(trained.glob("exp/*/*/model.json"))
    assert len(paths) == 12
    for path in paths:
        stored, is_best = json.loads(path.read_text()), "best" in path.parts
        assert bool(stored["temperature"]) == (path.parent.name == "final" and not is_best)
        assert stored["calibrated"] == (path.parent.name == "final" or is_best)


@pytest.fixture
def outcomes():
    """Six utterances of sea at two places and two of town at two, for two systems."""
    keys = ["a1", "a2", "a3", "a4", "b1", "b2", "c1", "d1"]
    tables = {
        "utt2spk": {key: key[0] for key in keys},
        "utt2scene": {key: "sea" if key < "c" else "town" for key in keys},
        "utt2fold": {key: "10" if key[0] in "ac" else "2" for key in keys},
    }
    answers = {
        "good": ["sea", "sea", "sea", "town", "sea", "sea", "town", "town"],
        "poor": ["sea", "sea", "town", "town", "(silence)", "sea", "sea", "town"],
    }
    odds = {"sea": np.log([3, 1]), "town": np.log([1, 9]), "(silence)": np.zeros(2)}
    decoded = {
        system: Decoded(
            ["sea", "town"],
            dict(zip(keys, own)),
            {key: odds[answer] for key, answer in zip(keys, own)},
            calibrated=system == "good",
            folds=tables["utt2fold"],
        )
        for system, own in answers.items()
    }
    return Outcomes(DataDir(Path(), {}).changed(tables), decoded)


def values(estimates):
    return [estimate.value for estimate in estimates]


def test_accuracies_by_hand(outcomes):
    assert values(outcomes.accuracy) == [7 / 8, 4 / 8]
    assert values(outcomes.balanced_accuracy) == pytest.approx([(5 / 6 + 1) / 2, 1 / 2])
    assert list(map(values, outcomes.scene_accuracy)) == [[5 / 6, 3 / 6], [1, 1 / 2]]
    assert outcomes.fold_names == ["2", "10"] and outcomes.num_locations == 4
    assert list(map(values, outcomes.fold_accuracy)) == [[1, 2 / 3], [4 / 5, 2 / 5]]
    assert outcomes.scene_accuracy[1][0] == pytest.approx((1, 0.025**0.5, 1))
    gap, reverse = outcomes.difference(0, 1), outcomes.difference(1, 0)
    assert gap.value == 3 / 8 and gap.low < 0 and gap.low == pytest.approx(-reverse.high)


def test_confusions_and_confidences_by_hand(outcomes):
    answers, shares = outcomes.confusion(1)
    assert answers == ["sea", "town", "(silence)"]
    np.testing.assert_allclose(shares, [[3 / 6, 2 / 6, 1 / 6], [1 / 2, 1 / 2, 0]])
    assert outcomes.confidences("good")[2:4] == pytest.approx([0.75, 0.9])
    cooled = outcomes.decoded["good"]._replace(temperatures={"10": 2})
    assert cooled.probabilities(["a4", "d1"])[:, 1] == pytest.approx([0.75, 0.9])
    assert outcomes.losses[2:4, 0] == pytest.approx(-np.log([0.75, 0.1]))
    # Five answers at 0.75 are all right, and two of the three at 0.9.
    assert outcomes.calibration_error("good") == pytest.approx((5 * 0.25 + 0.7) / 8)
    assert outcomes.calibration_error("poor") is None
