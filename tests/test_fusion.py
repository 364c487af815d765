"""The classifier of pooled features, on rows whose truth is known."""

import numpy as np
import pytest

from sonoscene.arrays import softmax
from sonoscene.config import load_classifier, load_feature
from sonoscene.errors import InputError
from sonoscene.models.base import Run
from sonoscene.models.calibration import calibration_error
from sonoscene.models.fusion.kernel_ridge import similarity, solve
from sonoscene.models.fusion.many_rows import choose_rows

TIERS = {"sound": {"lows": slice(0, 21), "highs": slice(21, 42)}, "space": {"width": slice(42, 63)}}
FLAGS = [0, 21, 42]


class Corpus:
    """An utterance for each location."""

    def __init__(self, matrices, labels, tiers=TIERS):
        self.matrices, self.labels, self.tiers = (
            np.array(matrices, np.float32),
            np.array(labels),
            tiers,
        )
        self.activity = []
        count, length, self.dim = self.matrices.shape
        self.locations, self.lengths = np.arange(count), np.full(count, length)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.matrices[index]


def corpus(locations, strengths=(0.5, 0.5, 0), seed=0, rows=4):
    """`locations` of each scene. `strengths` says how far apart the scenes lie in each tier."""
    labels = np.repeat(np.arange(len(locations)), locations)
    scenes = np.random.default_rng(99).normal(size=(len(locations), 1, 63)) * np.repeat(
        strengths, 21
    )
    random = np.random.default_rng(seed)
    matrices = scenes[labels] + random.normal(size=(len(labels), 1, 63))
    matrices = matrices + 0.5 * random.normal(size=(len(labels), rows, 63))
    matrices[..., FLAGS] = 1
    return Corpus(matrices, labels)


def probabilities(training, test, **options):
    fusion = load_classifier("fusion", **options)
    weights = fusion.train(training, Run()).weights
    evidence = fusion.scorer(weights).evidence(np.vstack(test.matrices))
    return softmax(evidence), np.repeat(test.labels, test.lengths)


def accuracy(training, test, **options):
    guesses, labels = probabilities(training, test, **options)
    return np.mean(guesses.argmax(axis=1) == labels)


def test_the_closed_form_equals_refitting_without_each_location():
    random = np.random.default_rng(0)
    rows, targets, locations = (
        random.normal(size=(30, 5)),
        random.normal(size=(30, 3)),
        np.arange(30) % 7,
    )
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    covariance = (
        similarity(rows, rows, 1) + 0.1 * np.eye(30) + 0.2 * (locations[:, None] == locations)
    )
    _, held_out = solve(covariance.copy(), targets, locations)
    for out in locations == np.arange(7)[:, None]:
        refitted = covariance[out][:, ~out] @ np.linalg.solve(
            covariance[~out][:, ~out], targets[~out]
        )
        np.testing.assert_allclose(held_out[out], refitted, atol=1e-9)


@pytest.mark.parametrize("kept", [63, 42, 21])
def test_rows_that_lack_later_tiers_are_classified_and_calibrated(kept):
    strengths = (0.5, 0.5, 0.5)
    test = corpus([200] * 4, strengths, seed=1)
    test.matrices[..., kept:] = 0
    guesses, labels = probabilities(corpus([40] * 4, strengths), test)
    right = np.mean(guesses.argmax(axis=1) == labels)
    assert right > 0.6
    assert guesses.max(axis=1).mean() == pytest.approx(right, abs=0.06)


def test_a_row_is_scored_alike_in_any_company_and_without_tiers_is_refused():
    fusion, training = load_classifier("fusion"), corpus([4, 4, 4], (1, 1, 1))
    scorer = fusion.scorer(fusion.train(training, Run()).weights)
    rows = training[0][:3] * (np.arange(63) < np.array([[63], [42], [21]]))
    together = scorer.evidence(rows)
    np.testing.assert_allclose(together, [scorer.evidence(row[None])[0] for row in rows], atol=1e-3)
    assert np.isfinite(scorer.evidence(np.ones((1, 63), np.float32))).all()
    with pytest.raises(InputError, match="sample rate"):
        scorer.evidence(rows * [[1], [0], [1]])


