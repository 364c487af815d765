"""YAMNet: its embedding, and how its weights are fetched."""

import hashlib
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
import soxr

import sonoscene
from sonoscene.audio.sources import ArraySource, with_layout
from sonoscene.config import load_feature
from sonoscene.features import dsp, yamnet
from sonoscene.fetching import RemoteFile, find_weights
from sonoscene.pipeline import streaming
from support import ENVIRONMENT, noise, recipe, run, write_corpus


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """Some weights on a server of our own."""
    (served := tmp_path / "served").mkdir()
    (served / "net.tflite").write_bytes(content := bytes(range(256)) * 99)
    monkeypatch.setenv("SONOSCENE_WEIGHTS", str(tmp_path / "weights"))
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/net.tflite"
        yield RemoteFile(url, len(content), hashlib.sha256(content).hexdigest(), "sha256")
        server.shutdown()


def test_weights_are_downloaded_once_and_checked(remote, tmp_path):
    with pytest.raises(sonoscene.InputError, match="checksum is wrong"):
        find_weights(remote._replace(checksum="0"))
    assert not list(tmp_path.glob("weights/net*"))
    assert find_weights(remote).read_bytes() == (tmp_path / "served/net.tflite").read_bytes()
    gone = remote._replace(url=remote.url.replace("net.", "gone/net."))
    assert find_weights(gone) == tmp_path / "weights/net.tflite"
    with pytest.raises(sonoscene.InputError, match="404.*put it in .*weights"):
        find_weights(remote._replace(url=f"{remote.url}2"))


def test_other_weights_are_refused_before_any_job_starts(tmp_path):
    (tmp_path / yamnet.WEIGHTS.name).write_bytes(b"something else")
    options = ["--corpus", write_corpus(tmp_path / "corpus"), "--systems=pretrained"]
    environment = ENVIRONMENT | {"SONOSCENE_WEIGHTS": str(tmp_path)}
    done = recipe("custom", *options, "--work-dir", tmp_path, env=environment, status=1)
    assert "is not the published file" in done.stderr and not list(tmp_path.glob("data/*/log"))


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_our_input_makes_the_whole_network_name_real_sounds(real_data):
    from ai_edge_litert.interpreter import Interpreter

    network = Interpreter(str(find_weights(yamnet.WEIGHTS)), experimental_preserve_all_tensors=True)
    network.allocate_tensors()
    names = (real_data / "weights/yamnet_classes.tsv").read_text().splitlines()[-521:]
    for folder, word in {"Chainsaw": "Engine", "Baby cry": "Crying", "Rooster": "Crowing"}.items():
        samples, rate = soundfile.read(min(real_data.glob(f"esc10/*{folder}/*")), dtype="float32")
        signal = soxr.resample(samples, rate, 16_000)[8000:]
        batches = dsp.spectra(signal, dsp.periodic_window("hann", 400), 160, 512)
        patch = yamnet.log_mel(np.abs(np.concatenate(list(batches)))[:96], 0.05)
        network.set_tensor(0, patch[None])
        network.invoke()
        assert word in " ".join(names[n] for n in network.get_tensor(93)[0].argsort()[-5:])
        inside = (network.get_tensor(90).ravel() + 128.0) * 0.023313
        assert np.corrcoef(yamnet.embed(patch.tobytes()), inside)[0, 1] > 0.99


def test_gain_changes_nothing_and_8_khz_fills_the_first_tier(real_data):
    sound, extract = noise(2, 16_000), partial(sonoscene.extract_features, narrow_tier=True)
    whole = extract(sound, 16_000, "yamnet")[0]
    assert np.allclose(extract(sound / 64, 16_000, "yamnet")[0], whole, atol=0.02)
    assert np.array_equal(sonoscene.extract_features(sound, 16_000, "yamnet")[0], whole[2049:])
    narrow = extract(soxr.resample(sound, 16_000, 8000), 8000, "yamnet")[0]
    assert np.corrcoef(narrow[:2049], whole[:2049])[0, 1] > 0.95 and not narrow[2049:].any()


def test_sources_and_the_embedding_share_their_patches(real_data):
    source = with_layout([ArraySource(noise(10, 16_000), 16_000)])
    yamnet.embed.cache_clear()
    streaming.extract(list(map(load_feature, ["yamnet", "sources"])), source, source.span())
    assert yamnet.embed.cache_info()[:2] == (5, 10)  # found, and computed


def test_pretrained_runs_without_torch(real_data, tmp_path):
    corpus = write_corpus(tmp_path / "corpus")
    recipe("custom", "--corpus", corpus, "--systems=pretrained", "--work-dir", tmp_path)
    code = (
        "import sys, sonoscene; model = sonoscene.load_model('exp/pretrained/final');"
        "print(model.classify_file('corpus/hum/hum-1.wav').scene, 'torch' in sys.modules)"
    )
    done = run(sys.executable, "-c", code, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("hum False\n", "")
