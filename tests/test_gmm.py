import json

import numpy as np
import pytest
import safetensors.numpy
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from sonoscene.config import load_classifier
from sonoscene.data.datadir import DataDir
from sonoscene.models import gmm
from sonoscene.pipeline.training import train
from support import read_list, read_scp, refused, run, write_archive, write_lists


def clusters(count, seed, dim=8):
    shapes, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, mixings = shapes.normal(0, 2, (14, dim)), shapes.normal(0, 0.4, (14, dim, dim))
    chosen = rng.integers(14, size=count)
    frames = centres[chosen] + np.einsum(
        "nd,nde->ne", rng.normal(size=(count, dim)), mixings[chosen]
    )
    return frames.astype(np.float32)


def train_and_score(folder, conf, training, scenes, testing, *options):
    run(
        "steps/train_gmm.py",
        "--config",
        conf,
        *options,
        write_archive(folder / "train", training, scenes),
        folder / "model",
    )
    test = write_archive(folder / "test", testing, dict.fromkeys(testing, "unknown"))
    run("steps/decode.py", folder / "model", test, folder / "out")
    return read_scp(folder / "out/scores.scp")


@pytest.mark.parametrize(
    ("conf", "kind", "size"), [("gmm_full", "full", 10), ("gmm_diag", "diag", 16)]
)
def test_held_out_likelihood_is_as_good_as_scikit_learns(tmp_path, conf, kind, size):
    frames, held_out = clusters(25_000, 1), clusters(5000, 2)
    ours = [
        train_and_score(
            tmp_path, conf, {"a": frames}, {"a": "x"}, {"b": held_out}, f"--seed={seed}"
        )["b"][0]
        for seed in range(3)
    ]
    standard = [(x - frames.mean(axis=0)) / frames.std(axis=0) for x in (frames, held_out)]
    peers = (GaussianMixture(size, covariance_type=kind, random_state=seed) for seed in range(3))
    theirs = [peer.fit(standard[0]).score(standard[1]) for peer in peers]
    assert np.mean(ours) > np.mean(theirs) - 0.1


@pytest.mark.parametrize("conf", ["gmm_full", "gmm_diag"])
def test_scores_are_mean_log_likelihoods(tmp_path, conf):
    training, frames = {"a": clusters(3000, 1), "b": clusters(3000, 2) + 1}, clusters(300, 3)
    scores = train_and_score(tmp_path, conf, training, {"a": "x", "b": "y z"}, {"c": frames})["c"]
    weights = safetensors.numpy.load_file(tmp_path / "model/model.safetensors")
    standard = (frames - weights["input_mean"]) / weights["input_scale"]
    for score, *mixture in zip(scores, weights["priors"], weights["means"], weights["covariances"]):
        joint = [
            np.log(p) + multivariate_normal(m, c).logpdf(standard) for p, m, c in zip(*mixture)
        ]
        assert score == pytest.approx(logsumexp(joint, axis=0).mean(), abs=1e-3)
    assert read_list(tmp_path / "out/utt2pred") == {"c": "x"}


@pytest.mark.parametrize("conf", ["gmm_full", "gmm_diag"])
def test_few_frames_and_constant_or_repeated_columns_give_numbers(tmp_path, conf):
    plenty = clusters(2000, 1)
    plenty[:, 0], plenty[:, 1] = 3, plenty[:, 2]
    training = {"a": plenty, "b": plenty[:1] + 1, "c": np.repeat(plenty[:3] - 1, 5, axis=0)}
    scores = train_and_score(tmp_path, conf, training, {k: k for k in training}, training)
    assert np.isfinite(list(scores.values())).all()
    assert read_list(tmp_path / "out/utt2pred") == {key: key for key in training}


def test_silent_frames_take_no_part(tmp_path):
    frames, junk = clusters(2000, 1), np.full((700, 8), 50, np.float32)
    padded = np.vstack([junk, frames[:900], junk, frames[900:]])
    plain = train_and_score(tmp_path, "gmm_diag", {"a": frames}, {"a": "x"}, {"a": frames})
    marks = write_archive(tmp_path / "vad", {"a": np.float32(padded[:, 0] != 50)}, {})
    data = write_archive(tmp_path / "padded", {"a": padded}, {"a": "x"})
    write_lists(data, utt2spk={"a": "a"}, vad_scp=read_list(marks / "feats.scp"))
    run("steps/train_gmm.py", "--config=gmm_diag", data, tmp_path / "other")
    run("steps/decode.py", tmp_path / "other", data, tmp_path / "out")
    assert read_scp(tmp_path / "out/scores.scp")["a"] == plain["a"]


def test_the_model_is_the_same_in_or_out_of_memory_and_for_any_job_count(tmp_path, monkeypatch):
    matrices = {f"u{n}": clusters(3000, n) for n in range(8)}
    data = write_archive(
        tmp_path / "data", matrices, {key: "xy"[int(key[1]) % 2] for key in matrices}
    )
    run("steps/train_gmm.py", "--nj=2", "--num-iters=5", "--tolerance=0", data, tmp_path / "two")
    monkeypatch.setattr(gmm, "CACHE_BYTES", 0)
    classifier = load_classifier("gmm_full", num_iters=5, tolerance=0)
    with threadpool_limits(1):
        train(classifier, DataDir.read(data), tmp_path / "one", seed=0, device="cpu", workers=1)
    one, two = (json.loads((tmp_path / name / "model.json").read_text()) for name in ("one", "two"))
    assert one == two and [len(curve) for curve in one["curves"].values()] == [5]


def test_bad_options_are_named(tmp_path):
    conf = tmp_path / "my.conf"
    conf.write_text("--type=gmm\n\n--num-component=3\n")
    assert "my.conf:3: unknown option --num-component" in refused(
        "steps/train_gmm.py", "--config", conf, "a", "b"
    )
    assert "--num-iters must be a whole number" in refused(
        "steps/train_gmm.py", "--num-iters=x", "a", "b"
    )
    assert "of the type fusion" in refused("steps/train_gmm.py", "--config=fusion", "a", "b")