def test_a_format_cannot_stand_in_for_a_label():
    training, test = corpus([10, 10], (0, 0, 0)), corpus([100, 100], (0, 0, 0), seed=1)
    for data in training, test:
        data.matrices[data.labels == 0, :, 21:] = 0
    assert accuracy(training, test) < 0.6
    used, left_out, _ = load_classifier("fusion").train(training, Run()).notes
    assert used.endswith(": lows.") and left_out.endswith(": highs; width.")


def test_files_with_nothing_in_common_are_refused():
    training = corpus([2, 2])
    training.matrices[0] = 0
    with pytest.raises(InputError, match="in common"):
        load_classifier("fusion").train(training, Run())


def test_an_uninformative_part_does_not_hurt():
    training, test = corpus([8] * 5, (0.7, 0.7, 0)), corpus([100] * 5, (0.7, 0.7, 0), seed=1)
    with_space = accuracy(training, test)
    training.tiers = {"sound": TIERS["sound"]}
    assert with_space > accuracy(training, test) - 0.02


@pytest.mark.parametrize("locations", [[1, 1], [2, 2], [1, 2, 6], [1, 1, 1, 1]])
def test_very_few_locations_suffice(locations):
    strengths = (2, 2, 0)
    assert (
        accuracy(corpus(locations, strengths), corpus([30] * len(locations), strengths, 1)) > 0.85
    )


def test_one_row_per_scene_trains_and_says_that_it_is_not_calibrated():
    trained = load_classifier("fusion").train(corpus([1, 1], rows=1), Run())
    assert all(np.isfinite(array).all() for array in trained.weights.values())
    assert any("not calibrated" in note for note in trained.notes) and not trained.calibrated


def test_two_locations_per_scene_give_few_confident_mistakes_at_new_ones():
    guesses, labels = zip(
        *(probabilities(corpus([2] * 4, seed=n), corpus([50] * 4, seed=50)) for n in range(12))
    )
    guesses, labels = np.vstack(guesses), np.concatenate(labels)
    right = guesses.argmax(axis=1) == labels
    assert 0.3 < right.mean() < 0.8 and np.mean(guesses[~right].max(axis=1) > 0.9) < 0.05
    assert guesses.max(axis=1).mean() < right.mean() + 0.05


def test_the_stated_calibration_error_is_near_that_at_new_locations():
    training = corpus([40] * 4)
    trained = load_classifier("fusion").train(training, Run())
    guesses, labels = probabilities(training, corpus([200] * 4, seed=1))
    measured = calibration_error(guesses.max(axis=1), guesses.argmax(axis=1) == labels)
    stated = float(trained.notes[-1].split()[-1].rstrip("."))
    assert trained.calibrated and 0 < stated < 0.1 and stated == pytest.approx(measured, abs=0.05)


def test_a_scene_that_was_left_out_is_unknown_and_nine_tenths_of_the_others_are_not():
    strengths = (1, 1, 0)
    fusion, test = load_classifier("fusion"), corpus([100] * 7, strengths, seed=1)
    scorer = fusion.scorer(fusion.train(corpus([10] * 6, strengths), Run()).weights)
    known = scorer.familiarity(test.matrices[:, 0])[:, 0] >= 0
    assert 0.85 < known[test.labels < 6].mean() < 0.97 and known[test.labels == 6].mean() < 0.45
    assert (scorer.familiarity(3 * test.matrices[:, 0]) < 0).all()


def test_whitening_hears_past_what_all_locations_vary_in():
    training, test = corpus([30] * 4), corpus([100] * 4, seed=1)
    nuisance = np.random.default_rng(5).normal(size=(3, 63)) * (np.arange(63) % 21 > 0)
    for seed, data in enumerate((training, test)):
        data.matrices += np.random.default_rng(seed).normal(0, 6, (len(data), 1, 3)) @ nuisance
    assert accuracy(training, test) > accuracy(training, test, rows_per_direction=0) + 0.03


