"""Pretrained encoders, through small randomly initialised ones."""

import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import sonoscene
from sonoscene.config import load_feature
from sonoscene.data.datadir import DataDir
from sonoscene.errors import InputError
from sonoscene.features.encoder import Encoder, ast_states, load_model, whisper_states
from sonoscene.pipeline import feature_jobs
from sonoscene.pipeline.extraction import Extraction
from sonoscene.pipeline.local_jobs import LocalLauncher
from support import SCENES, read_scp, refused, scene_sound, write_audio, write_lists

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")
both_families = pytest.mark.parametrize("family", ["whisper", "ast"])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A Whisper that takes 2 s at once, and a spectrogram transformer that takes 1 s."""
    torch.manual_seed(0)
    whisper = transformers.WhisperConfig(
        d_model=16,
        encoder_layers=2,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        max_source_positions=100,
    )
    ast = transformers.ASTConfig(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_length=100,
    )
    root = tmp_path_factory.mktemp("encoders")
    for part in (
        transformers.WhisperForConditionalGeneration(whisper),
        transformers.WhisperFeatureExtractor(),
    ):
        part.save_pretrained(root / "whisper")
    for part in (
        transformers.ASTForAudioClassification(ast),
        transformers.ASTFeatureExtractor(max_length=100),
    ):
        part.save_pretrained(root / "ast")
    return root


def encoder(folder, **options):
    return load_feature("encoder", encoder=str(folder), **{"bfloat16": False} | options)


def noise(samples):
    return np.random.default_rng(0).standard_normal((1, samples)).astype(np.float32)


@both_families
@pytest.mark.parametrize("samples", [1, 5000, 16000, 32001, 70000])
def test_any_length_gives_one_finite_tier(folders, family, samples):
    feature = encoder(folders / family, bfloat16=True)
    (tier,) = feature.describe(noise(samples), 8000)
    assert len(tier) + 1 == feature.dim == 2 * 2 * 16 + 1
    assert np.isfinite(tier).all()


@both_families
def test_gain_and_the_top_of_the_band_change_nothing(folders, family):
    feature, samples = encoder(folders / family), noise(20000)
    whistle = np.sin(2 * np.pi * 7900 / 16000 * np.arange(20000)) * np.hanning(20000)
    changed = feature.describe(1e-4 * (samples + whistle), 8000)
    np.testing.assert_allclose(changed, feature.describe(samples, 8000), atol=1e-2)
    assert feature.describe(samples, 4000) == []


@pytest.mark.parametrize(
    "family, run, samples", [("whisper", whisper_states, 32000), ("ast", ast_states, 16000)]
)
@torch.inference_mode()
def test_a_full_window_gives_the_models_own_output_and_a_short_one_fewer_steps(
    folders, family, run, samples
):
    model, extractor = load_model(str(folders / family))
    signal = noise(samples)[0] / 20
    (inputs,) = extractor(signal, sampling_rate=16000, padding=False, return_tensors="pt").values()
    ((*_, full),), ((*_, short),) = (
        run(model, extractor, s) for s in (signal, signal[: samples // 2])
    )
    norm = model.layer_norm if family == "whisper" else model.layernorm
    torch.testing.assert_close(norm(full), model(inputs.to(model.device)).last_hidden_state)
    assert 0.4 < short.shape[1] / full.shape[1] <= 0.5


@both_families
def test_utterances_share_batches_and_get_their_own_rows(folders, family, tmp_path, monkeypatch):
    feature, files = encoder(folders / family), {}
    for n, (seconds, rate) in enumerate([(1, 16_000), (1, 8000), (1, 48_000), (0.5, 16_000)] * 2):
        files[f"u{n}"] = write_audio(
            tmp_path / f"{n}.wav", scene_sound("hiss", seconds, n, rate), rate
        )
    data = DataDir.read(write_lists(tmp_path / "data", wav_scp=files))
    Extraction(data, {tmp_path / "out": feature}, 1).run(LocalLauncher(1), 1)
    alone = {key: rows.copy() for key, rows in read_scp(tmp_path / "out/feats.scp").items()}

    sizes, statistics = [], Encoder.statistics
    monkeypatch.setattr(Encoder, "batch_size", lambda *_: 5)
    monkeypatch.setattr(Encoder, "statistics", lambda *a: sizes.append(len(a[1])) or statistics(*a))
    feature_jobs.run_plan(tmp_path / "out/log/make_feats.1.json")
    assert sum(sizes) == 6 and max(sizes) > 2
    for key, rows in read_scp(tmp_path / "out/feats.scp").items():
        np.testing.assert_allclose(rows, alone[key], atol=1e-4)


def test_the_device_option_reaches_the_encoder(folders, tmp_path):
    lines = ["--feats=encoder", f"--encoder.encoder={folders / 'whisper'}", "--classifier=fusion"]
    (tmp_path / "mine.conf").write_text("\n".join(lines))
    clips = [(scene_sound(scene, 1), 48_000, scene) for scene in SCENES]
    sonoscene.train(clips, tmp_path / "mine.conf", work_dir=tmp_path, nj=1)
    model, audio = tmp_path / "exp/mine/final", write_audio(tmp_path / "a.wav", clips[0][0])
    assert sonoscene.load_model(model, "cpu").classify_file(audio).scene == clips[0][2]
    with pytest.raises(InputError, match="--device cuda:99"):
        sonoscene.load_model(model, "cuda:99").classify_file(audio)
    options = ["--config=encoder", f"--encoder={folders / 'whisper'}", "--device=cuda:99"]
    message = refused("steps/make_feats.py", *options, tmp_path / "data/all", tmp_path / "out")
    assert "--device cuda:99" in message


def test_the_width_needs_no_weights_and_a_pickle_is_not_loaded(folders, tmp_path):
    shutil.copytree(
        folders / "ast", tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors")
    )
    torch.save(
        load_model(str(folders / "ast"))[0].state_dict(), tmp_path / "copy/pytorch_model.bin"
    )
    feature = encoder(tmp_path / "copy")
    assert feature.dim == 65
    with pytest.raises(InputError, match="cannot load the encoder"):
        feature.describe(noise(100), 8000)


def test_weights_of_another_model_are_refused(folders, tmp_path):
    shutil.copytree(folders / "ast", tmp_path / "copy")
    shutil.copy(folders / "whisper/model.safetensors", tmp_path / "copy")
    with pytest.raises(InputError, match="weights are missing"):
        encoder(tmp_path / "copy").describe(noise(100), 8000)


def test_mistakes_are_explained(folders, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--sample-rate=16000"):
        encoder(folders / "whisper", sample_rate=32000).describe(noise(100), 16000)
    with pytest.raises(InputError, match="cannot load the encoder"):
        encoder(tmp_path).describe(noise(100), 8000)
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    with pytest.raises(InputError, match="not Whisper"):
        encoder(tmp_path / "bert").describe(noise(100), 8000)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match="-m pip install torch transformers"):
        encoder(folders / "ast")


def test_a_model_refuses_other_weights_than_it_was_trained_with(folders, tmp_path):
    folder = shutil.copytree(folders / "whisper", tmp_path / "whisper")
    lines = ["--feats=encoder", f"--encoder.encoder={folder}", "--classifier=fusion"]
    (tmp_path / "mine.conf").write_text("\n".join(lines))
    clips = [(scene_sound(scene, 1), 48_000, scene) for scene in SCENES]
    sonoscene.train(clips, tmp_path / "mine.conf", nj=1).save(tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * array for name, array in weights.items()}, folder / "model.safetensors")
    assert "other pretrained weights" in refused("steps/classify.py", tmp_path / "model", "a.wav")


@pytest.mark.parametrize(
    "depth, count, layers", [(12, 4, [6, 8, 10, 12]), (12, 1, [12]), (4, 4, [2, 3, 4]), (1, 4, [1])]
)
def test_layers_come_from_the_upper_half(tmp_path, depth, count, layers):
    transformers.ASTConfig(num_hidden_layers=depth).save_pretrained(tmp_path)
    assert encoder(tmp_path, num_layers=count).layers == layers


def test_the_width_needs_only_a_sound_config(folders, tmp_path, monkeypatch):
    monkeypatch.delattr("sonoscene.features.encoder.fetch")
    assert encoder(shutil.copytree(folders / "whisper", tmp_path / "copy")).dim == 65
    for text in "{", "[1]", '{"model_type": "whisper", "encoder_layers": 2, "d_model": "wide"}':
        (tmp_path / "config.json").write_text(text)
        with pytest.raises(InputError, match="cannot load the encoder"):
            encoder(tmp_path).describe(noise(100), 8000)


@pytest.mark.full
def test_the_real_whisper_tells_a_tone_from_noise():
    feature, hiss = encoder("openai/whisper-tiny"), noise(64000)
    tone = np.sin(0.2 * np.arange(32000))[None] + hiss[:, :32000] / 100
    first, second, other = (feature.describe(s, 8000)[0] for s in (*np.hsplit(hiss, 2), tone))
    assert len(first) + 1 == feature.dim
    assert np.linalg.norm(first - second) < np.linalg.norm(first - other) / 2
