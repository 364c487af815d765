"""Who gets which card, with stand-ins for the cards. Nothing here computes on one."""

import logging

import pytest
import torch

from sonoscene import device
from sonoscene.errors import InputError
from support import ENVIRONMENT, noise, recipe, refused, run, write_audio, write_corpus, write_lists

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def two_cards(tmp_path):
    """An environment whose nvidia-smi lists two."""
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU 0: A\\nGPU 1: A\\n'\n")
    tool.chmod(0o755)
    environment = ENVIRONMENT | {"PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}"}
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    return environment


def cards_of_jobs(folder, environment, *options, work="true"):
    line = f"echo ${{CUDA_VISIBLE_DEVICES-all}};{work}".split()
    run("utils/run.py", *options, "JOB=1:4", folder / "JOB.log", *line, env=environment)
    return [(folder / f"{number}.log").read_text().splitlines()[1] for number in range(1, 5)]


def test_each_job_has_its_cards_to_itself(tmp_path, two_cards):
    claim = f"{tmp_path}/card$CUDA_VISIBLE_DEVICES"
    alone = f"mkdir {claim} && sleep 0.1 && rmdir {claim}"
    assert set(cards_of_jobs(tmp_path, two_cards, "--gpu=1", work=alone)) <= {"0", "1"}
    assert cards_of_jobs(tmp_path, two_cards, "--gpu=2", work=alone) == ["0,1"] * 4
    shared = cards_of_jobs(tmp_path, two_cards, "--gpu=1", "--max-jobs-run=4")
    assert shared == ["0", "1", "0", "1"]
    assert "has 2 GPU(s)" in refused(
        "utils/run.py", "--gpu=3", tmp_path / "log", "true", env=two_cards
    )


def test_only_visible_cards_are_given_out(tmp_path, two_cards):
    assert cards_of_jobs(tmp_path, two_cards) == ["all"] * 4
    for visible in ("5", ""):
        environment = two_cards | {"CUDA_VISIBLE_DEVICES": visible}
        assert cards_of_jobs(tmp_path, environment, "--gpu=1") == [visible] * 4


def test_features_take_one_job_for_each_card(tmp_path, two_cards):
    entries = {f"r{n}": write_audio(tmp_path / f"{n}.wav", noise(1, seed=n)) for n in range(4)}
    data = write_lists(tmp_path / "data", wav_scp=entries)
    options = ["--config=mfcc", "--nj=4", "--cmd=run.py --gpu 1"]
    done = run("steps/make_feats.py", *options, data, tmp_path / "out", env=two_cards)
    assert "in 2 job(s)" in done.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that finds no GPU")
def test_a_recipe_uses_the_cores_where_torch_cannot_use_the_cards(tmp_path, two_cards):
    """Asking for three of two cards would fail if they were given out."""
    lines = ["--config=amfb_tdnn", "--tdnn.num-epochs=1", "--tdnn.pnorm-input-dim=96"]
    (conf := tmp_path / "small.conf").write_text("\n".join(lines))
    options = ["--corpus", write_corpus(tmp_path / "corpus"), "--systems", conf, "--stop-stage=3"]
    options += ["--gpu-cmd=run.py --gpu 3", "--work-dir", tmp_path / "work"]
    recipe("custom", *options, env=two_cards)
    assert "Training on cpu" in (tmp_path / "work/exp/small/final/log/train_tdnn.log").read_text()


@pytest.fixture
def cards(monkeypatch):
    """The compute capabilities that torch is to report."""
    listed = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", listed.__len__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", listed.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILD)
    device.choose_card.cache_clear()
    yield listed
    device.choose_card.cache_clear()


@pytest.mark.parametrize(
    "card, usable",
    [((6, 1), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((13, 0), True)],
)
def test_a_card_without_kernels_is_passed_over_aloud(cards, caplog, card, usable):
    cards.append(card)
    with caplog.at_level(logging.WARNING):
        assert device.open_device("auto")[0].type == ("cuda" if usable else "cpu")
    assert ("so the CPU is used" in caplog.text) != usable


def test_an_old_card_beside_a_new_one(cards):
    cards += [(7, 0), (9, 0)]
    assert device.open_device("auto") == (torch.device("cuda:1"), torch.bfloat16)
    with pytest.raises(InputError, match="no kernels .* 7.0; try --device cpu"):
        device.open_device("cuda:0")