def test_a_microphone_that_fails_once_does_not_cost_its_tier():
    training, test = corpus([30] * 3, (0, 0, 1)), corpus([30] * 3, (0, 0, 1), seed=1)
    training.matrices[0, 0, 42:] = 0
    assert accuracy(training, test) > 0.9


def test_a_rare_scene_is_not_swamped():
    strengths = (0.8, 0.8, 0)
    guesses, labels = probabilities(corpus([4, 40, 40], strengths), corpus([100] * 3, strengths, 1))
    assert np.mean(guesses[labels == 0].argmax(axis=1) == 0) > 0.7


def test_noise_earns_no_confidence():
    guesses, _ = probabilities(corpus([10] * 4, (0, 0, 0)), corpus([50] * 4, (0, 0, 0), seed=1))
    assert guesses.max(axis=1).mean() < 0.4


def test_features_without_tiers_are_one_part():
    training, test = corpus([8] * 3, (1, 1, 1)), corpus([30] * 3, (1, 1, 1), seed=1)
    training.tiers = {}
    test.matrices[..., FLAGS] = training.matrices[..., FLAGS] = 0
    assert accuracy(training, test) > 0.9


def test_the_cap_on_rows_keeps_small_scenes_and_locations():
    labels, locations = np.repeat([[0, 1, 1], [0, 1, 2]], [5, 3, 500], axis=1)
    assert np.bincount(locations[choose_rows(labels, locations, 30, 0)]).tolist() == [5, 3, 22]


def test_rows_past_the_cap_are_learnt_from_and_stay_calibrated():
    training, test = (corpus([300, 300, 60], (0.3, 0.3, 0), seed, rows=2) for seed in (0, 1))
    few = [*range(30), *range(300, 330), *range(600, 630)]
    of_few = accuracy(Corpus(training.matrices[few, :1], training.labels[few]), test)
    guesses, labels = probabilities(training, test, max_rows=90)
    right = guesses.argmax(axis=1) == labels
    assert right.mean() > of_few + 0.03 and right[labels == 2].mean() > 0.6
    assert calibration_error(guesses.max(axis=1), right) < 0.07


def test_the_seed_decides_the_weights():
    fusion, training = load_classifier("fusion", max_rows=20), corpus([4, 4], rows=9)
    first, again, other = (fusion.train(training, Run(seed)).weights for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["0.centres"], other["0.centres"])


def spatial_corpus(seed, per_scene):
    """White noise from ahead, from above or from all around, heard at any heading."""
    random, features = (
        np.random.default_rng(seed),
        [load_feature("texture"), load_feature("ambisonic")],
    )
    labels, rows = np.repeat([0, 1, 2], per_scene), []
    for scene in labels:
        azimuth = random.uniform(0, 7) + random.normal(size=8) * [0.3, 0.3, 3][scene]
        elevation = random.normal([0, 0.8, 0][scene], 0.2, 8)
        flat = np.cos(elevation)
        gains = [np.ones(8), np.sin(azimuth) * flat, np.sin(elevation), np.cos(azimuth) * flat]
        samples = gains @ random.normal(size=(8, 16000))
        tiers = [feature.describe(samples, 4000)[0] for feature in features]
        rows.append([np.hstack([1, tiers[0], 1, tiers[1]])])
    split, dim = len(tiers[0]) + 1, len(rows[0][0])
    return Corpus(
        rows, labels, {"sound": {"lows": slice(0, split)}, "space": {"field": slice(split, dim)}}
    )


def test_scenes_that_differ_only_spatially_are_told_apart():
    training, test = spatial_corpus(0, 6), spatial_corpus(1, 15)
    assert accuracy(training, test) > 0.9
    del training.tiers["space"]
    assert accuracy(training, test) < 0.55


@pytest.mark.parametrize("option, value", [("row_noise", 0), ("balance", -1), ("max_rows", 1)])
def test_bad_options_are_refused_by_name(option, value):
    with pytest.raises(InputError, match=option.replace("_", "-")):
        load_classifier("fusion", **{option: value})
